"""The recipe that trains both the teacher and the student, and the student's vocabulary."""

import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import regex
import torch
from transformers import BertTokenizer

from toxspans.models.source import ModelSource
from toxspans.models.tokenizer import load_pretrained_tokenizer
from toxspans.training.distil.joint import JointRecipe

_COMMENT_SCORE_WEIGHT = 3.0
_EMOJI_CHARACTER = regex.compile(r"[\p{Extended_Pictographic}\p{Emoji_Modifier}]")


class MultiHeadRecipe(JointRecipe):
    """A joint model whose comment-level outputs are all trained, whatever the toxicity."""

    def compute_loss_weights(self, targets: torch.Tensor) -> torch.Tensor:
        weights = super().compute_loss_weights(targets)
        weights[:, 0, 1:] = _COMMENT_SCORE_WEIGHT
        return weights


def add_emoji_tokens(source: ModelSource, texts: Iterable[str], directory: Path) -> None:
    """Copy `source` to `directory`, with the commonest emoji of `texts` in its vocabulary.

    They take BERT's `[unused]` rows, so the model does not grow. Other tokenizers are unchanged.
    """
    for file in source.directory.iterdir():
        if file.suffix in (".safetensors", ".bin") or file.name == "config.json":
            shutil.copyfile(file, directory / file.name)
    tokenizer = load_pretrained_tokenizer(source.directory)
    vocabulary = tokenizer.get_vocab()
    unused = sorted((name for name in vocabulary if name.startswith("[unused")), key=vocabulary.get)
    if unused:
        counts = Counter(_EMOJI_CHARACTER.findall("".join(texts)))
        tokens = (prefix + emoji for emoji, _ in counts.most_common() for prefix in ("", "##"))
        new_tokens = [token for token in tokens if token not in vocabulary]
        for name, token in zip(unused, new_tokens, strict=False):
            vocabulary[token] = vocabulary.pop(name)
        tokenizer = BertTokenizer(vocab=vocabulary, do_lower_case=tokenizer.do_lower_case)
    tokenizer.save_pretrained(directory)
