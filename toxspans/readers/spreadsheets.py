"""Opens Excel workbooks."""

import io
import itertools
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from toxspans.errors import ToxspansError, summarize_error
from toxspans.readers.columns import Column, NoCommentsError
from toxspans.readers.headers import HEAD_LINE_COUNT, HeaderCandidate, find_header, select_cells
from toxspans.readers.tables import ColumnIndices, InputTable, ReadOptions, Record, format_cell

_MAX_XLSX_BYTES = 2**30
"""The limit on the uncompressed size, because a whole sheet is held in memory."""


@contextmanager
def open_xlsx(options: ReadOptions) -> Iterator[InputTable]:
    """Open `options.sheet` of a workbook, or else the only sheet that has the key column."""
    from python_calamine import CalamineError, load_workbook

    with options.open_binary() as stream:
        content = io.BytesIO(stream.read(_MAX_XLSX_BYTES))
    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(content).infolist()) > _MAX_XLSX_BYTES:
            raise ToxspansError("it unpacks to more than 1 GB: save it as CSV")
        content.seek(0)
        workbook = load_workbook(content)
        sheet_names = [name for name in workbook.sheet_names if options.sheet in (None, name)]
        tables = {}
        for name in sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            if table := _read_sheet(sheet, options.key_column):
                tables[name] = table
    except (CalamineError, zipfile.BadZipFile, NotImplementedError) as error:
        raise ToxspansError(f"cannot read it as a spreadsheet: {summarize_error(error)}") from None
    matches = [
        name
        for name, table in tables.items()
        if options.key_column.find_matches(table.names, nested=False)
    ]
    if len(matches) > 1 or not sheet_names:
        choices = ", ".join(map(repr, matches or workbook.sheet_names))
        raise ToxspansError(f"save the comments' sheet alone, or set --sheet to one of {choices}")
    if not tables:
        raise NoCommentsError("the file is empty")
    yield tables[next(iter(matches or tables))]


def _read_sheet(sheet: Any, key_column: Column) -> InputTable | None:
    if not sheet.height:
        return None
    rows = (cells for cells in sheet.iter_rows() if any(str(cell).strip() for cell in cells))
    head = list(itertools.islice(rows, HEAD_LINE_COUNT))
    if not head:
        return None
    candidates = []
    for index, cells in enumerate(head):
        width = max(i for i, cell in enumerate(cells, 1) if cell != "")
        candidates.append(HeaderCandidate(index, ",", list(map(format_cell, cells[:width]))))
    start = find_header(candidates, key_column).line_index
    names = list(map(format_cell, head[start]))

    def read_records(indices: ColumnIndices) -> Iterator[Record]:
        for cells in itertools.chain(head[start + 1 :], rows):
            yield Record(select_cells(cells, indices))

    return InputTable(names, len(names), read_records)
