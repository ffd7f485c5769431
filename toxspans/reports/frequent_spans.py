"""Finds a run's most frequent span texts, and example comments for each, in bounded memory."""

import heapq
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MAX_EXAMPLES_PER_SPAN = 20
_MAX_FREQUENT_SPANS = 30
_MAX_CANDIDATES = 2 * _MAX_FREQUENT_SPANS
_MAX_COUNTED_SPANS = 200_000


class FrequentSpans:
    """Counts span texts, in lower case.

    A frequent span may occur in none of the top comments by priority, so each candidate for the
    final list has examples of its own: the first comments with it since it became a candidate.
    """

    def __init__(self) -> None:
        self._counts = Counter[str]()
        # The candidates, by descending count, each with a one-row table for each example's key.
        self._examples: dict[str, dict[Hashable, pa.Table]] = {}

    def add_table(self, table: pa.Table, keys: Sequence[Hashable]) -> np.ndarray:
        """Count the spans of `table`, whose rows have `keys`. Return a mask of the new examples."""
        texts = pc.utf8_lower(pc.struct_field(pc.list_flatten(table["spans"]), "text"))
        values, counts = pc.value_counts(texts).flatten()
        table_counts = dict(zip(values.to_pylist(), counts.to_pylist(), strict=True))
        self._counts.update(table_counts)
        # No other span's count has changed, so no other span can become a candidate.
        candidates = heapq.nlargest(
            _MAX_CANDIDATES, self._examples | table_counts, self._counts.__getitem__
        )
        self._examples = {text: self._examples.get(text, {}) for text in candidates}
        if len(self._counts) > _MAX_COUNTED_SPANS:
            retained_counts = dict(self._counts.most_common(_MAX_COUNTED_SPANS // 2))
            self._counts = Counter(retained_counts | {t: self._counts[t] for t in candidates})

        mask, row_indices = np.zeros(len(table), bool), pc.list_parent_indices(table["spans"])
        for text, examples in self._examples.items():
            if text not in table_counts or len(examples) == MAX_EXAMPLES_PER_SPAN:
                continue
            for index in row_indices.filter(pc.equal(texts, text)).to_pylist():
                if len(examples) < MAX_EXAMPLES_PER_SPAN and keys[index] not in examples:
                    # Unlike a slice, `take` does not keep the whole table in memory.
                    examples[keys[index]] = table.take([index])
                    mask[index] = True
        return mask

    def list_counts(self) -> list[tuple[str, int]]:
        """Return the most frequent span texts with their counts, by descending count."""
        return [(text, self._counts[text]) for text in self._examples][:_MAX_FREQUENT_SPANS]

    def collect_examples(self, *, include_candidates: bool) -> dict[Hashable, pa.Table]:
        """Return the examples of the most frequent spans, or of all candidates, by key."""
        span_count = _MAX_CANDIDATES if include_candidates else _MAX_FREQUENT_SPANS
        groups = list(self._examples.values())[:span_count]
        return {key: row for examples in groups for key, row in examples.items()}
