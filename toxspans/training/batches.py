"""Encoded examples, grouped into batches with almost no padding.

Batches are fixed before training, and each is split among the workers. A step therefore sees the
same examples with any number of workers, and a run can resume with another number.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from toxspans.errors import ToxspansError

_SCHEMA = pa.schema(
    {
        "ids": pa.large_list(pa.int32()),
        "targets": pa.large_list(pa.float32()),
        "weight": pa.float32(),
        "features": pa.large_list(pa.float32()),
    }
)
_ROWS_PER_CHUNK = 10_000


class Example(NamedTuple):
    """One encoded sequence.

    Attributes:
        ids: The token ids.
        targets: One for the text, or one for each token. NaN is excluded from the loss.
        weight: The example's weight in the loss.
        features: Further inputs, the same number for each token, concatenated.
    """

    ids: Sequence[int]
    targets: Sequence[float] | np.ndarray
    weight: float = 1.0
    features: Sequence[float] = ()


class Batch(NamedTuple):
    """Padded examples on the training device. `weights` is per target, and 0 for padding."""

    ids: torch.Tensor
    mask: torch.Tensor
    targets: torch.Tensor
    weights: torch.Tensor
    features: torch.Tensor


@dataclass(frozen=True)
class DatasetTotals:
    """The batch count, token count and loss weight of the data set, which no one worker sees."""

    batches: int
    tokens: int
    weight: float


def build_example_table(examples: Iterable[Example]) -> pa.Table:
    """Store `examples` in Arrow, which takes a tenth of the memory of Python lists."""
    chunks = [
        pa.RecordBatch.from_arrays(list(zip(*chunk, strict=True)), schema=_SCHEMA)
        for chunk in itertools.batched(examples, _ROWS_PER_CHUNK, strict=False)
    ]
    return pa.Table.from_batches(chunks, _SCHEMA)


def assign_batches(
    examples: pa.Table, batch_tokens: int, seed: int, min_row_tokens: int = 1
) -> tuple[pa.Table, DatasetTotals]:
    """Sort `examples` by length, and add each row's `batch` number and original `index`.

    Args:
        examples: A table from `build_example_table`.
        batch_tokens: The maximum size of a batch, with padding.
        seed: The seed that orders examples of equal length.
        min_row_tokens: A shorter example counts as this long, which limits a batch's rows.

    Raises:
        ToxspansError: There are no examples.
    """
    if not len(examples):
        raise ToxspansError("the comments hold no text that the model can read")
    lengths = np.concatenate([chunk.value_lengths() for chunk in examples["ids"].chunks])
    order = np.lexsort((np.random.default_rng(seed).random(len(lengths)), lengths))
    batch_numbers, batch_number, row_count = [], 0, 0
    for length in lengths[order].clip(min_row_tokens).tolist():
        if row_count and (row_count + 1) * length > batch_tokens:
            batch_number, row_count = batch_number + 1, 0
        batch_numbers.append(batch_number)
        row_count += 1
    weight = sum(map(_sum_target_weights, examples.to_batches()))
    table = examples.take(order).append_column("batch", [batch_numbers])
    totals = DatasetTotals(batch_number + 1, int(lengths.sum()), weight)
    return table.append_column("index", [order]), totals


def _sum_target_weights(chunk: pa.RecordBatch) -> float:
    is_labelled = ~np.isnan(chunk["targets"].flatten().to_numpy())
    return float(chunk["weight"].to_numpy()[chunk["targets"].value_parent_indices()] @ is_labelled)


def shard_table(table: pa.Table, rank: int, worker_count: int) -> pa.Table:
    """Return the rows of `table` for worker `rank` of `worker_count`, assigned round-robin."""
    return table.take(np.arange(rank, len(table), worker_count))


def _pad_lists(lists: pa.LargeListArray, fill_value: float, dtype: type) -> torch.Tensor:
    lengths = lists.value_lengths().to_numpy()
    padded = np.full((len(lengths), lengths.max()), fill_value, dtype)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = lists.flatten().to_numpy()
    return torch.from_numpy(padded)


class Shard:
    """One worker's rows of every batch, padded with `padding_id` and moved to `device`."""

    def __init__(self, table: pa.Table, padding_id: int, device: torch.device) -> None:
        self._table = table.sort_by([("batch", "ascending"), ("index", "ascending")])
        self._batch_numbers = self._table["batch"].to_numpy()
        self._padding_id, self._device = padding_id, device

    def __getitem__(self, batch_number: int) -> Batch:
        if len(rows := self._get_rows(batch_number)):
            return self._collate(rows)
        # A worker with no row in the batch must still take the step, so it gets one of weight 0.
        batch = self._collate(self._table[:1])
        return batch._replace(weights=batch.weights * 0)

    def __iter__(self) -> Iterator[tuple[pa.Table, Batch]]:
        for batch_number in np.unique(self._batch_numbers):
            rows = self._get_rows(batch_number)
            yield rows, self._collate(rows)

    def _get_rows(self, batch_number: int) -> pa.Table:
        start, end = np.searchsorted(self._batch_numbers, (batch_number, batch_number + 1))
        return self._table[start:end]

    def _collate(self, rows: pa.Table) -> Batch:
        ids = _pad_lists(rows["ids"].combine_chunks(), -1, np.int64).to(self._device)
        targets = _pad_lists(rows["targets"].combine_chunks(), np.nan, np.float32).to(self._device)
        features = _pad_lists(rows["features"].combine_chunks(), 0, np.float32).to(self._device)
        row_weights = torch.tensor(rows["weight"].to_numpy()[:, None], device=self._device)
        mask = ids >= 0
        return Batch(
            ids=ids.where(mask, self._padding_id),
            mask=mask.long(),
            targets=targets.nan_to_num(),
            weights=row_weights * ~targets.isnan(),
            features=features.view(*ids.shape, features.shape[1] // ids.shape[1]),
        )
