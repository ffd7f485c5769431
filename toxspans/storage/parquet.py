"""Parquet serialization, with a checksum of the whole file in its footer.

Parquet's own checksums cover only page data, not page headers or the footer.
"""

import zlib

import pyarrow as pa
import pyarrow.parquet as pq

from toxspans.errors import summarize_error
from toxspans.storage.documents import DamagedFileError
from toxspans.storage.location import Location

_CHECKSUM_KEY = b"toxspans_checksum"
_CHECKSUM_FORMAT = b"crc32:%08x"


def _compute_checksum(content: bytes | bytearray, offset: int, length: int) -> bytes:
    """Return the checksum of `content` without the `length` bytes at `offset`, which store it."""
    view = memoryview(content)
    return _CHECKSUM_FORMAT % zlib.crc32(view[offset + length :], zlib.crc32(view[:offset]))


def read_parquet(content: bytes, columns: list[str] | None = None) -> pa.Table:
    """Parse the Parquet file `content` on one thread. `columns` defaults to all columns.

    Raises:
        ValueError: `content` is invalid, does not match its checksum, or lacks one of `columns`.
    """
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        checksum = (file.metadata.metadata or {}).get(_CHECKSUM_KEY)
        if checksum and checksum != _compute_checksum(
            content, content.rfind(checksum), len(checksum)
        ):
            raise ValueError("its checksum does not match")
        table = file.read(columns, use_threads=False)
        if not checksum:  # An earlier version or another program wrote it.
            table.validate(full=True)
    except (OSError, pa.ArrowException) as error:  # Arrow reports corrupt pages as I/O errors.
        raise ValueError(summarize_error(error)) from None
    if missing_columns := set(columns or ()) - set(table.column_names):
        raise ValueError(f"the column {min(missing_columns)} is missing")
    metadata = dict(table.schema.metadata or {})
    metadata.pop(_CHECKSUM_KEY, None)  # It would be wrong in a file that is written from the table.
    return table.replace_schema_metadata(metadata or None)


def load_parquet(file: Location, columns: list[str] | None = None) -> pa.Table:
    """Apply `read_parquet` to `file`. Raises `DamagedFileError` if it is invalid or missing."""
    try:
        return read_parquet(file.read(), columns)
    except FileNotFoundError:
        raise DamagedFileError(file, "it is missing") from None
    except ValueError as error:
        raise DamagedFileError(file, summarize_error(error)) from None


def write_parquet(table: pa.Table, file: Location) -> None:
    """Write `table` to `file` atomically, compressed with Zstandard."""
    placeholder = _CHECKSUM_FORMAT % 0
    buffer = pa.BufferOutputStream()
    with pq.ParquetWriter(buffer, table.schema, compression="zstd") as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({_CHECKSUM_KEY: placeholder})
    content = bytearray(buffer.getvalue())
    offset, length = content.rindex(placeholder), len(placeholder)
    content[offset : offset + length] = _compute_checksum(content, offset, length)
    file.write(pa.py_buffer(content))
