"""Joins the fragments of a word that invisible characters, emphasis or separators divide."""

import re
import string
from collections.abc import Iterator, Sequence

import regex

from toxspans.spans import EMOJI
from toxspans.text.offsets import Edit
from toxspans.text.vocabulary import (
    ABUSIVE_WORDS,
    find_word_starts,
    is_english_word,
    join_fragments,
)

_INVISIBLE = r"[\p{DI}\ufff9-\ufffb[\p{Cc}--[\t-\r\x85]]]"
_INVISIBLE_RUN = regex.compile(rf"{_INVISIBLE}+", regex.VERSION1)
_INVISIBLE_CONTEXT = regex.compile(
    # Joiners and variation selectors are part of emoji, and of the spelling of many scripts.
    rf"(?P<required>{EMOJI}[\U000e0020-\U000e007f]*+|\ufe0f\u20e3"
    r"|(?<=[\p{L}\p{M}--\p{Latin}\p{Cyrillic}\p{Greek}\p{Common}\p{DI}])[\u200c\u200d](?![a-zA-Z]))"
    rf"|(?<![a-zA-Z])[a-zA-Z]++(?:{_INVISIBLE}++[a-zA-Z]++)++|{_INVISIBLE}++",
    regex.VERSION1,
)
# Two fragments that are words are usually a compound, unless one of them is in this set.
_STANDALONE_WORDS = ABUSIVE_WORDS | {"you", "your", "youre", "yourself", "are", "the", "this"}

_DELIMITER = r"(?:[*_~|`^]|>!|!<)++"
_DELIMITER_RUN = re.compile(_DELIMITER)
_DELIMITER_PREFILTER = re.compile(r"[*_~|`^!<](?<=[a-zA-Z*_~|`^>!].)[a-zA-Z]")
_DELIMITED_TOKEN = re.compile(rf"(?:[^\W_]++|{_DELIMITER})++")
_PAIRED_DELIMITERS = {"*", "**", "***", "__", "~", "~~", "||", "`"}
_MIN_UNPAIRED_LENGTH = 5
"""A shorter word with one delimiter is more likely masked: "pi**ed" is not "pied"."""

_SPACED_LETTERS = re.compile(
    r"(?<![^\W_])(?<![a-zA-Z]['\u2019])[a-zA-Z]"
    r"(?P<separator>[-.,_*/|+~]\ ?|\ [-.*/|+~]\ |\ {1,3}|[\t\n\xb7\u2022])[a-zA-Z]"
    r"(?:(?P=separator)[a-zA-Z](?![^\W_]|['\u2019][a-zA-Z]))++"
)
_MIN_UNKNOWN_LENGTH = 5


def find_invisible_edits(text: str) -> Iterator[Edit]:
    """Remove invisible characters from `text`, or use a space where they separate two words."""
    if not _INVISIBLE_RUN.search(text):
        return
    for match in _INVISIBLE_CONTEXT.finditer(text):
        if match["required"]:
            continue
        word_starts = _find_separate_words(_INVISIBLE_RUN.split(match[0]))
        for index, run in enumerate(_INVISIBLE_RUN.finditer(text, *match.span()), 1):
            yield Edit.from_match(run, " " if index in word_starts else "")


def _find_separate_words(fragments: Sequence[str]) -> set[int]:
    """Return the indices of the `fragments` that must not be joined to the previous fragment."""
    if not fragments[0]:
        return set()
    if starts := find_word_starts(fragments):
        is_compound = _STANDALONE_WORDS.isdisjoint(join_fragments(fragments, starts))
        return set() if is_compound else set(starts)
    indices = [
        index for index, fragment in enumerate(fragments) if fragment.lower() in ABUSIVE_WORDS
    ]
    return {*indices, *(index + 1 for index in indices)}


def find_emphasis_edits(text: str) -> Iterator[Edit]:
    """Remove Markdown delimiters from inside words, but not from "f**k", "a*b" or "user_name"."""
    if not _DELIMITER_PREFILTER.search(text):
        return
    for token in _DELIMITED_TOKEN.finditer(text):
        if not token[0].isalnum() and _is_emphasized_word(token[0]):
            yield from (
                Edit.from_match(run, "") for run in _DELIMITER_RUN.finditer(text, *token.span())
            )


def _is_emphasized_word(token: str) -> bool:
    pieces, delimiters = _DELIMITER_RUN.split(token), _DELIMITER_RUN.findall(token)
    fragments = list(filter(None, pieces))
    word = "".join(fragments)
    if len(fragments) < 2 or not word.isalpha():
        return False
    if word.lower() in ABUSIVE_WORDS:
        return True
    if len(word) < 4 or delimiters == ["`"] or set(delimiters) == {"_"}:
        return False  # A formula, a contraction or an identifier.
    if is_english_word(word):
        return len(word) >= _MIN_UNPAIRED_LENGTH or len(delimiters) > 1
    # One pair that encloses the start or the end of an unknown word.
    is_pair = len(delimiters) == len(fragments) == 2 and delimiters[0] == delimiters[1]
    return (
        is_pair and delimiters[0] in _PAIRED_DELIMITERS and not all(map(is_english_word, fragments))
    )


def find_spaced_letter_edits(text: str) -> Iterator[Edit]:
    """Join the single letters in `text` that spell words, as in "i d i o t" and "f.o.o.l"."""
    position = 0
    while match := _SPACED_LETTERS.search(text, position):
        step = len(match["separator"]) + 1
        starts = set(_find_spelled_word_starts(match[0][::step], match["separator"]))
        position = match.end()
        if starts:
            for index, offset in enumerate(range(match.start() + 1, match.end(), step), 1):
                yield Edit(offset, offset + step - 1, " " if index in starts else "")


def _find_spelled_word_starts(letters: str, separator: str) -> list[int]:
    """Return the index of each word in `letters`, or an empty list for a list or a formula."""
    lowercase = letters.lower()
    if lowercase in string.ascii_lowercase:
        return []
    starts = find_word_starts(letters)
    if not ABUSIVE_WORDS.isdisjoint(join_fragments(letters, starts)):
        return starts
    if len(letters) < _MIN_UNKNOWN_LENGTH:
        # Initialisms such as "U.S.A." and formulas such as "m*a*x" are common at this length.
        return starts if len(starts) == 1 and separator.isspace() else []
    if starts or separator.strip() not in ("", ".", "-", "_") or set(lowercase).isdisjoint("aeiou"):
        return starts
    return [0, 1] if lowercase.startswith("a") and separator == " " else [0]
