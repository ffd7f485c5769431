"""Counts the occurrences of the comments that a report lists, and keeps a bounded set of ids."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

MAX_ID_LENGTH = 300
_ID_LIMITS = (10_000, 5000, 2000, 1000, 500, 200, 100, 50, 20, 10, 5, 2, 1)
_ID_OVERHEAD = 3  # The quotation marks and the comma in JSON.


def list_keys(table: pa.Table) -> list[Hashable]:
    """Return a key for each row of `table`, equal for rows that the report shows identically.

    Those have the same text, error and reference spans. A row without a text has a unique key.
    """
    keys: list[Hashable] = table["text"].to_pylist()
    for index in np.flatnonzero(table["error"].is_valid().to_numpy()):
        names = ("source", "row", "error") if keys[index] is None else ("text", "error")
        keys[index] = tuple(table[name][index].as_py() for name in names)
    if "reference" in table.column_names:
        references = table["reference"].to_pylist()
        return [
            (key, None if offsets is None else tuple(offsets))
            for key, offsets in zip(keys, references, strict=True)
        ]
    return keys


@dataclass(slots=True)
class Occurrences:
    """The `count` of the rows with one key, and the `ids` of the first of them."""

    count: int = 0
    ids: list[str] = field(default_factory=list)


class RepeatIndex:
    """Tracks the occurrences of selected keys.

    Attributes:
        occurrences: By key, from the table in which the key was selected onwards.
        max_ids: The maximum number of ids for each key. `prune` may lower it.
        id_size: The total size of the ids as JSON, in characters.
    """

    def __init__(self) -> None:
        self.occurrences: dict[Hashable, Occurrences] = {}
        self.max_ids = _ID_LIMITS[0]
        self.id_size = 0

    def find_new_rows(self, keys: Sequence[Hashable]) -> np.ndarray:
        """Return a mask of the first occurrence in `keys` of each key that is not tracked."""
        first_indices = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
        mask = np.zeros(len(keys), bool)
        mask[[index for key, index in first_indices.items() if key not in self.occurrences]] = True
        return mask

    def add_rows(self, keys: Sequence[Hashable], ids: pa.ChunkedArray, mask: np.ndarray) -> None:
        """Start to track the `keys` that `mask` selects, and record the rows of tracked keys."""
        for index in np.flatnonzero(mask).tolist():
            self.occurrences.setdefault(keys[index], Occurrences())
        for key, comment_id in zip(keys, ids.to_pylist(), strict=True):
            if entry := self.occurrences.get(key):
                entry.count += 1
                if len(entry.ids) < self.max_ids:
                    entry.ids.append(comment_id[:MAX_ID_LENGTH])
                    self.id_size += len(entry.ids[-1]) + _ID_OVERHEAD

    def prune(self, keys: Iterable[Hashable], max_id_size: int) -> None:
        """Keep only `keys`, and lower `max_ids` until `id_size` is at most `max_id_size`."""
        self.occurrences = {key: self.occurrences[key] for key in keys}
        for limit in _ID_LIMITS[_ID_LIMITS.index(self.max_ids) :]:
            self.max_ids, self.id_size = limit, 0
            for entry in self.occurrences.values():
                del entry.ids[limit:]
                self.id_size += sum(map(len, entry.ids)) + _ID_OVERHEAD * len(entry.ids)
            if self.id_size <= max_id_size:
                break
