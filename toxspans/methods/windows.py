"""Splits a comment that is too long for the model into windows that fit."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

_BOUNDARIES = (re.compile(r"[.!?]\s|\n|[\u3002\uff01\uff1f]"), re.compile(r"\s"), re.compile(r"\W"))


class Window(NamedTuple):
    """A substring of a comment, with its offset in the comment and its token ids."""

    start: int
    text: str
    ids: Sequence[int]

    @property
    def size(self) -> int:
        """The size in tokens. Characters that the tokenizer drops count too: they cost time."""
        return max(len(self.ids), len(self.text) // 8)


def split_window(
    window: Window, max_tokens: int, encode: Callable[[Sequence[str]], list[list[int]]]
) -> list[Window]:
    """Partition `window` into windows of at most `max_tokens`, tokenized with `encode`."""
    text = window.text
    if window.size <= max_tokens or len(text) == 1:
        return [window]
    # Token density varies, so the target is 90% of the limit. An oversized window is split again.
    max_length = max(1, len(text) * max_tokens * 9 // (window.size * 10))
    starts = [0]
    while len(text) - starts[-1] > max_length:
        starts.append(_find_boundary(text, starts[-1] + max_length // 3, starts[-1] + max_length))
    substrings = [text[start:end] for start, end in pairwise([*starts, len(text)])]
    return [
        child
        for start, substring, ids in zip(starts, substrings, encode(substrings), strict=True)
        for child in split_window(Window(window.start + start, substring, ids), max_tokens, encode)
    ]


def _find_boundary(text: str, start: int, end: int) -> int:
    """Return the last sentence end in `text[start:end]`, else the last word end, else `end`."""
    for pattern in _BOUNDARIES:
        if boundaries := [match.end() for match in pattern.finditer(text, start, end)]:
            return boundaries[-1]
    return end
