"""Comment-level precision and recall of a run, from labels of whole comments or from an audit."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from toxspans.datasets.labelled import (
    make_label_column,
    parse_target,
    parse_weight,
    read_score_rows,
)
from toxspans.decoding.thresholds import ThresholdSettings
from toxspans.errors import ToxspansError
from toxspans.evaluation.stored import rethreshold_tables
from toxspans.readers.columns import Column, make_text_column
from toxspans.readers.registry import read_column_names, read_records
from toxspans.results.store import Results, Row
from toxspans.severity import TOXIC_THRESHOLD
from toxspans.storage.location import Location

AUDIT_WEIGHT = "audit_weight"
_PRIORITY_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_POSTERIOR_SAMPLE_COUNT = 20_000
_MAX_LISTED_MISSES = 20
_FALSE_POSITIVE, _FALSE_NEGATIVE, _TRUE_POSITIVE = 1, 2, 3
"""Indices into a flat confusion matrix: predicted + 2 * actual."""

type _Key = str | tuple[str, str]
"""A comment's text. In an audit, whose texts a spreadsheet may alter, its source and row."""


class _Label(NamedTuple):
    key: _Key
    target: float
    weight: float = 1.0


@dataclass(frozen=True)
class ClassificationMetrics:
    """The comment-level metrics. The field names are the keys of `toxspans evaluate --json`."""

    comments: int
    toxic: int
    unscored: int
    """The number of labelled comments that have an error. They count as not flagged."""
    flagged: dict[str, Any]
    """Precision and recall of `is_flagged`, with 95% intervals."""
    by_threshold: list[dict[str, Any]]
    """The same, if a comment is flagged when its priority is at least `threshold`."""
    missed: int
    """The number of false negatives."""
    misses: list[dict[str, Any]]
    """The false negatives with the lowest priority."""


def is_flagged(table: pa.Table) -> np.ndarray:
    """Return for each result row of `table` whether it has a span, or is toxic without one."""
    has_span = pc.list_value_length(table["spans"]).to_numpy() > 0
    return np.asarray(has_span | (table["toxicity"].fill_null(0).to_numpy() >= TOXIC_THRESHOLD))


def evaluate_comments(
    results: Results,
    overrides: ThresholdSettings,
    file: Location,
    text_column: str | None,
    label_column: str | None,
) -> ClassificationMetrics:
    """Compare the comments that a run flagged with comment-level labels.

    Args:
        results: The run.
        overrides: Thresholds that replace the run's.
        file: Labelled comments, or a labelled `toxspans export --audit` file.
        text_column: The text column of `file`, or None to detect it.
        label_column: The label column of `file`, or None to detect it.

    Raises:
        ToxspansError: A row of `file` is invalid or is not in `results`.
    """
    tables = rethreshold_tables(results, overrides, include_words=False)
    is_audit = AUDIT_WEIGHT in read_column_names(file, make_text_column(text_column))
    if is_audit:
        labels = _read_audit(file, label_column, results.manifest.counts["comments"])
    else:
        score_rows = read_score_rows(file, text_column, label_column)
        labels = [_Label(row.text, row.target) for row in score_rows]

    keys, matches = {label.key for label in labels}, dict[_Key, Row]()
    for table in tables:
        rows = table.select(["id", "source", "row", "text", "priority", "error"]).to_pylist()
        for row, flagged in zip(rows, is_flagged(table), strict=True):
            if (key := (row["source"], str(row["row"])) if is_audit else row["text"]) in keys:
                matches.setdefault(key, row | {"flagged": flagged})
    for index, label in enumerate(labels):
        if label.key not in matches:
            raise ToxspansError(f"{file}, counting rows from 0: row {index} is not in the results")

    rows = [matches[label.key] for label in labels]
    actual = np.array([label.target >= 0.5 for label in labels])
    weights = np.array([label.weight for label in labels])
    predicted = np.array([row["flagged"] for row in rows])
    priorities = np.array([row["priority"] or 0 for row in rows])
    miss_indices = sorted(np.flatnonzero(actual & ~predicted), key=lambda i: priorities[i])
    return ClassificationMetrics(
        comments=len(rows),
        toxic=int(actual.sum()),
        unscored=sum(row["error"] is not None for row in rows),
        flagged=_estimate_metrics(predicted, actual, weights),
        by_threshold=[
            {"threshold": threshold} | _estimate_metrics(priorities >= threshold, actual, weights)
            for threshold in _PRIORITY_THRESHOLDS
        ],
        missed=len(miss_indices),
        misses=[
            {name: rows[i][name] for name in ("id", "priority", "text")}
            for i in miss_indices[:_MAX_LISTED_MISSES]
        ],
    )


