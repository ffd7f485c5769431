"""Inline span markup, as the language model reads and writes it, and a filter for its copies."""

import itertools
import re
from collections.abc import Iterable

from toxspans.datasets.labelled import SpanRow

_OPEN, _CLOSE = "[[", "]]"
_MARKED_SPAN = re.compile(f"{re.escape(_OPEN)}(.*?){re.escape(_CLOSE)}", re.DOTALL)
_NGRAM_SIZE = 4
_MAX_OVERLAP = 0.5


def insert_markup(row: SpanRow) -> str | None:
    """Return the text of `row` with its spans in [[ ]], or None if its brackets are ambiguous."""
    pieces: list[str] = []
    for is_toxic, offsets in itertools.groupby(range(len(row.text)), row.offsets.__contains__):
        piece = "".join(row.text[offset] for offset in offsets)
        if is_toxic and piece.strip():
            # " idiot" is one token and "idiot" three, so the space before a span goes inside it.
            if pieces and pieces[-1].endswith(" "):
                pieces[-1], piece = pieces[-1][:-1], f" {piece}"
            piece = _OPEN + piece + _CLOSE
        pieces.append(piece)
    markup = "".join(pieces)
    parsed = parse_markup(markup)
    return markup if parsed and parsed.text == row.text else None


def parse_markup(markup: str) -> SpanRow | None:
    """Parse `markup`. Return None if it has no words, or an unclosed, nested or blank span."""
    text, offsets = "", set[int]()
    for index, piece in enumerate(_MARKED_SPAN.split(markup)):
        if index % 2:
            if not piece.strip() or "[" in piece or "]" in piece:
                return None
            end = len(text) + len(piece.rstrip())
            offsets.update(range(end - len(piece.strip()), end))
        text += piece
    is_unbalanced = text.count("[") != text.count("]") or _OPEN in text or _CLOSE in text
    if is_unbalanced or "\ufffd" in text or not _split_words(text):
        return None
    return SpanRow(text, frozenset(offsets))


class NoveltyFilter:
    """Rejects texts that mostly copy `known_texts` or a text that it admitted before."""

    def __init__(self, known_texts: Iterable[str]) -> None:
        self._known_ngrams = {ngram for text in known_texts for ngram in _collect_ngrams(text)}

    def admit(self, text: str) -> bool:
        """Return whether under half of the word 4-grams of `text` are known. If so, add them."""
        ngrams = _collect_ngrams(text)
        is_novel = len(ngrams & self._known_ngrams) < _MAX_OVERLAP * len(ngrams)
        if is_novel:
            self._known_ngrams |= ngrams
        return is_novel


def _split_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _collect_ngrams(text: str) -> set[tuple[str, ...]]:
    words = _split_words(text)
    starts = range(max(1, len(words) - _NGRAM_SIZE + 1))
    return {tuple(words[start : start + _NGRAM_SIZE]) for start in starts}
