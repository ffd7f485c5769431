"""The word segmentation that fold probabilities of format 1 depend on. It must never change."""

import html
import unicodedata

import regex

from toxspans.spans import Word
from toxspans.text.normalization import replace_surrogates
from toxspans.text.offsets import Edit, EditedText

_EMOJI = r"\p{Extended_Pictographic}[\p{Extended_Pictographic}\p{Emoji_Modifier}\ufe0f\u200d]*"
_TAGS = (
    "a|b|i|u|s|p|br|hr|em|strong|span|div|img|ul|ol|li|h[1-6]|blockquote|code|pre|sub|sup|del|ins"
    "|strike|font|small|table|tbody|thead|tr|td|th|script|style|iframe"
)
_ATTRIBUTE = r"""\s++[\w-]++=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s"'<>]++)"""
_MARKUP = regex.compile(
    rf"(?P<ignored></?(?i:{_TAGS})(?:{_ATTRIBUTE})*+\s*+/?>"
    r"""|\b(?i:https?://|www\.(?=\w))[^\s<>"]++"""
    r"|(?<![\w*@])@(?!ss)\w++|(?<![\w/])/?u/[\w-]{3,})"  # Handles; "@ss" is obfuscation.
    r"|(?P<entity>&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]\w{1,30});)"
)
_TYPOGRAPHY = regex.compile(
    r"(?P<invisible>[\u00ad\u200b\u2060\ufeff]+)"
    rf"|(?P<emoji>{_EMOJI})"
    # Punctuation with no space after it, except where it may be obfuscation: sh!t, f.u.c.k.
    r"|(?P<unspaced>(?<=\w)(?:[.!?]{2,}+|--++|[\u2026\u2013\u2014?;]|!(?=\p{Lu}\p{Ll}))(?=\w)"
    r"|(?<=\p{L}{2})[.,:/](?=\p{L}{2}))"
    r"|(?P<variant>\p{NFKC_QC=No})"
)
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[^\W{_UNSPACED}]"
_WORD = regex.compile(
    rf"(?<![\w*]){_LETTER}{{1,2}}(?:\*{{2,}}|\${{2,}}){_LETTER}*"  # f***, a$$; not **bold**
    rf"|{_LETTER}+(?:(?:[-'\u2019]|[*#$@!%]+){_LETTER}+)*"  # half-wit, don't, f*cking, sh!t
    rf"|{_EMOJI}|\w\p{{M}}*"
)


def _get_replacement(match: regex.Match[str]) -> str:
    matched_text = str(match[0])
    match match.lastgroup:
        case "ignored":
            return " "
        case "entity":
            return html.unescape(matched_text)
        case "invisible":
            return ""
        case "emoji":
            return f" {matched_text} "
        case "unspaced":
            return unicodedata.normalize("NFKC", matched_text) + " "
        case _:
            return unicodedata.normalize("NFKC", matched_text)


def find_format_1_words(original: str) -> list[Word]:
    """Return the words that format 1 has a score for, with offsets in `original` and score 0."""
    edited = EditedText(replace_surrogates(original))
    for pattern in (_MARKUP, _TYPOGRAPHY):
        matches = pattern.finditer(edited.text)
        edited.apply_edits(Edit.from_match(match, _get_replacement(match)) for match in matches)
    return [
        edited.map_to_original(Word(word.start(), word.end(), 0))
        for word in _WORD.finditer(edited.text)
    ]
