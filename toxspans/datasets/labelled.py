"""Reads and writes comments that are labelled with toxic spans or with a toxicity score."""

import itertools
import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from toxspans.datasets.annotations import ANNOTATION_COLUMNS, parse_annotation_ranges
from toxspans.datasets.offsets import RaterSpan, parse_rater_spans, parse_spans
from toxspans.errors import ToxspansError
from toxspans.readers.columns import Column, make_text_column
from toxspans.readers.registry import read_column_names, read_records
from toxspans.storage.location import Location
from toxspans.text.normalization import replace_surrogates

_MAX_REPORTED_ERRORS = 10
_SAMPLE_ROW_COUNT = 100
_SPANS_COLUMN = Column("spans", ("spans", "index_spans"))
_RATERS_COLUMN = Column("raters", ("raters",))
_TARGETS_BY_WORD = {
    **dict.fromkeys(("true", "yes", "toxic"), 1.0),
    **dict.fromkeys(("false", "no", "non-toxic", "not toxic", "clean"), 0.0),
}
_AMBIGUOUS_COMMA = re.compile(r"\+?[1-9]\d{0,2},\d{3}")

type WarningHandler = Callable[[str], None]


class SpanRow(NamedTuple):
    """A comment with the offsets of its toxic characters."""

    text: str
    offsets: frozenset[int]


class ScoreRow(NamedTuple):
    """A comment with a `target`: 0, 1, or the fraction of raters who labelled it toxic."""

    text: str
    target: float
    weight: float = 1.0


class RaterRow(NamedTuple):
    """A comment with one list of spans for each rater."""

    text: str
    raters: list[list[RaterSpan]]


def read_span_rows(
    file: Location,
    text_column: str | None = None,
    spans_column: str | None = None,
    encoding: str | None = None,
    warn: WarningHandler | None = None,
) -> list[SpanRow]:
    """Read comments with spans: offsets, ranges, or a Label Studio or doccano export.

    Args:
        file: A file of any input format.
        text_column: The name of the column of comments, or None to detect it.
        spans_column: The name of the column of spans, or None to detect it.
        encoding: The file's encoding, or None to detect it.
        warn: If it is set, invalid rows are skipped, and it receives a message that lists them.

    Raises:
        ToxspansError: The file is unreadable, has no valid row, or has an invalid row and `warn`
            is None.
    """
    text = make_text_column(text_column)
    names = read_column_names(file, text, encoding)
    annotation_column = _find_annotation_column(names, spans_column)

    def parse_row(comment: str, spans: Any) -> SpanRow:
        if annotation_column:
            spans = parse_annotation_ranges(annotation_column, spans, comment)
        return SpanRow(comment, parse_spans(spans, comment))

    columns = text, Column("spans", _SPANS_COLUMN.default_names, annotation_column or spans_column)
    return _read_rows(file, columns, encoding, warn, parse_row)


def read_rater_rows(
    file: Location,
    text_column: str | None = None,
    spans_column: str | None = None,
    encoding: str | None = None,
    warn: WarningHandler | None = None,
) -> list[RaterRow]:
    """Read comments with a `raters` column, which has one list of spans for each rater.

    Any other file of spans is read as one rater's. Arguments and errors are as in `read_span_rows`.
    """
    text = make_text_column(text_column)
    if spans_column or not _RATERS_COLUMN.find_matches(read_column_names(file, text, encoding)):
        return [
            RaterRow(row.text, [[RaterSpan(offset, offset + 1) for offset in sorted(row.offsets)]])
            for row in read_span_rows(file, text_column, spans_column, encoding, warn)
        ]

    def parse_row(comment: str, raters: Any) -> RaterRow:
        return RaterRow(comment, parse_rater_spans(raters, comment))

    return _read_rows(file, (text, _RATERS_COLUMN), encoding, warn, parse_row)


def read_score_rows(
    file: Location,
    text_column: str | None = None,
    label_column: str | None = None,
    weight_column: str | None = None,
    encoding: str | None = None,
    warn: WarningHandler | None = None,
) -> list[ScoreRow]:
    """Read comments that each have one label.

    `label_column` is detected if it is None. Without a `weight_column`, every weight is 1. The
    other arguments and the errors are as in `read_span_rows`.
    """

    def parse_row(comment: str, label: Any, weight: Any) -> ScoreRow:
        row_weight = 1.0 if weight_column is None else parse_weight(weight)
        return ScoreRow(comment, parse_target(label), row_weight)

    columns = (
        make_text_column(text_column),
        make_label_column(label_column),
        Column("weight", (), weight_column, required=False),
    )
    return _read_rows(file, columns, encoding, warn, parse_row)


