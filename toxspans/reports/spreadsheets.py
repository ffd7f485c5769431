"""The CSV and XLSX exports. A spreadsheet must never interpret a comment as a formula."""

import csv
import itertools
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from toxspans.errors import ToxspansError
from toxspans.readers.tables import format_cell, format_json
from toxspans.results.store import Results, Row
from toxspans.spans import split_at_ranges

_MAX_ROWS = 2**20 - 1
_MAX_CELL_CODE_UNITS = 2**15 - 1
_FORMULA = re.compile(r"(?!-[\d.]+\Z)(?:\s*[-=+@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")
_LEADING_COLUMNS = ("id", "priority", "text", "label", "spans", "flags", "toxicity", "error")
_COLUMN_WIDTHS = {"text": 90, "marked": 28, "flags": 14}

type _Cell = str | float


def format_value(value: Any) -> str:
    """Return a column's `value` as text, with lists and objects as JSON."""
    return str(format_json(value) if isinstance(value, list | dict) else format_cell(value))


def check_row_count(row_count: int) -> None:
    """Raise ToxspansError if `row_count` comments do not fit in an XLSX sheet."""
    if row_count > _MAX_ROWS:
        raise ToxspansError(
            f"a sheet holds {_MAX_ROWS:,} comments, not {row_count:,}: use --top or CSV"
        )


def write_csv(rows: Iterable[Row], file: Path, results: Results) -> None:
    """Write `rows` of `results` to `file` as CSV, with an apostrophe before formula-like text."""
    header, records = _tabulate_rows(rows, results)
    with file.open("w", encoding="utf-8-sig", newline="") as stream:  # Excel needs the BOM.
        writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_escape_formula, header))
        writer.writerows(map(_escape_formula, cells) for _, cells in records)


def write_xlsx(rows: Iterable[Row], file: Path, results: Results) -> None:
    """Write `rows` of `results` to `file` as XLSX, with the spans highlighted in the text.

    Raises:
        ToxspansError: A value is too long for a cell.
    """
    import xlsxwriter

    class Worksheet(xlsxwriter.worksheet.Worksheet):  # type: ignore[misc]
        """XlsxWriter escapes rich text twice, so a carriage return would show as _x000D_."""

        def _escape_control_characters(self, data: Any) -> Any:
            is_rich_text = str(data).startswith("<r>")
            return data if is_rich_text else super()._escape_control_characters(data)

    header, records = _tabulate_rows(rows, results)
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as workbook:
        sheet = workbook.add_worksheet("Comments", Worksheet)
        cell_format = workbook.add_format({"text_wrap": True, "valign": "top"})
        span_format = workbook.add_format({"bold": True, "underline": 1, "font_color": "#B3261E"})
        formats = {False: cell_format, True: span_format}

        def write_text(row_index: int, column_index: int, text: str, spans: Iterable[Row]) -> bool:
            """Return whether `text` fits. `sheet.write` is avoided: it interprets formulas."""
            if (
                len(text) > _MAX_CELL_CODE_UNITS // 2
                and len(text.encode("utf-16-le")) > 2 * _MAX_CELL_CODE_UNITS
            ):
                return False
            segments = list(split_at_ranges(text, ((span["start"], span["end"]) for span in spans)))
            if len(segments) < 2:
                is_span = bool(segments) and segments[0][1]
                if len(text) < 2 or not (is_span or text.startswith("<r>")):
                    return not sheet.write_string(row_index, column_index, text, formats[is_span])
                # Rich text needs two segments, and XlsxWriter treats a plain <r>...</r> as markup.
                segments = [(text[:1], is_span), (text[1:], is_span)]
            arguments = []
            for substring, is_span in segments:
                arguments += [formats[is_span], substring]
            return not sheet.write_rich_string(row_index, column_index, *arguments, cell_format)

        sheet.freeze_panes(1, 0)
        for column_index, name in enumerate(header):
            sheet.set_column(column_index, column_index, _COLUMN_WIDTHS.get(name, 12), cell_format)
            write_text(0, column_index, name, ())
        row_index = 0
        for row_index, (row, cells) in enumerate(records, 1):
            for column_index, (name, cell) in enumerate(zip(header, cells, strict=True)):
                spans = row.get("spans", ()) if name == "text" else ()
                if not isinstance(cell, str):
                    sheet.write_number(row_index, column_index, cell, cell_format)
                elif cell and not write_text(row_index, column_index, cell, spans):
                    raise ToxspansError(
                        f"the {name} of comment {row['id']} is over the {_MAX_CELL_CODE_UNITS:,} "
                        "characters that a cell holds: use CSV or JSON Lines"
                    )
        sheet.autofilter(0, 0, row_index, len(header) - 1)


def _tabulate_rows(
    rows: Iterable[Row], results: Results
) -> tuple[list[str], Iterator[tuple[Row, list[_Cell]]]]:
    """Return the header, and an iterator of each row with its cells."""
    iterator = iter(rows)
    if (first_row := next(iterator, None)) is None:
        return ["id", "text"], iter(())
    template = dict(first_row)
    if "labels" in template:  # If the first row has an error, its labels are empty.
        template["labels"] = [(name, None) for name in results.read_label_names()]
    header = list(_flatten_row(template))
    return header, (
        (row, [_convert_value(value) for value in map(_flatten_row(row).get, header)])
        for row in itertools.chain([first_row], iterator)
    )


def _flatten_row(row: Row) -> dict[str, Any]:
    """Return the cells in display order. A kept column whose name is in use gets a prefix."""
    cells: dict[str, Any] = {}
    for name in dict.fromkeys([*(name for name in _LEADING_COLUMNS if name in row), *row]):
        value = row[name]
        if name == "spans":
            cells["marked"] = " | ".join(
                f"{span['text']} (quoted)" if span["quoted"] else span["text"] for span in value
            )
            types = dict.fromkeys(span["type"] for span in value if span["type"])
            cells["types"] = ", ".join(types)
        elif name == "flags":
            cells[name] = ", ".join(value)
        elif name not in ("labels", "input"):
            cells[name] = value
    if "spans" in row:
        cells["spans"] = str([[span["start"], span["end"]] for span in row["spans"]])
    for name, value in (row.get("input") or {}).items():
        cells[f"input.{name}" if name.casefold() in cells else name] = value
    return cells | {f"labels.{name}": value for name, value in row.get("labels") or ()}


def _convert_value(value: Any) -> _Cell:
    """Convert `value` to text, unless it is a number that a spreadsheet represents exactly."""
    if type(value) in (int, float) and math.isfinite(value) and abs(value) < 1e15:
        return value  # type: ignore[no-any-return]
    return "" if value is None else format_value(value)


def _escape_formula(cell: _Cell) -> _Cell:
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell
