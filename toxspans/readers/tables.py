"""The interface that every format's reader implements: an open file as named columns."""

import bz2
import io
import json
import lzma
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from compression import zstd
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from toxspans.errors import ToxspansError
from toxspans.readers.columns import Column
from toxspans.storage.location import Location

MAX_RECORD_CHARACTERS = 2**24
"""The limit on a line or a record of a streamed text format, which bounds the memory."""

DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": partial(pa.CompressedInputStream, compression="gzip"),
    ".bz2": bz2.open,
    ".xz": lzma.open,
    # Reddit's dumps have a window of 2 GB, which the default limit rejects.
    ".zst": partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31}),
}

_BLOCK_BYTES = 2**16
_DETECTED_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_REPEATED_BYTE = re.compile(rb"(.)\1+")
_NON_LATIN_WORD = re.compile(
    rb"(?<![A-Za-z\x80-\xff])(?:"
    rb"[^\x00-\x7f\xa0\xab\xbb]{3,}+"  # Cyrillic, Greek, Chinese and so on.
    rb"|(?![\xc7\xde\xe7\xfe])[\xc0-\xff]{2}"  # The same, but not French or Icelandic.
    rb"|(?:[\x81-\x9f\xe0-\xea][\x40-\xfc]){2,}+"  # Shift-JIS.
    rb")(?![A-Za-z])"
)

type ColumnIndices = Sequence[int | None]
"""Indices into `InputTable.names`, with None for a column that the file lacks."""
type FieldPath = tuple[str, ...]
"""The keys that lead from a record to one of its fields."""


class Record(NamedTuple):
    """One value for each requested column, None if absent, and an `error` if it is malformed."""

    values: list[Any]
    error: str | None = None


class InputTable(NamedTuple):
    """An open input file.

    Attributes:
        names: The top-level columns, followed by nested fields such as `snippet.text`.
        top_level_count: The number of top-level columns.
        read_records: Streams the columns at the given indices. Call it at most once.
        types: The type of each name, if the format has types.
    """

    names: list[str]
    top_level_count: int
    read_records: Callable[[ColumnIndices], Iterator[Record]]
    types: Sequence[pa.DataType] = ()


class InvalidItem(NamedTuple):
    """A line or an array item that cannot be parsed, and why."""

    error: str


class ObjectStream(NamedTuple):
    """An open file of JSON-like values.

    Attributes:
        head: The first items, from which fields are detected.
        items: All items, including `head`. An item may be an `InvalidItem`.
        is_document: Whether the only item is a whole document, and not one of its records.
    """

    head: list[Any]
    items: Iterable[Any]
    is_document: bool = False


@dataclass(frozen=True)
class ReadOptions:
    """A file, and how to read it.

    Attributes:
        file: The input file.
        key_column: The column that identifies the header, sheet or array of comments.
        encoding: The text encoding, or None to detect it.
        sheet: The name of a workbook's sheet, or None to detect it.
    """

    file: Location
    key_column: Column
    encoding: str | None = None
    sheet: str | None = None

    @contextmanager
    def open_binary(self) -> Iterator[Any]:
        """Open the file as bytes, decompressed if its suffix is in `DECOMPRESSORS`."""
        decompress = DECOMPRESSORS.get("." + self.file.name.lower().rpartition(".")[2])
        with self.file.filesystem.open_input_stream(self.file.path, None) as stream:
            if decompress is None:
                yield stream
            else:
                with decompress(stream) as decompressed:
                    yield decompressed

    @contextmanager
    def open_text(self, newline: str | None = "") -> Iterator[io.TextIOWrapper]:
        """Open the file as text, without a byte order mark. `newline` is as in `open`."""
        encoding = self.encoding or self._detect_encoding()
        if encoding.lower() in ("utf-8", "utf8"):
            encoding = "utf-8-sig"
        with (
            self.open_binary() as stream,
            io.TextIOWrapper(stream, encoding, newline=newline) as text,
        ):
            yield text

    def _detect_encoding(self) -> str:
        import chardet

        # A file may begin with megabytes of ASCII, which does not distinguish the encodings.
        with self.open_binary() as stream:
            blocks = iter(lambda: stream.read(_BLOCK_BYTES), b"")
            sample = next((block for block in blocks if not block.isascii()), b"")
            sample += next(blocks, b"")
        result = chardet.detect(
            sample, include_encodings=_DETECTED_ENCODINGS, no_match_encoding=None
        )
        if result["encoding"] == "Windows-1252" and _is_non_latin(sample):
            raise UnicodeError
        return result["encoding"] or "utf-8"


def _is_non_latin(sample: bytes) -> bool:
    """Return whether words without Latin letters have over a third of the non-ASCII bytes.

    Almost any bytes are valid Windows-1252, and chardet cannot tell code pages apart in short
    texts. Such a file is therefore refused, and its encoding is not guessed.
    """
    sample = _REPEATED_BYTE.sub(rb"\1", sample)
    non_latin_size = sum(map(len, _NON_LATIN_WORD.findall(sample)))
    return 3 * non_latin_size > len(sample.translate(None, bytes(range(128))))


def make_size_error(subject: str) -> ToxspansError:
    """Return the error for a line or record, named by `subject`, that exceeds the size limit."""
    return ToxspansError(
        f"{subject} has over {MAX_RECORD_CHARACTERS:,} characters: remove it or split it"
    )


def read_lines(stream: io.TextIOWrapper) -> Iterator[str]:
    """Yield the lines of `stream`. One over `MAX_RECORD_CHARACTERS` raises `ToxspansError`."""
    lines = iter(partial(stream.readline, MAX_RECORD_CHARACTERS + 1), "")
    for line_number, line in enumerate(lines, 1):
        if len(line) > MAX_RECORD_CHARACTERS:
            raise make_size_error(f"line {line_number}")
        yield line


def read_head(lines: Iterator[str], line_count: int) -> list[str]:
    """Consume `line_count` lines, or fewer if their total exceeds `MAX_RECORD_CHARACTERS`."""
    head = []
    size = 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) == line_count or size > MAX_RECORD_CHARACTERS:
            break
    return head


class JsonNumber(str):
    """The literal text of a JSON number, which preserves long ids and trailing zeros."""

    __slots__ = ()


def format_cell(value: Any) -> Any:
    """Convert a scalar `value` to its displayed text. None, lists and dicts are unchanged."""
    if value is None or isinstance(value, str | list | dict):
        return value
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # Spreadsheets store integers as floats.
    return str(value)


def format_json(value: Any) -> str:
    """Serialize `value` as JSON, with each `JsonNumber` as its original literal."""
    if isinstance(value, dict):
        members = (f"{format_json(key)}: {format_json(item)}" for key, item in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(format_json, value)) + "]"
    if isinstance(value, JsonNumber):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=str)
