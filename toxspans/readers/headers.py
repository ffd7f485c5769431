"""Finds the header among the first rows of a table."""

import re
from typing import Any, NamedTuple

from toxspans.readers.columns import Column, NoCommentsError, make_id_column
from toxspans.readers.tables import ColumnIndices

HEAD_LINE_COUNT = 50
_VALUE = re.compile(r"-?\d[\d.:/ TZ+-]*|https?://\S+")
"""A number, a date or a URL."""


class HeaderCandidate(NamedTuple):
    """One of a file's first lines, split by one delimiter."""

    line_index: int
    delimiter: str
    cells: list[str]


def select_cells(cells: list[Any], indices: ColumnIndices) -> list[Any]:
    """Return the `cells` at `indices`, with None for each that the row lacks."""
    return [None if i is None or i >= len(cells) else cells[i] for i in indices]


def find_header(candidates: list[HeaderCandidate], key_column: Column) -> HeaderCandidate:
    """Return the first of `candidates` that names `key_column`, or else the likeliest header."""
    if not candidates:
        raise NoCommentsError("the file is empty")
    matches = [
        line
        for line in candidates
        if key_column.find_matches(line.cells, nested=False)
        and (len(line.cells) > 1 or line.delimiter == ",")
    ]
    if not matches:
        # The widest line gives the caller's error the right columns, as a title has fewer cells.
        return max(candidates[:20], key=lambda line: sum(map(bool, line.cells)))
    header, width = matches[0], len(matches[0].cells)
    preceding_rows = [
        line.cells
        for line in candidates
        if line.line_index < header.line_index and line.delimiter == header.delimiter
    ]
    if width == 1:  # A one-line title cannot be distinguished from a row of one cell.
        preceding_rows = preceding_rows[1:]
    # A data cell can also contain "comment". Then the lines above it are rows and not a title.
    if not key_column.name and any(_is_table_row(cells, width) for cells in preceding_rows):
        return next(line for line in candidates if line.delimiter == header.delimiter)
    # A title can itself be a column's name: "Comment", and directly below it "id,comment".
    if width == 1 and len(matches) > 1 and len(matches[1].cells) > 1:
        between = range(header.line_index + 1, matches[1].line_index)
        if not any(line.line_index in between for line in candidates):
            header = matches[1]
    return header


def _is_table_row(cells: list[str], width: int) -> bool:
    """Rule out a title: it is narrower, padded with empty cells, or prose with commas."""
    return (
        len(cells) == width
        and sum(map(bool, cells)) >= min(width, 2)
        and not any(cell.startswith(" ") for cell in cells)
    )


def is_data_row(header: HeaderCandidate, candidates: list[HeaderCandidate], key: Column) -> bool:
    """Return whether `header` resembles the rows below it, so that the table has no header.

    Args:
        header: The result of `find_header`.
        candidates: The first lines of the file.
        key: The text column. A cell such as "comment" may be a category and not its name.
    """
    rows = [
        line.cells
        for line in candidates
        if line.line_index > header.line_index
        and line.delimiter == header.delimiter
        and len(line.cells) == len(header.cells)
    ]
    prose_indices = {i for row in rows for i, cell in enumerate(row) if _is_prose(cell)}
    key_indices = key.find_matches(header.cells, nested=False)
    if not prose_indices or any(" " in row[i].strip() for row in rows for i in key_indices):
        return False
    return any(
        (_VALUE.fullmatch(cell) and _VALUE.fullmatch(rows[0][i]))
        or (i in prose_indices and _is_prose(cell) and not cell.endswith("?"))
        for i, cell in enumerate(header.cells)
    )


def _is_prose(cell: str) -> bool:
    return len(cell.split(maxsplit=2)) > 2 and not _VALUE.fullmatch(cell)


def has_tab_header(head: list[str], key_column: Column) -> bool:
    """Return whether the first lines of a text file are a table, and not comments with tabs."""
    rows = [line.rstrip("\n").split("\t") for line in head if line.strip()]
    for index, cells in enumerate(rows):
        if len(cells) == 1 or not key_column.find_matches(cells, nested=False):
            continue
        if key_column.name or make_id_column().find_matches(cells, nested=False):
            return True
        has_rows = any(len(row) == len(cells) for row in rows[index + 1 :])
        if len(cells) > 2:
            return has_rows
        return has_rows and index == 0 and not any(map(_is_prose, cells))
    return False
