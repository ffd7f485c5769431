"""Formats text and detections for a terminal.

`toxspans --help` imports this module, so it must not import third-party libraries at load time.
"""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toxspans.spans import Detection

# Control characters can move the cursor or set the window title. The others are line separators
# and bidirectional controls, which reorder the line.
_UNSAFE_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def _escape_as_python(character: str) -> str:
    return character.encode("unicode_escape").decode()


def escape_control_characters(text: str, escape: Callable[[str], str] = _escape_as_python) -> str:
    """Return `text` as one line, with `escape` applied to each character that a terminal obeys."""
    if text.isprintable():
        return text
    return _UNSAFE_CHARACTER.sub(lambda match: escape(match[0]), text)


def format_detection(detection: Detection, *, colour: bool) -> str:
    """Return `detection` as one line, with its spans in brackets, and in red if `colour` is set."""
    from toxspans.spans import split_at_ranges

    if detection.error:
        return f"   -  (no result: {escape_control_characters(detection.error)})"
    spans = detection.spans
    line = "   -  " if detection.toxicity is None else f"{detection.toxicity:.2f}  "
    span_template = "\x1b[1;31m[{}]\x1b[0m" if colour else "[{}]"
    ranges = ((span.start, span.end) for span in spans)
    for substring, is_span in split_at_ranges(detection.text or "", ranges):
        escaped = escape_control_characters(substring)
        line += span_template.format(escaped) if is_span else escaped
    types = dict.fromkeys(escape_control_characters(span.type) for span in spans if span.type)
    notes = [*types, *detection.flags]
    if any(span.quoted for span in spans):
        notes.append("quoted")
    return f"{line}  ({', '.join(notes)})" if notes else line
