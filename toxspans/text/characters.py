"""Finds mojibake, decorative letters, excess combining marks and missing spaces."""

import functools
import re
import unicodedata
from collections.abc import Iterator

import regex

from toxspans.spans import EMOJI
from toxspans.text.offsets import Edit
from toxspans.text.vocabulary import ABUSIVE_WORDS, find_word_starts, is_english_word

# The first two bytes of a UTF-8 sequence, decoded as Windows-1252, Windows-1251 or Mac Roman.
_MOJIBAKE_PREFILTER = re.compile(
    r"[\xc2-\xf4][\x80-\xbf\u0152-\u0192\u02c6\u02dc\u2013-\u2122]"
    r"|\u0432\u0402|\u0440\u045f|\u201a\xc4|\u221a[\xa0-\xff]|\uf8ff\xfc"
)
_NON_ASCII_RUN = re.compile(r"[^\x00-\x7f]{2,240}")
# Windows-1252 has no character for the last byte of a closing quotation mark, so it is often lost.
_TRUNCATED_QUOTE = re.compile(r"\xe2\u20ac\ufffd?$")
_RIGHT_TO_LEFT_OVERRIDE = re.compile(r"\u202e\s*+([^\u202c-\u202e\n]*[^\u202c-\u202e\s])")
_ASCII_WORD = re.compile(r"[a-zA-Z]{3,}")

_MARKS = regex.compile(r"[\p{M}--\p{DI}][\p{M}\p{DI}]*+", regex.VERSION1)
_LATIN_LETTER = regex.compile(r"\p{Latin}")
# Vietnamese and Yoruba have up to two diacritics on a letter.
_DIACRITICS = re.compile(r"[\u0300-\u0304\u0306-\u030c\u031b\u0323\u0327\u0328]{1,2}")
_MAX_MARK_COUNT = 8

_DECORATIVE_NAME = re.compile(
    r"(?:LATIN LETTER SMALL CAPITAL|REGIONAL INDICATOR SYMBOL LETTER"
    r"|(?:PARENTHESIZED|(?:NEGATIVE )?(?:CIRCLED|SQUARED)) LATIN (?:SMALL|CAPITAL) LETTER) ([A-Z])"
)
_DECORATIVE_BLOCKS = [
    (0x250, 0x2B0),
    (0x1D00, 0x1D80),
    (0x249C, 0x24EA),
    (0xA730, 0xA7B0),
    (0x1F110, 0x1F200),
]
_DECORATIVE_LETTERS = {
    code_point: name[1].lower()
    for block in _DECORATIVE_BLOCKS
    for code_point in range(*block)
    if (name := _DECORATIVE_NAME.fullmatch(unicodedata.name(chr(code_point), "")))
}
# Text generators use U+0493 and U+01EB as small capitals.
_DECORATIVE_TABLE = _DECORATIVE_LETTERS | {0x493: "f", 0x1EB: "q", 0xFE0F: ""}
_DECORATIVE_PREFILTER = re.compile(
    f"[{''.join(f'{chr(start)}-{chr(end)}' for start, end in _DECORATIVE_BLOCKS)}]"
)
_DECORATIVE_CHARACTERS = "".join(map(chr, _DECORATIVE_LETTERS))
_DECORATIVE_RUN = re.compile(
    rf"[\u0493\u01eb]?[{_DECORATIVE_CHARACTERS}][{_DECORATIVE_CHARACTERS}\u0493\u01eb\ufe0f]*"
)
_FLAG_SEQUENCE = re.compile(r"(?:[\U0001f1e6-\U0001f1ff]{2})+")
_LETTER_EMOJI = regex.compile(r"\p{Extended_Pictographic}\ufe0f?")

# Letters of other alphabets that resemble, or are a variant of, an ASCII letter.
_HOMOGLYPHS = {
    ord(homoglyph): letter
    for letter, homoglyphs in {
        "a": "\u0430\u0410\u03b1\u0391\u0251\u2c65",
        "b": "\u0412\u0432\u044c\u0392\u03b2\u0180\u0253",
        "c": "\u0441\u0421\u03f2\u0188\u023c",
        "d": "\u0501\u0111\u0110\u0256\u0257",
        "e": "\u0435\u0415\u0454\u0395\u03b5\u025b\u0247",
        "f": "\u0192\u0493",
        "g": "\u0261\u0260\u01e5",
        "h": "\u04bb\u041d\u043d\u0397\u0127\u0266",
        "i": "\u0456\u0406\u03b9\u0399\u0131\u0268\u0197",
        "k": "\u043a\u041a\u03ba\u039a\u0199",
        "l": "\u04cf\u0142\u0141\u019a",
        "m": "\u043c\u041c\u039c\u0271",
        "n": "\u043f\u0438\u03b7\u039d\u0578\u0273\u014b",
        "o": "\u043e\u041e\u03bf\u039f\u03c3\u0585\xf8\xd8",
        "p": "\u0440\u0420\u03c1\u03a1\u01a5",
        "r": "\u0433\u044f\u024d\u027e",
        "s": "\u0455\u0405\u0282",
        "t": "\u0442\u0422\u03c4\u03a4\u0167\u0166\u01ad\u0236",
        "u": "\u03c5\u03bc\u057d\u0289",
        "w": "\u051d\u03c9",
        "y": "\u0443\u0423\u03a5\u01b4",
    }.items()
    for homoglyph in homoglyphs
}
_HOMOGLYPH = re.compile(f"[{''.join(map(chr, _HOMOGLYPHS))}]")
_WORD = re.compile(r"[^\W\d_]{3,}")

