"""Joins text that is stored in parts, such as styled runs, mentions and emoji."""

import re
from typing import Any

from toxspans.readers.json_files import DECODER
from toxspans.readers.tables import format_cell

_TEXT_KEYS = ("text", "simpleText", "plain_text", "rendered", "insert", "content", "value")
_CHILD_KEYS = ("runs", "takeoutSegments", "children", "elements", "ops")
_BLOCK_TYPE = re.compile(r"paragraph|heading|item|break|section|quote|preformatted|block", re.I)
_TAKEOUT_CELL = re.compile(r'\[?\{\s*"(?:text|takeoutSegments)"\s*:')


def join_rich_text(value: Any) -> str | None:
    """Return the text that `value` displays, or None if it has no recognized text."""
    if isinstance(value, list):
        parts = list(map(join_rich_text, value))
        if parts and all(part is None for part in parts):
            return None
        # Without an object among them, the strings are lines and not styled runs.
        separator = "\n" if all(isinstance(item, str) for item in value) else ""
        return separator.join(filter(None, parts))
    if isinstance(value, dict):
        return _join_node(value)
    return format_cell(value)  # type: ignore[no-any-return]


def _join_node(node: dict[str, Any]) -> str | None:
    match node:
        case {"emoji": {"isCustomEmoji": True, "shortcuts": [str(emoji), *_]}}:
            return emoji
        case {"emoji": {"emojiId": str(emoji)}} if not node.get("text"):
            return emoji
        case {"type": "emoji", "name": str(name)} if not node.get("text"):
            return f":{name}:"
        case {"type": "link", "url": str(url)} if not node.get("text") and "children" not in node:
            return url
    text_key = next((key for key in _TEXT_KEYS if node.get(key) is not None), None)
    parts = [join_rich_text(node[key]) for key in (text_key, *_CHILD_KEYS) if key in node]
    # Telegram's inline blockquote has a string, whereas a block has child nodes or none.
    if not isinstance(node.get("text"), str) and _BLOCK_TYPE.search(str(node.get("type"))):
        parts.append("\n")
    return None if all(part is None for part in parts) else "".join(filter(None, parts))


def is_takeout_cell(cell: Any) -> bool:
    """Return whether `cell` starts like the text segments of a Google Takeout file."""
    return isinstance(cell, str) and _TAKEOUT_CELL.match(cell) is not None


def join_takeout_segments(cell: str) -> str:
    """Return the text of comma-separated JSON segments, or `cell` itself if it is not valid."""
    try:
        segments = DECODER.decode(f"[{cell}]")
    except ValueError, RecursionError:
        return cell
    is_segments = all(isinstance(segment, dict | list) for segment in segments)
    text = join_rich_text(segments) if is_segments else None
    return cell if text is None else text
