"""Renders plots. Each public function returns the content of a PNG file."""

import io
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from toxspans.evaluation.ranking import RECALLS

type Line = tuple[Sequence[Any], Sequence[float]]
"""The x values and the y values."""

_LINE_STYLES = ("-", "--", "-.", ":")  # Lines must be distinguishable without colour.


@rc_context({"text.parse_math": False})  # User-supplied names may contain dollar signs.
def plot_lines(
    series: Mapping[str, Line], x_label: str, y_label: str, *, log_x: bool = False
) -> bytes:
    """Plot a named line for each of `series`, on a logarithmic x axis if `log_x` is set."""
    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    for (name, (xs, ys)), style in zip(series.items(), itertools.cycle(_LINE_STYLES)):
        axes.plot(xs, ys, linestyle=style, marker="." if len(xs) < 20 else "", label=name)
    if log_x:
        ticks = sorted({tick for xs, _ in series.values() for tick in xs})
        axes.set_xscale("log")
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.minorticks_off()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    return _render_png(figure)


def plot_precision_recall(curves: Mapping[str, Sequence[float]]) -> bytes:
    """Plot the named `curves`, each the precisions at `RECALLS`. Empty ones are skipped."""
    series = {name: (RECALLS.tolist(), curve) for name, curve in curves.items() if len(curve)}
    return plot_lines(series, "recall", "precision")


@rc_context({"text.parse_math": False})
def plot_matrix(names: Sequence[str], values: Sequence[Sequence[float]]) -> bytes:
    """Plot an annotated heat map of `values` from 0 to 1, with `names` on both axes."""
    figure = Figure(figsize=(2.5 + 0.6 * len(names),) * 2, layout="constrained")
    axes = figure.subplots()
    axes.imshow(values, cmap="Blues", vmin=0, vmax=2)  # Light enough for black text.
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    for row, column in itertools.product(range(len(names)), repeat=2):
        axes.text(column, row, f"{values[row][column]:.2f}", ha="center", va="center")
    return _render_png(figure)


def plot_histograms(series: Mapping[str, Sequence[float]], x_label: str) -> bytes:
    """Plot a histogram for each of the named `series` of values from 0 to 1, side by side."""
    figure = Figure(figsize=(3.2 * len(series), 3), layout="constrained")
    panels = figure.subplots(1, len(series), squeeze=False)[0]
    for axes, (name, values) in zip(panels, series.items(), strict=True):
        axes.hist(values, bins=10, range=(0, 1), edgecolor="white")
        axes.set(title=name, xlabel=x_label, ylabel="comments")
    return _render_png(figure)


def _render_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=90, metadata={"Software": None})
    return buffer.getvalue()
