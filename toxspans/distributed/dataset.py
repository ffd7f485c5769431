"""Applies a detector to a user's Ray Dataset, on the Ray that the user has started."""

from typing import Any

import pyarrow as pa

from toxspans.detector import Detector
from toxspans.distributed.detection.worker import load_detector
from toxspans.errors import ToxspansError
from toxspans.results.store import DETECTION_SCHEMA, serialize_detection

_BATCH_ROWS = 256


def detect(dataset: Any, detector: Detector, text_column: str = "text", prefix: str = "") -> Any:
    """Return `dataset` with the result columns, from `toxicity` to `error`, appended lazily.

    Args:
        dataset: A `ray.data.Dataset`.
        detector: Each worker loads a detector with the same settings.
        text_column: The column that holds the comments.
        prefix: Prepended to the name of each new column.

    Raises:
        ToxspansError: When the dataset executes, if `text_column` is missing or a new column's
            name is already in use. Ray wraps the error.
    """
    settings = detector.resolved_settings
    schema = pa.schema({prefix + field.name: field.type for field in DETECTION_SCHEMA})

    def add_columns(batch: pa.Table) -> pa.Table:
        if text_column not in batch.column_names:
            raise ToxspansError(
                f"text_column must be one of {batch.column_names}, not {text_column!r}"
            )
        if conflicts := set(schema.names) & set(batch.column_names):
            raise ToxspansError(
                f"the dataset already has a column {min(conflicts)!r}: give a prefix"
            )
        detections = load_detector(Detector, settings).stream(batch[text_column].to_pylist())
        results = pa.Table.from_pylist(list(map(serialize_detection, detections)), DETECTION_SCHEMA)
        for field, column in zip(schema, results.columns, strict=True):
            batch = batch.append_column(field, column)
        return batch

    if settings.device != "cuda":
        return dataset.map_batches(add_columns, batch_size=_BATCH_ROWS, batch_format="pyarrow")

    class GpuActor:
        """An actor keeps its GPU. A task's process may be assigned one without its model."""

        def __call__(self, batch: pa.Table) -> pa.Table:
            return add_columns(batch)

    return dataset.map_batches(GpuActor, num_gpus=1, batch_size=_BATCH_ROWS, batch_format="pyarrow")
