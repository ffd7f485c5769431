"""Flags the comments that a model cannot score reliably, so that they never pass as clean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import regex

from toxspans.models.source import ModelSource
from toxspans.models.tokenizer import Tokenizer
from toxspans.models.word_tokenizer import WordTokenizer
from toxspans.text.languages import is_foreign
from toxspans.text.vocabulary import load_english_words

_REMOVED = regex.compile(r"\s*\[\s*(?:deleted|removed)(?: by \w+)?\s*\]\s*", regex.IGNORECASE)
_LETTER = regex.compile(r"[\p{L}\ufffd]")
_ALPHANUMERIC = regex.compile(r"[\p{L}\p{N}]")
_ALPHANUMERIC_OR_SYMBOL = regex.compile(r"[\p{L}\p{N}\p{So}]")
_HOMOGLYPH = regex.compile(r"\p{Latin}[\p{Cyrillic}\p{Greek}]+\p{Latin}")
_MAX_UNKNOWN_SHARE = 1 / 3

_WORD = re.compile(r"[^\W\d_]+")
_ELONGATION = re.compile(r"(.)\1{2,}")
_LAUGHTER = re.compile(r"a?(?:ha|he){2,}h?|(?:lo)+l")
_MIN_ENGLISH_SHARE = 0.6


def _is_mostly_english(text: str) -> bool:
    """Return whether most letters of `text` are in English words.

    This is true of nearly all English comments. It removes most of the language identifier's
    false positives on short texts, and a process that sees only such texts never loads it.
    """
    english_words, words = load_english_words(), _WORD.findall(text.lower())
    foreign_letter_count = sum(
        len(word)
        for word in words
        if word not in english_words
        and _ELONGATION.sub(r"\1", word) not in english_words
        and not _LAUGHTER.fullmatch(word)
    )
    return foreign_letter_count <= (1 - _MIN_ENGLISH_SHARE) * sum(map(len, words))


@dataclass(frozen=True)
class Coverage:
    """The texts that a model can score.

    Attributes:
        languages: The codes of the model's languages. Empty for all languages.
        tokenizer: The model's tokenizer, if it has one, to count unknown tokens.
    """

    languages: Sequence[str] = ("en",)
    tokenizer: Tokenizer | WordTokenizer | None = None

    @classmethod
    def from_model(
        cls, source: ModelSource, tokenizer: Tokenizer | WordTokenizer | None = None
    ) -> Coverage:
        """Cover the languages in the card of `source`, or English if it lists none."""
        return cls(source.card.get("languages") or cls.languages, tokenizer)

    def compute_flags(self, original: str, normalized: str) -> list[str]:
        """Return at most one of "removed", "language" and "unreadable" for a comment.

        Args:
            original: The comment as it was written.
            normalized: The text that the model receives.
        """
        if _REMOVED.fullmatch(original):
            return ["removed"]
        if not _ALPHANUMERIC.search(normalized):  # Only links, emoji or undecodable bytes.
            return ["unreadable"] if _ALPHANUMERIC_OR_SYMBOL.search(original) else []
        if not self._is_covered_language(normalized):
            return ["language"]
        return [] if normalized.isascii() or self._is_readable(normalized) else ["unreadable"]

    def _is_covered_language(self, text: str) -> bool:
        if not self.languages or ("en" in self.languages and _is_mostly_english(text)):
            return True
        return not is_foreign(text, self.languages)

    def _is_readable(self, text: str) -> bool:
        unknown_text = self._extract_unknown_text(text).replace("\ufffd", "")
        unknown_count = len(_LETTER.findall(unknown_text)) + text.count("\ufffd")
        if unknown_count and unknown_count >= _MAX_UNKNOWN_SHARE * len(_LETTER.findall(text)):
            return False
        return not _HOMOGLYPH.search(text)

    def _extract_unknown_text(self, text: str) -> str:
        """Concatenate the parts of `text` for which the tokenizer has no token."""
        if self.tokenizer is None:
            return ""
        ((token_ids, ranges),) = self.tokenizer.tokenize([text])
        return "".join(
            text[start:end]
            for token_id, (start, end) in zip(token_ids, ranges, strict=True)
            if token_id == self.tokenizer.unknown_id
        )
