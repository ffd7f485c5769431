"""Finds markup, escape sequences, links, handles and emote names.

Every pattern takes linear time: a repetition that can fail excludes the pattern's first character.
"""

import html
import re
from collections.abc import Iterator
from html.entities import html5

import regex

from toxspans.text.offsets import Edit
from toxspans.text.vocabulary import ABUSIVE_WORDS, is_english_word

# Inline markup is replaced with an invisible character, and `find_invisible_edits` later decides
# whether that separates two words. Only _SEPARATOR ends a link or a handle.
_SEPARATOR = "\u2063"
_JOINER = "\u2060"

# Only valid tags are removed, because users also type "<you idiot>" and "[idiot]".
_INLINE_TAGS = (
    "a|b|i|u|s|q|em|strong|span|code|sub|sup|del|ins|strike|font|small|big|mark|abbr|cite|kbd|tt"
    "|var|samp|time|wbr|bdi|bdo|tg-spoiler|tg-emoji"
)
_BLOCK_TAGS = (
    "p|br|hr|div|img|ul|ol|li|dl|dt|dd|h[1-6]|blockquote|pre|table|tbody|thead|tr|td|th|script"
    "|style|iframe|details|summary|aside|figure|figcaption|center|video|audio|source|section"
)
_HTML_TAG = regex.compile(
    rf"</?(?:(?P<inline>{_INLINE_TAGS})|{_BLOCK_TAGS})"
    r"""(?:\s++(?:[\w:-]++\s*+=\s*+(?P<value>"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++)"""
    r"|allowfullscreen|async|controls|defer|hidden|open))*+\s*+/?>"
    r"|(?P<inline><!--)(?P<value>[^<>]*+)(?<=--)>",
    regex.IGNORECASE,
)
_BBCODE_TAG = regex.compile(
    r"\[(?:img|youtube|video|media|attach)(?:=[^\[\]]*+)?\](?P<value>[^\[\]\s]*+)\[/\w++\]"
    r"|\[emote:\d++:(?P<value>\w++)\]"
    # "[i]t" with no later tag is an editor's change to a quotation.
    r"|(?!(?<!\w)\[[bius]\]\p{L}++(?!\[)[^\[]*+$)"
    r"\[/?(?:(?P<inline>b|i|u|s|url|email|colou?r|size|font|i?spoiler|sub|sup|strike|highlight)"
    r"|quote|code|list|\*|img|center|left|right|indent|table|tr|td|th|hr|user|mention)"
    r"(?P<value>(?: \w++)?=[^\[\]]*+)?\]",
    regex.IGNORECASE,
)
_MARKDOWN_LINK = regex.compile(
    r"(?:!(?=\[))?\[(?P<label>[^\[\]]*+)\]\((?P<target>"
    r"(?:(?i:https?:|mailto:|www\.)|[/#]|\w++\||[\w-]++\.\w)"
    r"""(?:[^\s()\[\]]|\([^\s()\[\]]*+\))*+(?:\s++(?:"[^"\[\]]*+"|'[^'\[\]]*+'))?)\)"""
)
# The syntax of Slack and Discord for links, mentions, custom emotes and timestamps.
_CHAT_REFERENCE = regex.compile(
    r"<(?P<target>(?:https?://|mailto:)[^\s<>|]++)(?:\|(?P<label>[^<>]*+))?>"
    r"|<(?P<target>(?:[@#][!&]?[A-Z\d]++|!(?:here|channel|everyone|subteam\^\w++))(?:\|[^<>]*+)?)>"
    r"|<a?:(?P<target>\w++):\d++>|<t:\d++(?::\w)?>"
)
_ENTITY = re.compile(r"&(?:amp;){0,3}(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[a-zA-Z]\w{1,30};)")
_ESCAPE = regex.compile(
    r"(?P<ansi>\\(?:e|033|x1[bB]|u001[bB])\[[\d;]*+m)"
    r"|\\(?P<utf16>u[dD][89abAB]\p{AHex}{2}\\u\p{AHex}{4}|u\p{AHex}{4})"
    r"|\\(?P<utf8>x[c-fC-F]\p{AHex}(?:\\x[89abAB]\p{AHex}){1,3}|x[0-7]\p{AHex})"
    r"|\\{1,2}(?P<whitespace>[nrt])(?=(?P<suffix>[a-zA-Z]{0,20}))"
    r"""|\\(?P<punctuation>[*"']|_(?=\w))"""
)
_WINDOWS_PATH_END = regex.compile(r"(?<=\b[C-H]:(?:\\[\w.-]{1,30}){0,8})")
_URL = (
    r"(?:(?i:https?://|\bwww\.(?=\w))"
    r"|(?<![\w.@-])(?:[a-z\d-]++\.){1,4}(?:com|org|net|edu|gov|io|co|uk|ca|be|ly|gg|tv)/)"
    r"(?:[\w/#%&+=@$\u2060-]|~(?!~)|\.{2,3}/|\([\w%,.'-]*+\)"
    # Punctuation ends the URL unless more of it follows, as opposed to a word or a space.
    r"|[.?:](?=[\w/#%&=\u2060])(?!\p{Lu}\p{Ll}++(?![\w/=&-]|\.\w))"
    r"|[,;!*'](?=[\w/#%&=])(?!\p{L}++(?![\w/=&]|\.\w)))*+"
)
_NAME = r"(?:[\p{DI}--\u2063]*+\w)++"
_REFERENCE = regex.compile(
    rf"{_URL}"
    rf"|(?<![\w*@])@(?!ss){_NAME}(?:[.@-]{_NAME})*+"  # "@ss" is obfuscation.
    r"|(?<![\w/])/?u/[\w-]{3,}+"
    r"|(?<!\w:?):[a-zA-Z][\w+-]{1,60}+:(?!\w)(?::[a-zA-Z][\w+-]{1,60}+:)*+",  # Emote shortcodes.
    regex.VERSION1,
)
_REFERENCE_PREFILTER = re.compile(r"[@/:.](?:(?<=[@/])|(?<=:)[a-zA-Z]|(?<=[wW]{3}\.))")
# Twitch emotes have no delimiter, so only the names of global emotes can be recognized.
_TWITCH_EMOTE = re.compile(
    r"\b(?:BabyRage|BibleThump|BloodTrail|BrokeBack|CoolStoryBob|DansGame|DarkMode|FailFish"
    r"|FeelsBadMan|FeelsGoodMan|FrankerZ|HeyGuys|HotPokket|KappaPride|MrDestructoid|NotLikeThis"
    r"|PepeHands|PogChamp|PunchTrees|ResidentSleeper|RuleFive|SeemsGood|StinkyCheese|SwiftRage"
    r"|TheIlluminati|TooSpicy|VoHiYo|WutFace)\b"
)
_TERMINAL_CODE = re.compile(
    r"\x1b\[[\d;:?]*+[a-zA-Z]"  # ANSI
    r"|\x03(?:\d\d?(?:,\d\d?)?)?|\x04[\da-fA-F]{6}"  # IRC
)
_MINECRAFT_CODE = re.compile(r"[&\xa7](?:#[\da-fA-F]{6}|[\da-fk-orxA-FK-OR])")
_MINECRAFT_TOKEN = re.compile(r"(?<![\w&\xa7#])[\w#]*+[&\xa7][\w&\xa7#]++")


