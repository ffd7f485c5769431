"""Opens Parquet and Arrow files, whose struct members are nested fields."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from toxspans.readers.fields import format_paths, get_field, order_paths
from toxspans.readers.tables import ColumnIndices, FieldPath, InputTable, ReadOptions, Record

_BATCH_ROW_COUNT = 1024
_FILE_SIGNATURE = b"ARROW1"


def _walk_schema(fields: Any, parent: FieldPath = ()) -> Iterator[tuple[FieldPath, pa.DataType]]:
    for field in fields:
        yield (*parent, field.name), field.type
        if pa.types.is_struct(field.type):
            yield from _walk_schema(field.type, (*parent, field.name))


def _build_table(
    schema: pa.Schema, read_batches: Callable[[list[str]], Iterable[pa.RecordBatch]]
) -> InputTable:
    types_by_path = dict(_walk_schema(schema))
    paths, top_level_count = order_paths(types_by_path)

    def read_records(indices: ColumnIndices) -> Iterator[Record]:
        selected_paths = [None if i is None else paths[i] for i in indices]
        for batch in read_batches(list({path[0] for path in selected_paths if path})):
            for row in batch.to_pylist():
                yield Record([get_field(row, path) for path in selected_paths])

    types = [types_by_path[path] for path in paths]
    return InputTable(format_paths(paths), top_level_count, read_records, types)


@contextmanager
def open_parquet(options: ReadOptions) -> Iterator[InputTable]:
    """Open a Parquet file."""
    file = options.file
    with pq.ParquetFile(
        file.path, filesystem=file.filesystem, buffer_size=2**20, pre_buffer=False
    ) as parquet:
        yield _build_table(
            parquet.schema_arrow,
            lambda columns: parquet.iter_batches(_BATCH_ROW_COUNT, columns=columns),
        )


@contextmanager
def open_arrow(options: ReadOptions) -> Iterator[InputTable]:
    """Open an Arrow file, or an Arrow stream, as a saved Hugging Face data set has."""
    with options.file.filesystem.open_input_file(options.file.path) as file:
        is_stream = file.read(len(_FILE_SIGNATURE)) != _FILE_SIGNATURE
        file.seek(0)
        reader = pa.ipc.open_stream(file) if is_stream else pa.ipc.open_file(file)

        def read_batches(columns: list[str]) -> Iterator[pa.RecordBatch]:
            for batch in (
                reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
            ):
                batch.validate(full=True)  # A damaged offset would otherwise crash the process.
                for offset in range(0, len(batch), _BATCH_ROW_COUNT):
                    yield batch.select(columns).slice(offset, _BATCH_ROW_COUNT)

        yield _build_table(reader.schema, read_batches)
