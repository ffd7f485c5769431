"""Parses the spans in Label Studio and doccano exports."""

import json
from bisect import bisect_left
from typing import Any

from toxspans.errors import ToxspansError

ANNOTATION_COLUMNS = ("annotations", "entities", "label")
"""The span column of Label Studio JSON, of doccano with relations, and of plain doccano or Label
Studio JSON-MIN, in that order."""


class Utf16Offsets:
    """Converts offsets in `text` between code points and the UTF-16 code units of JavaScript.

    A character outside the Basic Multilingual Plane, such as an emoji, has two code units.
    """

    def __init__(self, text: str) -> None:
        characters = "" if text.isascii() else text
        self._astral_offsets = [i for i, char in enumerate(characters) if char > "\uffff"]
        self._astral_units = [offset + i for i, offset in enumerate(self._astral_offsets)]

    def to_code_units(self, offset: int) -> int:
        """Convert `offset` from code points to code units."""
        return offset + bisect_left(self._astral_offsets, offset)

    def to_code_points(self, offset: int) -> int:
        """Convert `offset` from code units to code points."""
        return offset - bisect_left(self._astral_units, offset)


def parse_annotation_ranges(column: str, value: Any, text: str) -> list[list[Any]]:
    """Return the [start, end] of each span, in code points, whatever its label.

    Args:
        column: One of `ANNOTATION_COLUMNS`.
        value: The column's value in one record, parsed or as JSON.
        text: The comment that was annotated.

    Raises:
        ToxspansError: `value` has another structure, or every annotation in it was cancelled.
    """
    try:
        spans = json.loads(value or "[]") if isinstance(value, str) else value
        if column == "annotations":
            finished = [entry for entry in spans or () if not entry.get("was_cancelled")]
            if not finished:
                raise ToxspansError("the task has no finished annotation")
            spans = [
                entry["value"] for entry in finished[-1]["result"] if entry["type"] == "labels"
            ]
        converter = Utf16Offsets(text)
        return [] if spans is None else [_parse_bounds(span, converter) for span in spans]
    except ToxspansError:
        raise
    except AttributeError, LookupError, TypeError, ValueError:
        raise ToxspansError(
            f"{column!r} holds no spans of Label Studio or doccano: set --spans-column"
        ) from None


def _parse_bounds(span: Any, converter: Utf16Offsets) -> list[Any]:
    if isinstance(span, dict) and "start" in span:
        return [span["start"], span["end"]]
    bounds = [span["start_offset"], span["end_offset"]] if isinstance(span, dict) else span[:2]
    if not isinstance(bounds, list):
        raise TypeError
    return [converter.to_code_points(int(bound)) for bound in bounds]
