"""Aggregates a run's results for the report, in one pass and in bounded memory."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from toxspans.reports.frequent_spans import FrequentSpans
from toxspans.reports.reference import Reference
from toxspans.reports.repeats import RepeatIndex, list_keys
from toxspans.reports.top_rows import TopRows, to_float_array
from toxspans.results.store import Row

MAX_RANKED_ROWS = 2000
MAX_ROWS_PER_CATEGORY = 200
_MAX_LABELS = 20
_BIN_COUNT = 20
_MAX_ID_SIZE = 2_000_000
"""The total size of the ids in a report, in characters."""
_MAX_TRACKED_ID_SIZE = 2 * _MAX_ID_SIZE
_MAX_NEW_TRACKED_KEYS = 10_000


class Summary:
    """The totals of the result `tables`, and the comments to list, compared with any `reference`.

    Attributes:
        histogram: Comment counts by toxicity, or by priority for a method without toxicity.
        category_counts: Comment counts by flag, "error" and outcome against `reference`.
        type_counts: Comment counts by span type.
        frequent_spans: The most frequent span texts.
        comments: The top rows overall and of each label, type and category, and the examples of
            `frequent_spans`, without duplicates. Each has its occurrence count in `repeats`, and
            the ids of its first `max_ids` occurrences in `ids`.
        max_ids: The largest limit at which the ids of `comments` fit in the report.
    """

    def __init__(self, tables: Iterable[pa.Table], reference: Reference | None) -> None:
        self.histogram = np.zeros(_BIN_COUNT, np.int64)
        self.category_counts = Counter[str]()
        self.type_counts = Counter[str]()
        self.frequent_spans = FrequentSpans()
        self._outcomes = reference.OUTCOMES if reference else ()
        self._top_rows: dict[str, TopRows] = {}
        self._repeats = RepeatIndex()
        self._retained_key_count = 0
        for table in filter(len, tables):
            self._add_table(_compare_with_reference(table, reference) if reference else table)
        if reference:
            reference.check_complete()
        self.comments = self._list_comments()
        self.max_ids = self._repeats.max_ids

    def _list_comments(self) -> list[Row]:
        rows: dict[Hashable, pa.Table] = {}
        for top_rows in self._top_rows.values():
            table = top_rows.to_table()
            for index, key in enumerate(list_keys(table)):
                if key not in rows:
                    rows[key] = table.slice(index, 1)
        for key, row in self.frequent_spans.collect_examples(include_candidates=False).items():
            rows.setdefault(key, row)
        self._repeats.prune(rows, _MAX_ID_SIZE)
        return [
            rows[key].to_pylist()[0] | {"repeats": entry.count, "ids": entry.ids}
            for key, entry in self._repeats.occurrences.items()
        ]

    def _add_table(self, table: pa.Table) -> None:
        priority, toxicity = to_float_array(table["priority"]), to_float_array(table["toxicity"])
        scores = np.where(np.isnan(toxicity), priority, toxicity)
        self.histogram += np.histogram(scores[~np.isnan(scores)].clip(0, 1), _BIN_COUNT, (0, 1))[0]
        rankings = {"priority": priority}
        # Rows with an error have no labels.
        scored_labels = table["labels"].filter(table["error"].is_null())
        for name, _ in next(filter(None, scored_labels[:100].to_pylist()), [])[:_MAX_LABELS]:
            label_scores = pc.map_lookup(table["labels"], name, "first")
            rankings[f"label {name}"] = to_float_array(label_scores)
        for name, indices in _index_rows_by_value(table["spans"], "type").items():
            self.type_counts[name] += len(indices)
            rankings[f"type {name}"] = _select_scores(priority, indices)
        categories = _index_rows_by_value(table["flags"])
        categories["error"] = np.flatnonzero(table["error"].is_valid().to_numpy())
        for name in self._outcomes:
            categories[name] = np.flatnonzero(pc.equal(table["outcome"], name).to_numpy())
        for name, indices in categories.items():
            if len(indices):
                self.category_counts[name] += len(indices)
                rankings[f"category {name}"] = _select_scores(priority, indices)
        self._select_rows(table, rankings)

    def _select_rows(self, table: pa.Table, rankings: Mapping[str, np.ndarray]) -> None:
        """Add the first occurrences in `table` to the top rows of each of `rankings`."""
        keys = list_keys(table)
        is_new = self._repeats.find_new_rows(keys)
        is_selected = self.frequent_spans.add_table(table, keys)
        for name, scores in rankings.items():
            row_count = MAX_RANKED_ROWS if name == "priority" else MAX_ROWS_PER_CATEGORY
            top_rows = self._top_rows.setdefault(name, TopRows(row_count))
            is_selected |= top_rows.add_table(table, np.where(is_new, scores, np.nan))
        self._repeats.add_rows(keys, table["id"], is_selected)
        if (
            len(self._repeats.occurrences) > self._retained_key_count + _MAX_NEW_TRACKED_KEYS
            or self._repeats.id_size > 2 * _MAX_TRACKED_ID_SIZE
        ):
            retained_keys = set(self.frequent_spans.collect_examples(include_candidates=True))
            for top_rows in self._top_rows.values():
                retained_keys.update(list_keys(top_rows.to_table()))
            self._repeats.prune(retained_keys, _MAX_TRACKED_ID_SIZE)
            self._retained_key_count = len(retained_keys)


def _select_scores(scores: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `scores` with NaN outside `indices`, and 0 instead of NaN at them."""
    selected = np.full(len(scores), np.nan)
    selected[indices] = np.nan_to_num(scores[indices])
    return selected


def _index_rows_by_value(lists: pa.ChunkedArray, field: str | None = None) -> dict[str, np.ndarray]:
    """Map each value in `lists`, or in the `field` of their structs, to its row indices."""
    values, row_indices = pc.list_flatten(lists), pc.list_parent_indices(lists)
    values = pc.struct_field(values, field) if field else values
    return {
        value: np.unique(row_indices.filter(pc.equal(values, value)).to_numpy())
        for value in pc.unique(values.drop_null()).to_pylist()
    }


def _compare_with_reference(table: pa.Table, reference: Reference) -> pa.Table:
    """Append the columns `outcome` and `reference`.

    `outcome` is empty if neither side has a span. `reference` has the reference's offsets, or null
    if it lacks the comment. `getOutcome` in page.js applies the same rule at other thresholds.
    """
    outcomes, reference_offsets = [], []
    for row in table.select(["id", "text", "spans"]).to_pylist():
        expected = reference.match_row(row)
        reference_offsets.append(None if expected is None else sorted(expected))
        if expected is None:
            outcomes.append(reference.OUTCOMES[4])
            continue
        predicted = {i for span in row["spans"] for i in range(span["start"], span["end"])}
        # Whether the white space between two marked words is marked is irrelevant to a reader.
        has_missing = any(not row["text"][i].isspace() for i in expected - predicted)
        has_extra = any(not row["text"][i].isspace() for i in predicted - expected)
        outcome = reference.OUTCOMES[has_missing + 2 * has_extra]
        outcomes.append(outcome if predicted or expected else "")
    table = table.append_column("outcome", pa.array(outcomes, pa.string()))
    return table.append_column("reference", pa.array(reference_offsets, pa.list_(pa.int32())))
