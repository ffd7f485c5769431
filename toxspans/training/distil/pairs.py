"""Data augmentation: a toxic comment joined to a harmless one that uses the same word.

Raters seldom see both senses at once, so a tagger would mark every use of a word marked once.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from toxspans.spans import WORD
from toxspans.training.distil.example import DistillationExample, select_short_examples

_MIN_MARKED_COUNT = 5
_MIN_MARKED_SHARE = 0.3


def _find_toxic_words(
    examples: Sequence[DistillationExample],
) -> dict[str, list[DistillationExample]]:
    """Map each frequently marked word, in lower case, to the examples that mark it."""
    toxic_uses, unmarked_counts = defaultdict(list), Counter[str]()
    for example in examples:
        for word in WORD.finditer(example.text):
            if word.start() in example.offsets:
                toxic_uses[word[0].lower()].append(example)
            else:
                unmarked_counts[word[0].lower()] += 1
    return {
        word: uses
        for word, uses in toxic_uses.items()
        if len(uses)
        >= max(_MIN_MARKED_COUNT, _MIN_MARKED_SHARE * (len(uses) + unmarked_counts[word]))
    }


def make_paired_copies(
    examples: Sequence[DistillationExample], count: float, seed: int
) -> list[DistillationExample]:
    """Return `count` joined pairs of short `examples`, or none if no word has both senses."""
    rng, (toxic, harmless) = random.Random(seed), select_short_examples(examples)
    toxic_uses, harmless_uses = _find_toxic_words(toxic), defaultdict(list)
    for example in harmless:
        for word in sorted(toxic_uses.keys() & WORD.findall(example.text.lower())):
            harmless_uses[word].append(example.text)
    if not harmless_uses:
        return []
    weights = [min(len(uses), len(toxic_uses[word])) for word, uses in harmless_uses.items()]
    copies = []
    for word in rng.choices(list(harmless_uses), weights, k=round(count)):
        example, text = rng.choice(toxic_uses[word]), rng.choice(harmless_uses[word])
        is_first = rng.random() < 0.5
        copies.append(
            example.surround("", f" {text}") if is_first else example.surround(f"{text} ")
        )
    return copies