def _find_tag_edits(pattern: regex.Pattern[str], text: str) -> Iterator[Edit]:
    for tag in pattern.finditer(text):
        # Mastodon divides a link or a handle among several span elements.
        inline_replacement = _JOINER if tag["inline"] == "span" else _SEPARATOR
        replacement = inline_replacement if tag["inline"] else " "
        yield Edit.from_match(tag, replacement, " ".join(tag.captures("value")))


def find_html_edits(text: str) -> Iterator[Edit]:
    """Remove the HTML tags and comments in `text`."""
    return _find_tag_edits(_HTML_TAG, text)


def find_bbcode_edits(text: str) -> Iterator[Edit]:
    """Remove the BBCode tags in `text`."""
    return _find_tag_edits(_BBCODE_TAG, text)


def _find_link_edits(pattern: regex.Pattern[str], text: str) -> Iterator[Edit]:
    for link in pattern.finditer(text):
        target = link["target"] or ""
        if link["label"] is None or "emote|" in target or "giphy|" in target:
            yield Edit.from_match(link, " ", f"{link['label'] or ''} {target}".strip())
        else:
            replacement = " " if " " in link["label"] else _SEPARATOR
            yield Edit(link.start(), link.start("label"), replacement, target)
            yield Edit(link.end("label"), link.end(), replacement)