def _read_audit(file: Location, label_column: str | None, comment_count: int) -> list[_Label]:
    columns = [Column(name, (name,)) for name in (AUDIT_WEIGHT, "source", "row")]
    records = list(read_records(file, [*columns, make_label_column(label_column)]))
    if not records:
        raise ToxspansError(f"{file} holds no comments")
    weights = _convert_decimal_commas([str(values[0]) for values, _ in records], comment_count)
    labels = []
    for index, ((_, source, row, target), read_error) in enumerate(records):
        try:
            if read_error:
                raise ToxspansError(read_error)
            # The CSV export prefixes an apostrophe to text that resembles a formula.
            key = str(source).removeprefix("'"), row
            labels.append(_Label(key, parse_target(target), parse_weight(weights[index])))
        except ToxspansError as error:
            raise ToxspansError(f"{file}, counting rows from 0, row {index}: {error}") from None
    return labels


def _convert_decimal_commas(weights: list[str], comment_count: int) -> list[str]:
    """Replace the comma of audit weights such as `10,125` if it must be a decimal separator.

    `parse_weight` rejects such a value as ambiguous. However, an audit's weights sum to at most
    the run's `comment_count`, which can rule out a thousands separator. `1,000` stays ambiguous,
    because the export writes no trailing zeros.
    """
    numbers = (re.fullmatch(r"\d+(\.\d+)?", weight.replace(",", "")) for weight in weights)
    # A spreadsheet may have rounded each weight up to an integer.
    if sum(float(number[0]) for number in numbers if number) <= comment_count + len(weights):
        return weights
    return [re.sub(r"^(\d+),(\d\d[1-9])$", r"\1.\2", weight) for weight in weights]


def _estimate_metrics(
    predicted: np.ndarray, actual: np.ndarray, weights: np.ndarray
) -> dict[str, Any]:
    """Return weighted precision and recall, with 95% Jeffreys intervals.

    Comments of equal weight form a stratum, whose confusion matrix is sampled from its Dirichlet
    posterior. A bootstrap interval of recall would have zero width for a small sample with no
    false negative.
    """
    rng = np.random.default_rng(0)
    cells = predicted + 2 * actual
    totals, samples = np.bincount(cells, weights, 4), np.zeros((_POSTERIOR_SAMPLE_COUNT, 4))
    for weight in np.unique(weights):
        counts = np.bincount(cells[weights == weight], minlength=4)
        # A stratum with only flagged comments, or none, was most likely defined that way.
        is_possible = np.tile([counts[0::2].any(), counts[1::2].any()], 2)
        proportions = rng.dirichlet(counts[is_possible] + 0.5, _POSTERIOR_SAMPLE_COUNT)
        samples[:, is_possible] += proportions * counts.sum() * weight
    metrics: dict[str, Any] = {"flagged": int(predicted.sum())}
    for name, error_cell in (("precision", _FALSE_POSITIVE), ("recall", _FALSE_NEGATIVE)):
        value = interval = None
        if (denominator := totals[_TRUE_POSITIVE] + totals[error_cell]) > 0:
            value = totals[_TRUE_POSITIVE] / denominator
            true_positives = samples[:, _TRUE_POSITIVE]
            ratios = true_positives / np.maximum(true_positives + samples[:, error_cell], 1e-300)
            low, high = np.percentile(ratios, (2.5, 97.5)).tolist()
            interval = min(low, value), max(high, value)
        metrics |= {name: value, f"{name}_interval": interval}
    return metrics
