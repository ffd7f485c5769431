"""Edits a text, and maps offsets between the result and the original."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple, Self

from toxspans.spans import Word, merge_words


class Edit(NamedTuple):
    """Replaces the characters from `start` to `end` with `replacement`.

    `hidden_text` is the part of the replaced text that could contain abuse, such as a URL.
    """

    start: int
    end: int
    replacement: str
    hidden_text: str = ""

    @classmethod
    def from_match(cls, match: re.Match[str], replacement: str, hidden_text: str = "") -> Self:
        """Create the edit that replaces all of `match`."""
        return cls(match.start(), match.end(), replacement, hidden_text)


class EditedText:
    """A text with a mapping to the offsets that it had before any edit.

    Attributes:
        text: The text after the edits.
        hidden_texts: The non-empty `hidden_text` of each edit.
    """

    def __init__(self, original: str) -> None:
        self.text = original
        self.hidden_texts: list[str] = []
        # For each character of `text`, the range of the original that it came from.
        self._starts: Sequence[int] = range(len(original))
        self._ends: Sequence[int] = range(1, len(original) + 1)

    def apply_edits(self, edits: Iterable[Edit]) -> bool:
        """Apply the sorted, disjoint, non-empty `edits`, and return whether `text` changed."""
        pieces: list[str] = []
        starts: list[int] = []
        ends: list[int] = []
        position = 0
        for start, end, replacement, hidden_text in edits:
            if replacement == self.text[start:end]:
                continue
            if hidden_text:
                self.hidden_texts.append(hidden_text)
            pieces += [self.text[position:start], replacement]
            starts += self._starts[position:start]
            starts += [self._starts[start]] * len(replacement)
            ends += self._ends[position:start]
            ends += [self._ends[end - 1]] * len(replacement)
            position = end
        if pieces:
            self.text = "".join(pieces) + self.text[position:]
            starts += self._starts[position:]
            ends += self._ends[position:]
            self._starts, self._ends = starts, ends
        return bool(pieces)

    def map_to_original(self, word: Word) -> Word:
        """Convert the offsets of `word` from the normalized text to the original."""
        return word.with_range(self._starts[word.start], self._ends[word.end - 1])

    def map_words_to_original(self, words: Iterable[Word]) -> list[Word]:
        """Map `words` to the original, and merge those that come from one character, as in "½"."""
        is_unchanged = isinstance(self._starts, range)
        return merge_words(words if is_unchanged else map(self.map_to_original, words))

    def get_original_range(self, start: int, end: int) -> range:
        """Return the original offsets of `text[start:end]`, without its leading whitespace."""
        start = end - len(self.text[start:end].lstrip())
        return range(self._starts[start], self._ends[end - 1]) if start < end else range(0)

    def overlaps_offsets(self, start: int, end: int, offsets: Set[int]) -> bool:
        """Return whether `text[start:end]` covers any of `offsets`, which index the original."""
        return not offsets.isdisjoint(self.get_original_range(start, end))

    def map_from_original(self, word: Word) -> Word:
        """Convert the offsets of `word` from the original text to the normalized one."""
        return word.with_range(
            bisect_right(self._ends, word.start), bisect_left(self._starts, word.end)
        )
