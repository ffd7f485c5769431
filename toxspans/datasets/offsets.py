"""Parses the spans of a labelled comment from offsets, [start, end] pairs or objects."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from toxspans.errors import ToxspansError


class RaterSpan(NamedTuple):
    """A span that one rater marked, with its type of toxicity if the rater gave one."""

    start: int
    end: int
    type: str | None = None


def parse_offsets(value: Any) -> frozenset[int]:
    """Parse `value`, a list of character offsets or its JSON, or raise `ToxspansError`."""
    offsets = _parse_list(value)
    if offsets is None or not all(str(offset).isdecimal() for offset in offsets):
        raise ToxspansError("expected a list of character offsets, such as [4, 5, 6]")
    return frozenset(map(int, offsets))


def parse_spans(value: Any, text: str) -> frozenset[int]:
    """Return the offsets in `text` that `value` marks.

    Args:
        value: A list of offsets, of [start, end] pairs, or of objects with a start and an end; or
            the JSON of such a list.
        text: The comment.

    Raises:
        ToxspansError: `value` is malformed, or marks an offset past the end of `text`.
    """
    spans = _parse_list(value)
    if spans and all(isinstance(span, list | dict) for span in spans):
        ranges = [_parse_range(span) for span in spans]
    else:
        ranges = [range(offset, offset + 1) for offset in parse_offsets(spans)]
    _check_bounds(ranges, text)
    return frozenset().union(*ranges)


def parse_rater_spans(value: Any, text: str) -> list[list[RaterSpan]]:
    """Parse `value`, which has one list of spans in `text` for each rater.

    Raises:
        ToxspansError: `value` is malformed, or marks an offset past the end of `text`.
    """
    raters = _parse_list(value)
    if raters is None or not all(isinstance(spans, list) for spans in raters):
        raise ToxspansError("expected a list of raters, each a list of spans")
    return [[_parse_rater_span(span, text) for span in spans] for spans in raters]


def _parse_rater_span(span: Any, text: str) -> RaterSpan:
    offsets = _parse_range(span)
    _check_bounds([offsets], text)
    span_type = span.get("type") if isinstance(span, dict) else None
    return RaterSpan(offsets.start, offsets.stop, str(span_type or "").strip().casefold() or None)


def _parse_list(value: Any) -> list[Any] | None:
    try:
        parsed = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return None
    return parsed if isinstance(parsed, list) else None


def _parse_range(span: Any) -> range:
    bounds = [span.get("start"), span.get("end")] if isinstance(span, dict) else span
    if (
        not isinstance(bounds, list)
        or len(bounds) != 2
        or not all(str(bound).isdecimal() for bound in bounds)
        or int(bounds[0]) > int(bounds[1])
    ):
        raise ToxspansError(f"expected a span's start and end, not {str(span)[:30]}")
    return range(*map(int, bounds))


def _check_bounds(ranges: Iterable[range], text: str) -> None:
    max_offset = max((offsets.stop - 1 for offsets in ranges), default=-1)
    if max_offset >= len(text):
        raise ToxspansError(f"offset {max_offset} is past the end of the text")
