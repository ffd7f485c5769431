"""Writes the table and the plots that compare the models of a training sweep."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from toxspans.reports import plots
from toxspans.reports.tables import format_markdown_table
from toxspans.storage.location import Location

_REPORTED_METRICS = ("f1", "micro_f1", "pr_auc")


def write_comparison(
    directory: Location, configs: Sequence[Mapping[str, Any]], trials: Sequence[Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """Write a sweep's table and plots. Trials that differ only in `seed` are averaged.

    Args:
        directory: The output directory.
        configs: Each trial's values of the swept options. The first option is the x axis.
        trials: Each trial's stored result, with its metrics ("figures") and "curves".

    Returns:
        The rows of the table.
    """
    option_names = [name for name in configs[0] if name != "seed"] or ["seed"]
    groups: dict[tuple[Any, ...], list[Mapping[str, Any]]] = defaultdict(list)
    for config, trial in zip(configs, trials, strict=True):
        groups[tuple(config[name] for name in option_names)].append(trial)
    splits = list(trials[0]["curves"])
    rows, curves = [], {}
    for option_values, group in groups.items():
        row = dict(zip(option_names, option_values, strict=True))
        label = ", ".join(f"{name} {value}" for name, value in row.items())
        mean_curve = np.mean([trial["curves"][splits[-1]] for trial in group], 0)
        curves[label] = mean_curve.round(4).tolist()
        for key in group[0]["figures"]:
            split, _, metric = key.partition("/")
            if metric in _REPORTED_METRICS:
                values = [trial["figures"].get(key, np.nan) for trial in group]
                row[f"{split} {metric}"] = float(np.mean(values))
                if len(group) > 1 and split == splits[-1]:
                    row[f"{split} {metric} sd"] = float(np.std(values, ddof=1))
        rows.append(row)
    (directory / "curve.png").write(_plot_learning_curve(rows, option_names, splits))
    (directory / "precision-recall.png").write(plots.plot_precision_recall(curves))
    (directory / "table.json").write(json.dumps(rows, indent=1).encode())
    (directory / "table.md").write(format_markdown_table(rows).encode())
    return rows


def _plot_learning_curve(
    rows: list[dict[str, Any]], option_names: list[str], splits: list[str]
) -> bytes:
    x_option, *other_options = option_names
    metric = "micro_f1" if "dev micro_f1" in rows[0] else "f1"
    series: dict[str, tuple[list[Any], list[float]]] = {}
    for row in rows:
        for split in splits:
            label = ", ".join([split, *(f"{name} {row[name]}" for name in other_options)])
            xs, ys = series.setdefault(label, ([], []))
            xs.append(row[x_option])
            ys.append(row[f"{split} {metric}"])
    x_values = [row[x_option] for row in rows]
    log_x = not isinstance(x_values[0], str) and 0 < 10 * min(x_values) <= max(x_values)
    return plots.plot_lines(series, x_option, metric, log_x=log_x)
