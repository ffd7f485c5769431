"""Data augmentation: copies of comments with words spelled to evade a filter."""

import itertools
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from toxspans.training.distil.example import DistillationExample, select_short_examples

_HARMLESS_COPY_RATIO = 1 / 3
"""Per toxic copy. Without harmless copies, any unusual spelling would be learned as toxic."""
_WORD = re.compile(r"[^\W\d_]{4,}")
_LEETSPEAK = {"a": "4@", "e": "3", "i": "1!", "o": "0", "s": "5$", "t": "7", "l": "1", "b": "8"}
_EMOJI = "\U0001f600\U0001f602\U0001f44d\U0001f644\U0001f389"
# Cyrillic and Greek. BERT has a token for each; any other would make the whole word unknown.
_HOMOGLYPHS = {
    "a": "\u0430\u03b1",
    "c": "\u0441",
    "e": "\u0435\u03b5",
    "i": "\u0456\u03b9",
    "k": "\u043a\u03ba",
    "o": "\u043e\u03bf",
    "p": "\u0440\u03c1",
    "t": "\u0442\u03c4",
    "u": "\u03c5",
    "x": "\u0445",
    "y": "\u0443",
}

type _Obfuscator = Callable[[str, random.Random], list[str]]
"""Returns the replacement of each letter of a word."""


def _make_substituter(table: dict[str, str]) -> _Obfuscator:
    def substitute(word: str, rng: random.Random) -> list[str]:
        candidates = [index for index, letter in enumerate(word) if letter.lower() in table]
        indices = rng.sample(candidates, min(len(candidates), rng.randint(1, 3)))
        return [
            rng.choice(table[letter.lower()]) if index in indices else letter
            for index, letter in enumerate(word)
        ]

    return substitute


def _make_pair_editor(edit: Callable[[str], str]) -> _Obfuscator:
    """`edit` rewrites two adjacent letters, neither of them the first or the last."""

    def edit_pair(word: str, rng: random.Random) -> list[str]:
        index = rng.randrange(1, len(word) - 2)
        return [*word[:index], edit(word[index : index + 2]), "", *word[index + 2 :]]

    return edit_pair


def _separate_letters(word: str, rng: random.Random) -> list[str]:
    separator = rng.choice(" .-")
    return [*(letter + separator for letter in word[:-1]), word[-1]]


_OBFUSCATOR_WEIGHTS: dict[_Obfuscator, int] = {
    _make_substituter(_LEETSPEAK): 6,
    _make_substituter(_HOMOGLYPHS): 4,
    _make_pair_editor(lambda pair: "*" + pair[1]): 1,
    _make_pair_editor(lambda pair: "**"): 1,
    _make_pair_editor(lambda pair: pair[::-1]): 1,
    _make_pair_editor(lambda pair: pair[0] * 3 + pair[1]): 1,
    _make_pair_editor(lambda pair: pair[1]): 1,
    _separate_letters: 1,
}


def obfuscate_example(example: DistillationExample, rng: random.Random) -> DistillationExample:
    """Return a copy of `example` with most of its marked words respelled, and a few others."""
    letters, offsets = list(example.text), example.offsets
    unmarked_rate = 0.05 if offsets else 0.2
    for word in _WORD.finditer(example.text):
        if rng.random() < (0.8 if word.start() in offsets else unmarked_rate):
            (obfuscate,) = rng.choices(
                list(_OBFUSCATOR_WEIGHTS), list(_OBFUSCATOR_WEIGHTS.values())
            )
            letters[word.start() : word.end()] = obfuscate(word[0], rng)
    new_offsets = list(itertools.accumulate(map(len, letters), initial=0))
    spans = tuple(
        span._replace(start=new_offsets[span.start], end=new_offsets[span.end])
        for span in example.spans or ()
    )
    copy = replace(example, text="".join(letters), spans=None if example.spans is None else spans)
    # Many tokenizers read emoji as unknown words, which must not be learned as obfuscation.
    prefix, has_prefix = f"{rng.choice(_EMOJI)} ", rng.random() < 0.25
    suffix, has_suffix = f" {rng.choice(_EMOJI)}", rng.random() < 0.35
    return copy.surround(prefix if has_prefix else "", suffix if has_suffix else "")


def make_obfuscated_copies(
    examples: Sequence[DistillationExample], toxic_count: float, seed: int
) -> list[DistillationExample]:
    """Return `toxic_count` obfuscated copies of short toxic `examples`, and some harmless ones."""
    rng, copies = random.Random(seed), []
    counts = round(toxic_count), round(toxic_count * _HARMLESS_COPY_RATIO)
    for pool, count in zip(select_short_examples(examples), counts, strict=True):
        if pool:
            copies += [obfuscate_example(example, rng) for example in rng.choices(pool, k=count)]
    return copies
