"""Evaluates stored predictions, and applies new thresholds to a job's stored word scores."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from toxspans.datasets.labelled import SpanRow, read_span_rows
from toxspans.datasets.semeval import read_predictions
from toxspans.decoding.thresholds import Thresholds, ThresholdSettings
from toxspans.errors import ToxspansError
from toxspans.evaluation.metrics import SpanMetrics, collect_offsets, compute_span_metrics
from toxspans.evaluation.ranking import compute_character_ranking
from toxspans.results.store import (
    DETECTION_SCHEMA,
    Results,
    deserialize_detection,
    serialize_detection,
)
from toxspans.settings import Settings, format_flag, setting
from toxspans.spans import Detection
from toxspans.storage.location import Location

_NO_OVERRIDES = ThresholdSettings()


@dataclass(frozen=True, kw_only=True)
class GoldSettings(Settings):
    """The gold file and its columns."""

    gold: str | None = setting(None, "a file of some or all of the comments, with gold spans")
    text_column: str | None = setting(None, "the gold file's text column (default: detected)")
    spans_column: str | None = setting(None, "the gold file's spans column (default: detected)")

    def read_gold_rows(self) -> list[SpanRow]:
        """Read the file `gold`. Raises ToxspansError if it is not set or is invalid."""
        if self.gold is None:
            raise ToxspansError("--gold is needed")
        return read_span_rows(Location.parse(self.gold), self.text_column, self.spans_column)


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(GoldSettings):
    """The predictions to evaluate, and the gold file."""

    predictions: str | None = setting(
        None, "a job's output directory, or a SemEval predictions file"
    )

    def get_locations(self) -> tuple[Location, Location]:
        """Return `predictions` and `gold`. Raises ToxspansError if either is not set."""
        if self.predictions is None or self.gold is None:
            raise ToxspansError("both --predictions and --gold are needed")
        return Location.parse(self.predictions), Location.parse(self.gold)


def read_predicted_offsets(predictions: Location, gold: list[SpanRow]) -> list[frozenset[int]]:
    """Return the offsets of each `gold` comment in an output directory or a SemEval file.

    Raises:
        ToxspansError: `predictions` is missing or invalid, or does not match `gold`.
    """
    if not predictions.exists():
        raise ToxspansError(f"there is no file or directory {predictions}")
    if predictions.is_file():
        return read_predictions(predictions, gold)
    detections = align_with_gold(Results(predictions), gold)
    return [collect_offsets(detection.spans) for detection in detections]


def evaluate_spans(settings: EvaluationSettings, overrides: ThresholdSettings) -> SpanMetrics:
    """Score `settings.predictions` against `settings.gold`, under the threshold `overrides`.

    Raises:
        ToxspansError: The files do not match, or the predictions do not support `overrides`.
    """
    predictions, _ = settings.get_locations()
    gold = settings.read_gold_rows()
    gold_offsets = [row.offsets for row in gold]
    if predictions.is_file() or not predictions.exists():
        predicted = read_predicted_offsets(predictions, gold)
        if overrides != _NO_OVERRIDES:
            raise ToxspansError(
                f"the predictions file {predictions} has no scores: remove the threshold flags"
            )
        return compute_span_metrics(predicted, gold_offsets)

    results = Results(predictions)
    thresholds, raw = validate_thresholds(results, overrides), results.manifest.raw
    detections = align_with_gold(results, gold)
    if overrides != _NO_OVERRIDES:
        detections = [thresholds.apply(detection, raw=raw) for detection in detections]
    predicted = [collect_offsets(detection.spans) for detection in detections]
    metrics = compute_span_metrics(predicted, gold_offsets)
    if not results.manifest.answers_any_threshold:
        return metrics
    ranking = compute_character_ranking(detections, gold_offsets, thresholds, raw=raw)
    return replace(metrics, pr_auc=ranking.pr_auc if ranking else None)


def align_with_gold(results: Results, gold: list[SpanRow]) -> list[Detection]:
    """Return the detection in `results` of each `gold` comment, matched by text.

    Duplicate texts share the first detection that has no error.

    Raises:
        ToxspansError: A gold text is not in `results`.
    """
    gold_texts, matches = {row.text for row in gold}, dict[str, Detection]()
    for table in results.iter_tables():
        # Exports write a null text as an empty string.
        texts = table["text"].fill_null("").to_pylist()
        for row in table.filter(np.array([text in gold_texts for text in texts], bool)).to_pylist():
            if (text := row["text"] or "") not in matches or matches[text].error:
                matches[text] = deserialize_detection(row)
    check_gold_texts(gold, matches)
    return [matches[row.text] for row in gold]


def check_gold_texts(gold: Sequence[SpanRow], texts: Container[str]) -> None:
    """Raise ToxspansError for the first `gold` row whose text is not among a run's `texts`."""
    for index, row in enumerate(gold):
        if row.text not in texts:
            raise ToxspansError(
                f"the text of the gold file's row {index}, counting from 0, is not in the results"
            )


