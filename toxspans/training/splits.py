"""Reads the training and dev splits, and keeps them disjoint."""

import random
from collections.abc import Sequence
from typing import Any

from toxspans.datasets.labelled import (
    ScoreRow,
    SpanRow,
    canonicalize_text,
    read_score_rows,
    read_span_rows,
)
from toxspans.errors import ToxspansError
from toxspans.progress import log_warning
from toxspans.storage.location import Location
from toxspans.training.settings import DataSettings, ScoreDataSettings, SpanDataSettings

type Rows = list[Any]
"""Labelled comments of the one type that a recipe reads, such as `SpanRow` or `ScoreRow`."""

_DEV_FRACTION = 0.1
_MAX_DEV_ROWS = {SpanRow: 1000, ScoreRow: 10_000}
_DEFAULT_MAX_DEV_ROWS = 2000


def read_rows(path: str, data: DataSettings) -> Rows:
    """Read the labelled file at `path`, with the columns and label type of `data`."""
    file, warn = Location.parse(path), log_warning if data.skip_bad_rows else None
    if isinstance(data, ScoreDataSettings):
        weight_column = data.weight_column if path == data.train else None
        columns = data.text_column, data.label_column, weight_column
        return read_score_rows(file, *columns, encoding=data.encoding, warn=warn)
    assert isinstance(data, SpanDataSettings)
    return read_span_rows(
        file, data.text_column, data.spans_column, encoding=data.encoding, warn=warn
    )


def read_splits(data: DataSettings, test: Sequence[Any] = ()) -> tuple[Rows, Rows]:
    """Return the training and dev rows. They share no text with each other or with `test`.

    Raises:
        ToxspansError: `data.train` is missing or invalid, or a split lacks one of the classes.
    """
    if data.train is None:
        raise ToxspansError("--train is needed")
    train = remove_overlap(read_rows(data.train, data), test, "training", "--test")
    if data.dev is None:
        dev = split_dev_rows(train)
    else:
        dev = remove_overlap(read_rows(data.dev, data), test, "dev", "--test")
    train = remove_overlap(train, dev, "training", "--dev" if data.dev else None)
    for split, rows in (("training", train), ("dev", dev)):
        if not any(map(_is_toxic, rows)):
            raise ToxspansError(f"none of the {len(rows)} {split} comments is labelled toxic")
        if isinstance(data, ScoreDataSettings) and all(map(_is_toxic, rows)):
            raise ToxspansError(f"all of the {len(rows)} {split} comments are labelled toxic")
    return train, dev


def sample_rows(rows: Rows, size: int | None, seed: int) -> Rows:
    """Return `size` random `rows`, or all of them if `size` is None.

    Under one `seed`, a smaller sample is a prefix of a larger one.

    Raises:
        ToxspansError: `size` exceeds the row count.
    """
    if size is None:
        return rows
    if size > len(rows):
        raise ToxspansError(
            f"cannot sample {size:,} training comments: only {len(rows):,} are available"
        )
    return random.Random(seed).sample(rows, len(rows))[:size]


def split_dev_rows(rows: Rows) -> Rows:
    """Return a sample of `rows`, stratified by toxicity, that does not depend on `--seed`."""
    if not rows:
        return []
    max_rows = _MAX_DEV_ROWS.get(type(rows[0]), _DEFAULT_MAX_DEV_ROWS)
    fraction = min(_DEV_FRACTION, max_rows / len(rows))
    dev = []
    for is_toxic in (True, False):
        if stratum := [row for row in rows if _is_toxic(row) == is_toxic]:
            dev += sample_rows(stratum, max(1, round(fraction * len(stratum))), seed=0)
    return dev


def remove_overlap(rows: Rows, excluded: Sequence[Any], split: str, flag: str | None) -> Rows:
    """Return the `rows` whose text, ignoring case and spacing, is not in `excluded`.

    Args:
        rows: The rows to filter.
        excluded: The rows of another split.
        split: The name of the split of `rows`, for the warning.
        flag: The flag that supplied `excluded`, for the warning. None disables the warning.
    """
    excluded_texts = {canonicalize_text(row.text) for row in excluded}
    remaining = [row for row in rows if canonicalize_text(row.text) not in excluded_texts]
    if flag and (removed_count := len(rows) - len(remaining)):
        log_warning(f"Left out {removed_count:,} {split} comments that are also in {flag}")
    return remaining


def _is_toxic(row: Any) -> bool:
    return bool(row.target >= 0.5 if isinstance(row, ScoreRow) else row.offsets)
