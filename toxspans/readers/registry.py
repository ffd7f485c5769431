"""Selects a file's reader by its suffix, and streams columns from it."""

import lzma
from collections.abc import Callable, Iterator, Sequence
from compression import zstd
from contextlib import AbstractContextManager, contextmanager

import pyarrow as pa

from toxspans.errors import ToxspansError, summarize_error
from toxspans.readers.arrow_files import open_arrow, open_parquet
from toxspans.readers.columns import Column, NoCommentsError
from toxspans.readers.flat_files import open_csv, open_text
from toxspans.readers.json_files import build_table, open_json, open_jsonl
from toxspans.readers.spreadsheets import open_xlsx
from toxspans.readers.tables import (
    DECOMPRESSORS,
    InputTable,
    ObjectStream,
    ReadOptions,
    Record,
    format_cell,
)
from toxspans.storage.location import Location

type Opener[T] = Callable[[ReadOptions], AbstractContextManager[T]]

TABLE_OPENERS: dict[str, Opener[InputTable]] = {
    ".csv": open_csv,
    ".tsv": open_csv,
    ".parquet": open_parquet,
    ".arrow": open_arrow,
    ".xlsx": open_xlsx,
    ".txt": open_text,
}
JSON_OPENERS: dict[str, Opener[ObjectStream]] = {
    ".jsonl": open_jsonl,
    ".ndjson": open_jsonl,
    ".json": open_json,
}
FORMATS = ", ".join([*TABLE_OPENERS, *JSON_OPENERS])

_READ_ERRORS = (
    *(ValueError, OverflowError, LookupError, OSError, EOFError),
    *(lzma.LZMAError, zstd.ZstdError, pa.ArrowException),
)


def get_suffix(name: str) -> str:
    """Return the suffix of the file `name` in lower case, ignoring a compression suffix."""
    stem, dot, extension = name.lower().rpartition("/")[2].rpartition(".")
    if dot + extension not in DECOMPRESSORS:
        return dot + extension
    _, dot, extension = stem.rpartition(".")
    return dot + extension if dot else ".jsonl"  # Such as Reddit's RC_2026-03.zst.


def find_format_suffix(name: str) -> str | None:
    """Return `get_suffix(name)`, or None if `open_table` does not support it."""
    suffix = get_suffix(name)
    return suffix if suffix in TABLE_OPENERS or suffix in JSON_OPENERS else None


@contextmanager
def translate_errors(options: ReadOptions) -> Iterator[None]:
    """Raise each error from reading `options.file` as a `ToxspansError` that names the file."""
    file = options.file
    if not file.is_file():
        raise ToxspansError(f"there is no file {file}")
    try:
        yield
    except UnicodeError:
        expected = options.encoding or "UTF-8, UTF-16 or Windows-1252"
        raise ToxspansError(
            f"{file} is not {expected} text throughout: save it as UTF-8, or set --encoding"
        ) from None
    except RecursionError:
        raise ToxspansError(f"{file}: a record nests too deeply") from None
    except NoCommentsError as error:
        raise NoCommentsError(f"{file}: {error}") from None
    except _READ_ERRORS as error:
        raise ToxspansError(f"{file}: {summarize_error(error)}") from None


@contextmanager
def open_table(options: ReadOptions) -> Iterator[InputTable]:
    """Open `options.file` with the reader of its format. Nested records are not rows.

    A malformed record is returned with its `Record.error`, and does not stop the reader.

    Raises:
        ToxspansError: The file is missing, has an unknown format, or cannot be read to its end.
    """
    suffix = get_suffix(options.file.name)
    with translate_errors(options):
        if suffix in TABLE_OPENERS:
            with TABLE_OPENERS[suffix](options) as table:
                yield table
        elif suffix in JSON_OPENERS:
            with JSON_OPENERS[suffix](options) as objects:
                yield build_table(objects, options.key_column)
        else:
            raise NoCommentsError(f"it is not of a known format: {FORMATS}")


def find_columns(table: InputTable, columns: Sequence[Column]) -> list[int | None]:
    """Return the index in `table` of each of `columns`, the first of which is the text."""
    names, top_level_count = table.names, table.top_level_count
    text_index = columns[0].find_index(names, top_level_count)
    text_name = "" if text_index is None else names[text_index]
    other_indices = (column.find_index(names, top_level_count, text_name) for column in columns[1:])
    return [text_index, *other_indices]


def read_column_names(file: Location, key_column: Column, encoding: str | None = None) -> list[str]:
    """Return the top-level columns of `file`, whose header is identified by `key_column`."""
    with open_table(ReadOptions(file, key_column, encoding)) as table:
        return table.names[: table.top_level_count]


def read_records(
    file: Location, columns: Sequence[Column], encoding: str | None = None
) -> Iterator[Record]:
    """Stream `columns` from `file`, with scalar values as strings.

    The first column identifies the header. Errors are those of `open_table`.
    """
    with open_table(ReadOptions(file, columns[0], encoding)) as table:
        for values, error in table.read_records(find_columns(table, columns)):
            yield Record(list(map(format_cell, values)), error)