def validate_thresholds(results: Results, overrides: ThresholdSettings) -> Thresholds:
    """Return the thresholds of `results` with `overrides` applied.

    Raises:
        ToxspansError: The stored scores are missing or too imprecise for those thresholds.
    """
    stored = results.manifest.thresholds
    requested = stored.override(overrides)
    if requested.min_toxicity < stored.min_toxicity:
        raise ToxspansError(
            f"comments with toxicity under {stored.min_toxicity} were not explained: "
            f"run the job again with --min-toxicity {requested.min_toxicity}"
        )
    if not results.manifest.answers_any_threshold:
        for name, value in asdict(stored).items():
            if name != "min_toxicity" and getattr(requested, name) != value:
                raise ToxspansError(
                    f"the stored scores are only exact enough for {format_flag(name)} {value}: "
                    "run the job again with --all-thresholds"
                )
    return requested


def rethreshold_tables(
    results: Results, overrides: ThresholdSettings, *, include_words: bool
) -> Iterator[pa.Table]:
    """Return the tables of `results` under the threshold `overrides`.

    The `words` column is dropped unless `include_words` is set.

    Raises:
        ToxspansError: The stored scores do not support `overrides`.
    """
    thresholds, raw = validate_thresholds(results, overrides), results.manifest.raw
    tables = results.iter_tables()
    if overrides != _NO_OVERRIDES:
        tables = (rethreshold_table(table, thresholds, raw=raw) for table in tables)
    return tables if include_words else (table.drop_columns("words") for table in tables)


def rethreshold_table(table: pa.Table, thresholds: Thresholds, *, raw: bool) -> pa.Table:
    """Return the result `table` with `thresholds.apply(..., raw=raw)` applied to each row.

    For speed, only rows that have a span or may get one are decoded. Most rows are neither.
    """
    words = pc.list_flatten(table["words"]).combine_chunks()
    scores = words.field("score").to_numpy()
    row_indices = pc.list_parent_indices(table["words"]).to_numpy()
    max_scores = np.full(len(table), -np.inf)
    np.maximum.at(max_scores, row_indices, scores)
    has_span = pc.list_value_length(table["spans"]).to_numpy() > 0
    may_change = has_span | (max_scores > thresholds.threshold)

    # A word affects the spans only if it exceeds the threshold or has its comment's top score.
    is_relevant = (scores > thresholds.threshold) | (scores == max_scores[row_indices])
    list_offsets = np.searchsorted(row_indices[is_relevant], np.arange(len(table) + 1))
    pruned = table.drop_columns("words").append_column(
        "words", pa.ListArray.from_arrays(list_offsets, words.filter(is_relevant))
    )
    rows = pruned.filter(may_change).select(["text", *DETECTION_SCHEMA.names]).to_pylist()
    detections = (thresholds.apply(deserialize_detection(row), raw=raw) for row in rows)
    updates = pa.Table.from_pylist(list(map(serialize_detection, detections)), DETECTION_SCHEMA)

    # These index each original column followed by its updated values.
    indices = np.where(may_change, len(table) + np.cumsum(may_change) - 1, np.arange(len(table)))
    for name in ("spans", "flags", "priority"):
        column = table[name]
        chunks = [*column.chunks, *updates[name].cast(column.type).chunks]
        updated_column = pa.chunked_array(chunks, column.type).take(indices)
        table = table.set_column(table.schema.get_field_index(name), name, updated_column)
    return table
