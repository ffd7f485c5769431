"""Computes logits with transformers, as the reference for toxspans's engines."""

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

TEXTS = ["you idiot", "", "what a nice day , so very good", "read the stupid plan " * 9, "moron"]


def compute_reference_logits(directory, model_class=AutoModelForSequenceClassification):
    """Return the logits of `TEXTS`, concatenated: one row per text, or per token for a tagger."""
    network = model_class.from_pretrained(directory, dtype="float32").eval()
    tokenizer = AutoTokenizer.from_pretrained(directory)
    with torch.inference_mode():
        outputs = [network(torch.tensor([tokenizer(text)["input_ids"]])).logits for text in TEXTS]
    return torch.cat([logits.flatten(0, -2) for logits in outputs]).numpy()


def compute_logits(classifier, texts=TEXTS):
    """Return the logits of `texts` from a toxspans `classifier`."""
    return classifier.compute_logits(classifier.tokenizer.encode(texts))
