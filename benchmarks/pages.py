"""Writes tables of saved metrics into the pages of docs/."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from benchmarks.common import ROOT, Metrics
from toxspans.reports.tables import format_markdown_table

type Rows = Iterator[dict[str, Any]]


def fill_tables(page: str, tables: Mapping[str, Callable[[], Iterable[dict[str, Any]]]]) -> None:
    """Replace the text between each `<!-- NAME -->` and `<!-- end -->` of docs/`page`.

    `tables` maps each NAME to a function that returns the rows. A marker without a table, a table
    without a marker, and a table whose metrics are not saved yet are skipped.
    """
    file = ROOT / "docs" / page
    text = file.read_text()
    for name, make_rows in tables.items():
        if match := re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL):
            with contextlib.suppress(FileNotFoundError):
                table = format_markdown_table(list(make_rows()))
                text = text[: match.start(1)] + table + text[match.end(1) :]
    file.write_text(text)


def format_with_interval(metrics: Metrics, name: str) -> str:
    """Format the metric `name` with its confidence interval."""
    low, high = metrics[f"{name}_interval"]
    return f"{metrics[name]:.3f} ({low:.3f} to {high:.3f})"
