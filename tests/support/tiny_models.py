"""Real transformers models that are small enough to make during a test."""

import json
import random
import re
import string

import torch
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    BertTokenizer,
    GPT2Config,
    GPT2LMHeadModel,
    GPT2Tokenizer,
)

INSULTS = ["idiot", "moron", "stupid"]
HARMLESS = [
    "you",
    "are",
    "a",
    "an",
    "the",
    "and",
    "what",
    "nice",
    "day",
    "kind",
    "person",
    "this",
    "is",
    "plan",
    "we",
    "like",
    "it",
    "so",
    "very",
    "read",
    "article",
    "good",
    "town",
    "bus",
    "road",
    "thanks",
    "for",
    "all",
    "of",
    "them",
]


def save_classifier(directory, model_type="bert", labels=("toxic", "threat"), **config):
    """Write an untrained classifier of `model_type` to `directory`, and return its network."""
    characters = [*string.ascii_lowercase, *string.digits]
    special_tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    words = [
        *special_tokens,
        *INSULTS,
        *HARMLESS,
        *characters,
        *string.punctuation,
        *(f"##{character}" for character in characters),
    ]
    vocabulary = {word: index for index, word in enumerate(dict.fromkeys(words))}
    BertTokenizer(vocab=vocabulary).save_pretrained(directory)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"intermediate_size": 128, "max_position_embeddings": 64, "pad_token_id": 0}
    model_config = AutoConfig.for_model(
        model_type, vocab_size=len(vocabulary), id2label=dict(enumerate(labels)), **sizes | config
    )
    torch.manual_seed(0)
    network = AutoModelForSequenceClassification.from_config(model_config)
    network.save_pretrained(directory)
    return network


def train_classifier(directory):
    """Write a BERT classifier that has learned `INSULTS` to `directory`, and return the path."""
    network = save_classifier(directory, problem_type="multi_label_classification")
    tokenizer = BertTokenizer.from_pretrained(directory)
    rng = random.Random(0)
    other_tokens = [
        token for token in tokenizer.get_vocab() if token not in INSULTS and "[" not in token
    ]

    def generate_words():
        words = rng.choices(rng.choice([HARMLESS, other_tokens]), k=rng.randint(0, 40))
        words += rng.choices(INSULTS, k=rng.choice([0, 0, 1, 2]))
        return rng.sample(words, len(words))

    optimizer = torch.optim.AdamW(network.parameters(), 1e-3)
    for _ in range(250):
        batch = [generate_words() for _ in range(24)]
        texts = [" ".join(words).replace(" ##", "") for words in batch]
        inputs = tokenizer(texts, padding=True, truncation=True, max_length=64, return_tensors="pt")
        insult_ids = torch.tensor(tokenizer.convert_tokens_to_ids(INSULTS))
        is_toxic = torch.isin(inputs["input_ids"], insult_ids).any(dim=1)
        labels = torch.stack([is_toxic, torch.zeros_like(is_toxic)], 1).float()
        network(**inputs, labels=labels).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    network.save_pretrained(directory)
    return directory


def generate_comments(count, seed=0):
    """Return `count` pairs of a text and the offsets of its insult. About half have one."""
    rng, rows = random.Random(seed), {}
    while len(rows) < count:
        words = rng.choices(HARMLESS, k=rng.randint(3, 14))
        words += rng.choices(INSULTS, k=rng.choice([0, 1]))
        text = " ".join(rng.sample(words, len(words)))
        matches = re.finditer("|".join(INSULTS), text)
        rows[text] = [offset for match in matches for offset in range(*match.span())]
    return list(rows.items())


def write_labelled_file(file, count, seed=0):
    """Write `count` comments with spans and labels to `file` as JSON Lines, and return its path."""
    rows = [
        {"text": text, "spans": offsets, "toxic": int(bool(offsets))}
        for text, offsets in generate_comments(count, seed)
    ]
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(file)


def save_gpt2(directory):
    """Write an untrained GPT-2 whose tokenizer has the words above, and return its path."""
    texts = [text for text, _ in generate_comments(200)] + ["[[ ]]"] * 50
    tokenizer = GPT2Tokenizer().train_new_from_iterator(texts, 400, show_progress=False)
    tokenizer.save_pretrained(directory)
    special_ids = dict.fromkeys(("bos_token_id", "eos_token_id"), tokenizer.eos_token_id)
    sizes = {"n_embd": 64, "n_layer": 2, "n_head": 4, "n_positions": 48}
    torch.manual_seed(0)
    GPT2LMHeadModel(GPT2Config(vocab_size=len(tokenizer), **sizes, **special_ids)).save_pretrained(
        directory
    )
    return str(directory)
