"""Converts the URLs, handles, emote names and attributes that normalization removes to words."""

import html
import re
import string
from collections.abc import Iterable, Iterator
from statistics import fmean
from urllib.parse import unquote

from toxspans.text.normalization import NormalizedText
from toxspans.text.vocabulary import (
    ABUSIVE_WORDS,
    find_word_starts,
    is_english_word,
    join_fragments,
)

_SYNTAX = re.compile(
    r"https?:|\bwww\.|\.(?:com|org|net|edu|gov|html?|php|jpe?g|png|gif|pdf)\b|^/?u/"
    r"|\b(?:nofollow|noopener|noreferrer|_blank)\b",
    re.IGNORECASE,
)
_DELIMITERS = str.maketrans(dict.fromkeys("@/:.<>[]&\\", " "))
_TOKEN = re.compile(r"[^\W_]+")
_CAMEL_CASE_PART = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_DIGITS = re.compile(r"\d+")
_REPETITION = re.compile(r"(.)\1+")
_LEETSPEAK = str.maketrans("013457", "oieast")
# Other short words often occur inside harmless names.
_ABUSIVE_SUBSTRING = re.compile(
    "|".join(sorted((word for word in ABUSIVE_WORDS if len(word) > 4), reverse=True))
    + "|cunt|fuck|shit|slut|twat"
)
_HARMLESS_NAME = re.compile(r"bitchute|scunthorpe|snigger|oxymoron|retardant|prickl", re.IGNORECASE)
_MIN_MEAN_WORD_LENGTH = 3
"""A random identifier can often be divided into shorter words."""


def extract_hidden_words(hidden_texts: Iterable[str], *, english_only: bool) -> str:
    """Return the words of `hidden_texts`, separated by spaces.

    Args:
        hidden_texts: The `hidden_texts` of a `NormalizedText`.
        english_only: Whether to omit unknown words. Most are names or random identifiers, which
            cause false positives.
    """
    words: list[str] = []
    for text in dict.fromkeys(hidden_texts):
        decoded = _SYNTAX.sub(" ", unquote(html.unescape(text))).translate(_DELIMITERS)
        # Without delimiters, the text has no markup that normalization would remove again.
        for token in _TOKEN.findall(_HARMLESS_NAME.sub(" ", NormalizedText(decoded).text)):
            words += _split_token(token, english_only)
    return " ".join(words) if any(len(word) > 2 or not word.isascii() for word in words) else ""


def _split_token(token: str, english_only: bool) -> Iterator[str]:
    """Split an alphanumeric `token` such as "DarkLord42" or "1d10t" into lowercase words."""
    for reading in (token, token.rstrip(string.digits), _REPETITION.sub(r"\1", token)):
        if (word := reading.translate(_LEETSPEAK).lower()) in ABUSIVE_WORDS:
            yield word
            return
    parts = [token] if is_english_word(token) else _CAMEL_CASE_PART.findall(token)
    if len(_DIGITS.findall(token)) > 1 or not all(map(_is_plausible_part, parts)):
        yield from _ABUSIVE_SUBSTRING.findall(token.translate(_LEETSPEAK).lower())
        yield from (part.lower() for part in parts if len(part) > 3 and is_english_word(part))
        return
    for part in map(str.lower, parts):
        words = join_fragments(part, find_word_starts(part))
        if len(words) == 1 or (words and _is_plausible_phrase(words)):
            yield from words
        elif substrings := _ABUSIVE_SUBSTRING.findall(part):
            yield from substrings
        elif not english_only:
            yield part


def _is_plausible_part(part: str) -> bool:
    return len(part) > 2 or not part.isascii() or is_english_word(part)


def _is_plausible_phrase(words: list[str]) -> bool:
    return fmean(map(len, words)) >= _MIN_MEAN_WORD_LENGTH or not ABUSIVE_WORDS.isdisjoint(words)
