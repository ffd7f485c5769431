"""Opens delimited text and plain text."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from toxspans.errors import ToxspansError
from toxspans.readers.columns import Column, NoCommentsError, format_column_names
from toxspans.readers.headers import (
    HEAD_LINE_COUNT,
    HeaderCandidate,
    find_header,
    has_tab_header,
    is_data_row,
    select_cells,
)
from toxspans.readers.tables import (
    MAX_RECORD_CHARACTERS,
    ColumnIndices,
    InputTable,
    ReadOptions,
    Record,
    make_size_error,
    read_head,
    read_lines,
)

_MAX_HEADER_CHARACTERS = 2**20
_TSV_NAME = re.compile(r"\.tsv(\.\w+)?$", re.IGNORECASE)

type _NumberedRows = Iterator[tuple[int, list[str]]]
"""The number of each row's first line, and its cells."""


@contextmanager
def open_csv(options: ReadOptions) -> Iterator[InputTable]:
    """Open delimited text, detecting its delimiter and skipping a title above its header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    with options.open_text() as stream:
        lines = read_lines(stream)
        head = read_head(lines, HEAD_LINE_COUNT)
        candidates = [
            HeaderCandidate(
                index,
                delimiter,
                next(csv.reader([line[:_MAX_HEADER_CHARACTERS]], delimiter=delimiter)),
            )
            for index, line in enumerate(head)
            if line.strip() and not line.startswith("sep=")
            for delimiter in ",;\t|"
        ]
        header = find_header(candidates, options.key_column)
        numbered_names = _number_columns(header, candidates, options.key_column)
        start = candidates[0].line_index if numbered_names else header.line_index
        delimiter, width = header.delimiter, len(header.cells)
        if width == 1 and _TSV_NAME.search(options.file.name):
            delimiter = "\t"
        lines = itertools.chain(head[start:], lines)
        if delimiter == "\t":
            rows = _read_tsv_rows(lines, start + 1, width)
        else:
            # After "id, text", the space that follows a delimiter is not part of a value.
            is_padded = width > 1 and all(cell.startswith(" ") for cell in header.cells[1:])
            rows = _read_csv_rows(lines, start + 1, delimiter, skip_spaces=is_padded)
        names = numbered_names or next(rows)[1]
        width = len(names)

        def read_records(indices: ColumnIndices) -> Iterator[Record]:
            for line_number, cells in rows:
                # In a file of one column, "" is an empty comment, but a blank line is skipped.
                if not (any(map(str.strip, cells)) or len(cells) == width == 1):
                    continue
                error = None
                if len(cells) < width or any(cells[width:]):
                    if width == 1:  # The delimiter can only be part of the text.
                        cells = [delimiter.join(cells)]
                    else:
                        error = f"line {line_number} has {len(cells)} fields, not {width}"
                yield Record(select_cells(cells, indices), error)

        yield InputTable(names, width, read_records)


def _number_columns(
    header: HeaderCandidate, candidates: list[HeaderCandidate], key_column: Column
) -> list[str]:
    """Return the names "column 1" and so on if `key_column` selects one of them, or else none.

    Raises:
        NoCommentsError: The table has no header, and `key_column` has no name.
    """
    names = [f"column {number}" for number in range(1, len(header.cells) + 1)]
    if key_column.name:
        is_numbered = key_column.find_matches(names) and not key_column.find_matches(header.cells)
        return names if is_numbered else []
    if is_data_row(header, candidates, key_column):
        raise NoCommentsError(
            f"there is no header, as line {header.line_index + 1} is data: add one, or set "
            f"--{key_column.role}-column to one of {format_column_names(names)}"
        )
    return []


def _read_csv_rows(
    lines: Iterator[str], first_line_number: int, delimiter: str, *, skip_spaces: bool
) -> _NumberedRows:
    line_number = first_line_number
    row_size = 0

    def limit_lines() -> Iterator[str]:
        nonlocal row_size
        for line in lines:
            row_size += len(line)
            if row_size > MAX_RECORD_CHARACTERS:
                raise make_size_error(f"the quoted record from line {line_number}")
            yield line

    reader = csv.reader(
        limit_lines(), delimiter=delimiter, skipinitialspace=skip_spaces, strict=True
    )
    try:
        for cells in reader:
            yield line_number, cells
            line_number = first_line_number + reader.line_num
            row_size = 0
    except csv.Error as error:
        raise ToxspansError(f"the quoting is broken from line {line_number}: {error}") from None


def _read_tsv_rows(lines: Iterator[str], line_number: int, width: int) -> _NumberedRows:
    """Split lines at tabs. Some writers quote fields and others do not, so each row is tested."""
    pending_lines = deque[str]()
    row_lines: list[str] = []

    def read_line() -> str:
        return pending_lines.popleft() if pending_lines else next(lines, "")

    def read_row_lines() -> Iterator[str]:
        size = 0
        while line := read_line():
            size = size + len(line) if row_lines else len(line)
            row_lines.append(line)
            if size > MAX_RECORD_CHARACTERS:
                return  # The reader fails inside the quotes, so the row is split at its tabs.
            yield line

    reader = csv.reader(read_row_lines(), delimiter="\t", strict=True)
    while True:
        row_lines.clear()
        try:
            cells = next(reader, None)
        except csv.Error:
            cells = None
        if not row_lines:
            return
        is_irregular = cells is not None and (len(row_lines) > 1 or len(cells) != width)
        if cells is None or (is_irregular and _is_unquoted(row_lines, cells, width)):
            pending_lines.extendleft(reversed(row_lines[1:]))
            del row_lines[1:]
            cells = row_lines[0].rstrip("\r\n").split("\t")
            # The previous reader may have reached the end of its lines.
            reader = csv.reader(read_row_lines(), delimiter="\t", strict=True)
        yield line_number, cells
        line_number += len(row_lines)


def _is_unquoted(row_lines: list[str], cells: list[str], width: int) -> bool:
    """Return whether `row_lines`, which parse as the quoted `cells`, are each a complete row."""
    rows = [line.split("\t") for line in row_lines if line.strip()]
    if width == 1 or any(len(row) != width for row in rows):
        return False
    if len(cells) != width:
        return True
    # If the first column has numbers, then a line that starts with a word continues a text.
    has_digits = {any(map(str.isdigit, row[0])) for row in rows}
    return len(rows) > 1 and (len(has_digits) == 1 or row_lines[0].startswith('"'))


@contextmanager
def open_text(options: ReadOptions) -> Iterator[InputTable]:
    """Open a file with one comment on each line, or a tab-delimited table with a header."""
    with options.open_text(newline=None) as stream:
        lines = read_lines(stream)
        head = read_head(lines, HEAD_LINE_COUNT)
        if has_tab_header(head, options.key_column):
            with open_csv(options) as table:
                yield table
            return

        def read_records(indices: ColumnIndices) -> Iterator[Record]:
            for line in itertools.chain(head, lines):
                if line.strip():
                    yield Record(select_cells([line.removesuffix("\n")], indices))

        yield InputTable(["text"], 1, read_records)
