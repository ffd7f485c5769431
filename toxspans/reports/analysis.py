"""Writes an error analysis as a Markdown page, plots and JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from toxspans.evaluation.analysis import Analysis
from toxspans.extras import format_extra_message, has_extra
from toxspans.progress import log_warning
from toxspans.reports.tables import format_markdown_table
from toxspans.storage.location import Location

FILES = ("analysis.md", "analysis.json", "by-length.png", "by-stop-words.png", "agreement.png")


def write_analysis(analysis: Analysis, system_names: Sequence[str], directory: Location) -> None:
    """Write `FILES` into `directory`. The plots show the systems in `system_names`."""
    tables = {
        "Scores": analysis.compute_scores(),
        "Agreement": analysis.compute_agreement(),
        "By length": analysis.compute_f1_by_length(),
        "By stop words": analysis.compute_f1_by_stop_words(),
        "Word by word": analysis.compute_word_scores(),
        "Gold words": analysis.count_gold_words(),
    }
    images = {}
    if has_extra("plots"):
        images = _draw_plots(tables, system_names)
    else:
        log_warning("Wrote tables only. " + format_extra_message("plots", "Plotting"))
    page = "# Error analysis\n"
    for title, rows in tables.items():
        page += f"\n## {title}\n\n{format_markdown_table(rows)}"
        if title in images:
            file_name = title.lower().replace(" ", "-") + ".png"
            (directory / file_name).write(images[title])
            page += f"\n![{title}]({file_name})\n"
    (directory / "analysis.json").write(json.dumps(tables, indent=1).encode())
    (directory / "analysis.md").write(page.encode())


def _draw_plots(
    tables: Mapping[str, list[dict[str, Any]]], system_names: Sequence[str]
) -> dict[str, bytes]:
    from toxspans.reports import plots

    matrix = [[row[name] for name in system_names] for row in tables["Agreement"]]
    images = {"Agreement": plots.plot_matrix(system_names, matrix)}
    for title in ("By length", "By stop words"):
        rows = tables[title]
        bin_column = next(iter(rows[0]))
        ticks = [f"{row[bin_column]}\n({row['comments']})" for row in rows]
        series = {name: (ticks, [row[name] for row in rows]) for name in system_names}
        images[title] = plots.plot_lines(series, f"{bin_column} (comments)", "official F1")
    return images
