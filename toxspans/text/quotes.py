"""Finds quoted replies, which are not the words of a comment's author."""

import re

_QUOTE_MARKER = re.compile(
    r"(?P<line>(?<![^\r\n])[ \t]{0,3}(?:>|&gt;)(?![!:.<_]))"  # Not a spoiler or an emoticon.
    r"|(?P<open><blockquote\b|\[quote[]= ])|(?P<close></blockquote>|\[/quote])",
    re.IGNORECASE,
)
_LINE_END = re.compile(r"[\r\n]")


def find_quoted_ranges(text: str) -> list[range]:
    """Return the ranges of lines that begin with ">" and of outermost HTML or BBCode quotes."""
    ranges, depth, start = [], 0, 0
    for marker in _QUOTE_MARKER.finditer(text):
        if marker.lastgroup == "line" and depth == 0:
            line_end = _LINE_END.search(text, marker.end())
            ranges.append(range(marker.start(), line_end.start() if line_end else len(text)))
        elif marker.lastgroup == "open":
            if depth == 0:
                start = marker.start()
            depth += 1
        elif marker.lastgroup == "close" and depth > 0:
            depth -= 1
            if depth == 0:
                ranges.append(range(start, marker.end()))
    return ranges


def blank_quotes(text: str) -> str:
    """Return `text` with spaces in place of its quoted ranges, so that offsets do not change."""
    characters = list(text)
    for quote in find_quoted_ranges(text):
        characters[quote.start : quote.stop] = " " * len(quote)
    return "".join(characters)
