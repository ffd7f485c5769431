"""Normalizes a comment to the text that is displayed, and maps offsets to and from it."""

import re
import string
from collections.abc import Callable, Iterator

from toxspans.text import characters, fragments, markup
from toxspans.text.offsets import Edit, EditedText

MAX_GROWTH_FACTOR = 4
"""The maximum ratio of the normalized length to the original length."""

_SURROGATE = re.compile(r"[\ud800-\udfff]")
# Typographic quotes and dashes are frequent, and only the spacing rule applies to them.
_UNCOMMON_CHARACTER = re.compile(r"[^\x00-\x7f\u2013\u2014\u2018\u2019\u201c\u201d]")
_CONTROLS = bytes([*range(9), *range(14, 32), 127])
_NON_ASCII = b"\x80"
_CAMEL_CASE = b"A"
_SPACED_LETTERS = b" "
_UNSPACED_PUNCTUATION = b"."

type _Rule = Callable[[str], Iterator[Edit]]

# In order of application, each with the triggers of which a text needs one for the rule to match.
# A trigger is an ASCII character or one of the constants above.
_RULES: list[tuple[_Rule, frozenset[int]]] = [
    (rule, frozenset(triggers))
    for rule, triggers in [
        (characters.find_mojibake_edits, _NON_ASCII),
        (markup.find_html_edits, b"<"),
        (markup.find_chat_reference_edits, b"<"),
        (markup.find_markdown_link_edits, b"["),
        (markup.find_bbcode_edits, b"["),
        (markup.find_entity_edits, b"&"),
        (markup.find_escape_edits, b"\\"),
        (markup.find_terminal_code_edits, _CONTROLS),
        (markup.find_reference_edits, b"@/:w"),
        (markup.find_twitch_emote_edits, _CAMEL_CASE),
        (markup.find_minecraft_code_edits, b"&" + _NON_ASCII),
        (characters.find_override_edits, _NON_ASCII),
        (characters.find_decorative_edits, _NON_ASCII),
        (characters.find_variant_edits, _NON_ASCII),
        (characters.find_mark_edits, _NON_ASCII),
        (fragments.find_invisible_edits, _CONTROLS + _NON_ASCII),
        (fragments.find_emphasis_edits, b"*_~|`^<>"),
        (fragments.find_spaced_letter_edits, _SPACED_LETTERS),
        (characters.find_homoglyph_edits, _NON_ASCII),
        (characters.find_spacing_edits, _UNSPACED_PUNCTUATION + _NON_ASCII),
    ]
]
_NON_TRIGGERS = bytes(set(range(256)) - set(b"<>[&\\@/:*_~|`^" + _CONTROLS))


def _make_table(classes: dict[str, str], default: str) -> bytes:
    """Return a table for `bytes.translate` that maps the members of `classes` to their keys."""
    keys = {member: key for key, members in classes.items() for member in members}
    return "".join(keys.get(chr(byte), default) for byte in range(256)).encode()


_LETTER_TABLE = _make_table({"a": string.ascii_letters}, " ")
_SHAPE_TABLE = _make_table(
    {
        "a": string.ascii_lowercase,
        "A": string.ascii_uppercase,
        ".": ".!?;,:/",
        "-": "-",
        " ": string.whitespace,
    },
    "0",
)
_UNSPACED_SHAPE = re.compile(rb"[.-](?:(?<=\.)[aA0]|-)")
_SPACED_SHAPE = re.compile(rb" a {1,3}+a {1,3}+a ")


def _find_triggers(text: str) -> bytes:
    """Return the triggers in `text`. Byte operations are much faster here than a pattern."""
    data = text.encode()
    triggers = data.translate(None, _NON_TRIGGERS)
    shape = data.translate(_SHAPE_TABLE)
    letters = b" %b " % data.translate(_LETTER_TABLE)
    if not text.isascii():
        triggers += _NON_ASCII if _UNCOMMON_CHARACTER.search(text) else _UNSPACED_PUNCTUATION
    if _UNSPACED_SHAPE.search(shape):
        triggers += _UNSPACED_PUNCTUATION + (b"w" if b"www." in data.lower() else b"")
    if b"aA" in shape:
        triggers += _CAMEL_CASE
    if _SPACED_SHAPE.search(letters):
        triggers += _SPACED_LETTERS
    return triggers


def replace_surrogates(text: str) -> str:
    """Replace each surrogate in `text` with U+FFFD, which preserves offsets.

    Truncating UTF-16 text inside an emoji leaves a lone surrogate, which UTF-8 cannot encode.
    """
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


class NormalizedText(EditedText):
    """The text that a model receives for a comment, with a mapping to the original offsets.

    Normalization removes markup, URLs, handles, emote names and invisible characters, decodes
    escapes and mojibake, restores obfuscated words, and separates emoji and punctuation from words.

    Args:
        original: The comment as it was written.
        raw: Whether to skip normalization, and only replace surrogates.
    """

    def __init__(self, original: str, *, raw: bool = False) -> None:
        super().__init__(replace_surrogates(original))
        if raw or not (triggers := _find_triggers(self.text)):
            return
        for rule, rule_triggers in _RULES:
            if not rule_triggers.isdisjoint(triggers) and self.apply_edits(rule(self.text)):
                triggers = _find_triggers(self.text)
