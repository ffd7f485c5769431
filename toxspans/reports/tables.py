"""Formats tables as Markdown, with columns aligned for reading in a terminal."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from toxspans.reports.terminal import escape_control_characters


def format_markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return `rows` as a table with a column for each key. Floats are rounded; text is escaped."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [
        list(map(_escape_markdown, names)),
        *([_format_cell(row.get(name)) for name in names] for row in rows),
    ]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(
        f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |\n" for line in lines
    )


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", escape_control_characters(text))


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) >= 0.01 or not value else f"{value:.2g}"
    return "" if value is None else _escape_markdown(str(value))