def write_span_rows(file: Location, rows: Iterable[SpanRow], **extra_fields: str) -> None:
    """Write `rows` to `file` as JSON Lines, with `extra_fields` in every record."""
    records = ({"text": row.text, "spans": sorted(row.offsets), **extra_fields} for row in rows)
    lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    file.write("".join(lines).encode())


def has_spans(file: Location, text_column: str | None = None) -> bool:
    """Return whether `file` labels spans, rather than only whole comments."""
    text = make_text_column(text_column)
    names = read_column_names(file, text)
    annotation_column = _find_annotation_column(names)
    if annotation_column != "label":
        return bool(annotation_column or _SPANS_COLUMN.find_matches(names))
    # "label" names both doccano's spans and a comment's score, so only the values can decide.
    records = read_records(file, [text, Column("label", (), annotation_column)])
    sample = itertools.islice(records, _SAMPLE_ROW_COUNT)
    return any(isinstance(label, list) for (_, label), _ in sample)


def make_label_column(name: str | None) -> Column:
    """Describe the column of labels, which is detected if `name` is None."""
    return Column("label", ("target", "toxicity", "toxic", "label"), name)


def parse_target(value: Any) -> float:
    """Parse a label: a number from 0 to 1, or a word such as "true", "no" or "toxic".

    Raises:
        ToxspansError: `value` is neither.
    """
    target = _TARGETS_BY_WORD.get(str(value).strip().casefold())
    return _parse_number(value, 1, "a label from 0 to 1") if target is None else target


def parse_weight(value: Any) -> float:
    """Parse a finite, non-negative weight, with a decimal point or a decimal comma.

    Raises:
        ToxspansError: `value` is not such a number, or its comma could also be a thousands
            separator, as in "1,000". "0,125" and "10,8333" are not ambiguous.
    """
    text = str(value).strip()
    if _AMBIGUOUS_COMMA.fullmatch(text):
        raise ToxspansError(
            f"the comma in the weight {text!r} is ambiguous: "
            f"write {text.replace(',', '')} or {text.replace(',', '.')}"
        )
    return _parse_number(value, math.inf, "a weight of 0 or more")


def canonicalize_text(text: str) -> str:
    """Return a key that is equal for texts that differ only in letter case or whitespace."""
    return " ".join(text.casefold().split())


def _parse_number(value: Any, maximum: float, description: str) -> float:
    try:
        number = float(str(value).replace(",", "."))  # Many locales use a decimal comma.
    except ValueError:
        number = math.nan
    if not (0 <= number <= maximum and math.isfinite(number)):
        raise ToxspansError(f"expected {description}, not {str(value or '')[:20]!r}")
    return number


def _find_annotation_column(names: Sequence[str], spans_column: str | None = None) -> str | None:
    """Return the column of spans if it is in an annotation tool's format."""
    if spans_column is None and _SPANS_COLUMN.find_matches(names):
        return None
    candidates = (name for name in ANNOTATION_COLUMNS if spans_column in (None, name))
    return next((name for name in candidates if name in names), None)


def _read_rows[Row](
    file: Location,
    columns: Sequence[Column],
    encoding: str | None,
    warn: WarningHandler | None,
    parse_row: Callable[..., Row],
) -> list[Row]:
    rows, errors = [], []
    for index, ((text, *labels), record_error) in enumerate(read_records(file, columns, encoding)):
        try:
            if record_error or not isinstance(text, str):
                raise ToxspansError(record_error or "the text is missing")
            rows.append(parse_row(replace_surrogates(text), *labels))
        except ToxspansError as error:
            errors.append(f"row {index}: {error}")
    if errors:
        message = f"{file}, counting rows from 0, {'; '.join(errors[:_MAX_REPORTED_ERRORS])}"
        if len(errors) > _MAX_REPORTED_ERRORS:
            message += f"; and {len(errors) - _MAX_REPORTED_ERRORS:,} more"
        if warn is None:
            raise ToxspansError(message)
        warn(f"Left out of {message}")
    if not rows:
        raise ToxspansError(f"{file} holds no comments")
    return rows