def find_markdown_link_edits(text: str) -> Iterator[Edit]:
    """Replace each Markdown link in `text` with its label."""
    return _find_link_edits(_MARKDOWN_LINK, text)


def find_chat_reference_edits(text: str) -> Iterator[Edit]:
    """Remove Slack and Discord references from `text`, except for the labels of links."""
    return _find_link_edits(_CHAT_REFERENCE, text)


def find_entity_edits(text: str) -> Iterator[Edit]:
    """Decode the HTML entities in `text`, including those that were escaped repeatedly."""
    for entity in _ENTITY.finditer(text):
        if entity[1].startswith("#") or entity[1] in html5:
            yield Edit.from_match(entity, html.unescape(f"&{entity[1]}"))
        elif entity.start(1) > entity.start() + 1:
            yield Edit(entity.start(), entity.start(1), "&")


def find_escape_edits(text: str) -> Iterator[Edit]:
    """Decode the backslash escape sequences in `text`."""
    for escape in _ESCAPE.finditer(text):
        if escape["ansi"]:
            yield Edit.from_match(escape, _SEPARATOR)
        elif escape["punctuation"]:
            yield Edit.from_match(escape, escape["punctuation"])
        elif digits := escape["utf16"] or escape["utf8"]:
            data = bytes.fromhex(re.sub(r"[\\ux]", "", digits))
            encoding = "utf-16-be" if escape["utf16"] else "utf-8"
            yield Edit.from_match(escape, data.decode(encoding, "replace"))
        elif not _is_path_component(escape):
            yield Edit.from_match(escape, " " if escape["whitespace"] == "t" else "\n")


def _is_path_component(escape: regex.Match[str]) -> bool:
    r"""Return whether a backslash precedes a word, as in "C:\new", and not an escape letter."""
    suffix = escape["suffix"]
    if len(suffix) < 2 or not suffix.islower() or suffix in ABUSIVE_WORDS:
        return False
    is_in_path = _WINDOWS_PATH_END.match(escape.string, escape.start())
    return bool(is_in_path) or is_english_word(escape["whitespace"] + suffix)


def find_reference_edits(text: str) -> Iterator[Edit]:
    """Remove the URLs, handles and emote shortcodes in `text`."""
    position = 0
    # The pattern is slow, so it only searches between the spaces around a candidate.
    while candidate := _REFERENCE_PREFILTER.search(text, position):
        start = max(position, text.rfind(" ", position, candidate.start()))
        next_space = text.find(" ", candidate.start())
        position = len(text) if next_space < 0 else next_space
        for reference in _REFERENCE.finditer(text, start, position):
            yield Edit.from_match(reference, " ", reference[0])


def find_twitch_emote_edits(text: str) -> Iterator[Edit]:
    """Remove the names of global Twitch emotes from `text`."""
    return (Edit.from_match(emote, " ") for emote in _TWITCH_EMOTE.finditer(text))


def find_terminal_code_edits(text: str) -> Iterator[Edit]:
    """Remove the ANSI and IRC colour codes in `text`."""
    return (Edit.from_match(code, _SEPARATOR) for code in _TERMINAL_CODE.finditer(text))


def find_minecraft_code_edits(text: str) -> Iterator[Edit]:
    """Remove Minecraft formatting codes from `text`, but not "&" as in "R&D" or "rock&roll"."""
    if not _MINECRAFT_CODE.search(text):
        return
    for token in _MINECRAFT_TOKEN.finditer(text):
        codes = list(_MINECRAFT_CODE.finditer(text, *token.span()))
        if len(codes) > 1 or (codes and _is_minecraft_code(token, codes[0])):
            yield from (Edit.from_match(code, _SEPARATOR) for code in codes)


def _is_minecraft_code(token: re.Match[str], code: re.Match[str]) -> bool:
    prefix = token.string[token.start() : code.start()]
    suffix = token.string[code.end() : token.end()]
    if not (prefix + suffix).isalpha():
        return False
    if code[0].startswith("\xa7") or (prefix + suffix).lower() in ABUSIVE_WORDS:
        return True
    if len(suffix) < 2 or is_english_word(code[0][1:] + suffix):
        return False
    return not prefix or is_english_word(prefix + suffix) or is_english_word(suffix)