_VARIANT = regex.compile(r"[\p{NFKC_QC=No}--\p{Extended_Pictographic}]|\u2800", regex.VERSION1)
_VARIANT_OVERRIDES = {"\xb4": "'", "\u2800": " "}  # An acute accent, and a blank Braille cell.
_MAX_NFKC_LENGTH = 3

_UNSPACED = regex.compile(
    rf"(?P<emoji>{EMOJI}[\U000e0020-\U000e007f]*+)"
    # Punctuation with no space after it, except where it may be obfuscation: sh!t, f.u.c.k.
    r"|(?<=\w)(?:[.!?]{2,}+|--++|[\u2013\u2014?;]|!(?=\p{Lu}\p{Ll}))(?=\w)"
    r"|(?<=\p{L}{2})[.,:/](?=\p{L}{2})"
)
_UNSPACED_PREFILTER = re.compile(r"[-.!?;,:/\x80-\U0010ffff](?:(?<![\x00-\x7f])|(?=\S))")


def find_mojibake_edits(text: str) -> Iterator[Edit]:
    """Repair the parts of `text` that are UTF-8 decoded with a single-byte encoding."""
    if not _MOJIBAKE_PREFILTER.search(text):
        return
    import ftfy

    for run in _NON_ASCII_RUN.finditer(text):
        if _MOJIBAKE_PREFILTER.search(run[0]):
            completed = _TRUNCATED_QUOTE.sub("\xe2\u20ac\x9d", run[0])
            yield Edit.from_match(run, ftfy.fix_encoding(completed))


def find_override_edits(text: str) -> Iterator[Edit]:
    """Reverse the text after a right-to-left override, if that gives more English words."""
    for override in _RIGHT_TO_LEFT_OVERRIDE.finditer(text):
        words = _ASCII_WORD.findall(override[1])
        if sum(is_english_word(word[::-1]) - is_english_word(word) for word in words) > 0:
            yield Edit(*override.span(1), override[1][::-1])


def find_mark_edits(text: str) -> Iterator[Edit]:
    """Remove the combining marks in `text` that decorate Latin letters, and limit the others."""
    for marks in _MARKS.finditer(text):
        start, end = marks.span()
        base, next_character = text[start - 1 : start], text[end : end + 1]
        if _LATIN_LETTER.match(base):
            if not _DIACRITICS.fullmatch(marks[0]):
                yield Edit(start, end, "")
        elif base.isascii() and not base.isdigit() and _LATIN_LETTER.match(next_character):
            if next_character.isascii():  # Emoticons have marks before phonetic letters.
                yield Edit(start, end, "")
        elif end - start > _MAX_MARK_COUNT:
            yield Edit(start + _MAX_MARK_COUNT, end, "")


def find_decorative_edits(text: str) -> Iterator[Edit]:
    """Replace small capitals, enclosed letters and regional indicators with ASCII letters."""
    if not _DECORATIVE_PREFILTER.search(text):
        return
    for run in _DECORATIVE_RUN.finditer(text):
        start, end = run.span()
        if _FLAG_SEQUENCE.fullmatch(run[0]):
            if len(run[0]) == 2 or not find_word_starts(run[0].translate(_DECORATIVE_TABLE)):
                continue
        elif _LETTER_EMOJI.fullmatch(run[0]) and not (
            text[start - 1 : start].isalpha() or text[end : end + 1].isalpha()
        ):
            continue
        for offset, character in enumerate(run[0], start):
            yield Edit(offset, offset + 1, character.translate(_DECORATIVE_TABLE))


def find_homoglyph_edits(text: str) -> Iterator[Edit]:
    """Replace the homoglyphs in words that then are abusive. `Coverage` flags other mixtures."""
    if _HOMOGLYPH.search(text):
        for word in _WORD.finditer(text):
            if (replacement := word[0].translate(_HOMOGLYPHS)).lower() in ABUSIVE_WORDS:
                yield Edit.from_match(word, replacement)


def find_variant_edits(text: str) -> Iterator[Edit]:
    """Apply Unicode NFKC to each character of `text`."""
    for variant in _VARIANT.finditer(text):
        yield Edit.from_match(variant, _normalize_variant(variant[0]))


@functools.cache
def _normalize_variant(character: str) -> str:
    normalized = _VARIANT_OVERRIDES.get(character) or unicodedata.normalize("NFKC", character)
    # U+FDFA would become 18 characters, and a spacing accent would become a combining mark.
    is_spacing_accent = len(normalized) > 1 and normalized.startswith(" ")
    return character if len(normalized) > _MAX_NFKC_LENGTH or is_spacing_accent else normalized


def find_spacing_edits(text: str) -> Iterator[Edit]:
    """Separate the emoji and punctuation in `text` from adjacent words."""
    position = 0
    # The pattern is slow, so it is only tried at candidates.
    while candidate := _UNSPACED_PREFILTER.search(text, position):
        match = _UNSPACED.match(text, candidate.start())
        position = (match or candidate).end()
        if match:
            yield Edit.from_match(match, f" {match[0]} " if match["emoji"] else f"{match[0]} ")
