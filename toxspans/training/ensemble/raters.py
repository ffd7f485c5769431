"""Selects the comments in which every rater marked a span, for `--unanimous-raters`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from toxspans.datasets.labelled import SpanRow
from toxspans.errors import ToxspansError
from toxspans.progress import log_warning
from toxspans.readers.columns import Column, make_text_column
from toxspans.readers.registry import read_records
from toxspans.storage.location import Location
from toxspans.training.settings import DataSettings


def read_unanimous_texts(file: Location, data: DataSettings) -> set[str]:
    """Return the texts of `file` in which every rater marked at least one span.

    The `raters` column has a list of spans for each rater. Public data has spans that run past
    their text, so such a span is valid, and counts if it covers a character. If a text is
    repeated, its first row counts.

    Raises:
        ToxspansError: The column is missing, or a row is invalid and `data.skip_bad_rows` is off.
    """
    columns = make_text_column(data.text_column), Column("raters", ("raters",), required=False)
    unanimity: dict[str, bool] = {}
    for index, ((text, raters), error) in enumerate(read_records(file, columns, data.encoding)):
        if not error:
            try:
                unanimity.setdefault(text, _is_unanimous(raters, len(text)))
            except KeyError, TypeError, ValueError:
                error = "expected a raters column with a list of spans for each rater"
        if error and data.skip_bad_rows:
            log_warning(f"Left out {file}, row {index}: {error}")
        elif error:
            raise ToxspansError(f"{file}, row {index}: {error}")
    return {text for text, is_unanimous in unanimity.items() if is_unanimous}


def _is_unanimous(raters: Any, text_length: int) -> bool:
    if isinstance(raters, str):  # A CSV cell.
        raters = json.loads(raters)
    has_marked = [any(_covers_text(span, text_length) for span in spans) for spans in raters]
    return bool(has_marked) and all(has_marked)


def _covers_text(span: Any, text_length: int) -> bool:
    if isinstance(span, int):  # A single character offset.
        return span < text_length
    start, end = (span["start"], span["end"]) if isinstance(span, dict) else span
    return int(start) < min(int(end), text_length)


def check_unanimous_texts(texts: set[str], splits: Mapping[str, Sequence[SpanRow]]) -> None:
    """Raise a ToxspansError unless `texts` has a comment with a span from "train" and "dev"."""
    for split in ("train", "dev"):
        if not any(row.offsets and row.text in texts for row in splits[split]):
            raise ToxspansError(
                f"--unanimous-raters selects no {split} comment that has a span: "
                "its texts must be those of --train and --dev"
            )
