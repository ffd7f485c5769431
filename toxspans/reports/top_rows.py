"""Selects the highest-scoring rows of a stream of tables, in bounded memory."""

import numpy as np
import pyarrow as pa

_SCORE_COLUMN = "sort score"


class TopRows:
    """Keeps the `count` rows with the highest scores. Ties are resolved in input order."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._tables: list[pa.Table] = []
        self._min_score = -np.inf

    def add_table(self, table: pa.Table, scores: np.ndarray) -> np.ndarray:
        """Add the rows of `table` with their `scores`. Rows whose score is NaN are skipped.

        Returns:
            A mask of the rows that may be among the final top rows.
        """
        mask = scores > self._min_score
        if mask.any() or not self._tables:  # The first table is kept for its schema.
            self._tables.append(table.filter(mask).append_column(_SCORE_COLUMN, [scores[mask]]))
        if sum(map(len, self._tables)) > 2 * self._count:
            self._merge_tables()
        return mask

    def to_table(self) -> pa.Table:
        """Return the rows by descending score."""
        self._merge_tables()
        return self._tables[0].drop_columns(_SCORE_COLUMN)

    def _merge_tables(self) -> None:
        table = pa.concat_tables(self._tables)
        table = table.take(np.argsort(-table[_SCORE_COLUMN].to_numpy(), stable=True)[: self._count])
        self._tables = [table]
        if len(table) == self._count:
            self._min_score = table[_SCORE_COLUMN][-1].as_py()


def to_float_array(column: pa.ChunkedArray) -> np.ndarray:
    """Convert `column` to floats, with NaN for null."""
    return np.asarray(column.to_numpy(), float)
