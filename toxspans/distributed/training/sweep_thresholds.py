"""Evaluates a grid of thresholds on a job's stored word scores, without running a model."""

import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toxspans.datasets.labelled import read_span_rows
from toxspans.decoding.thresholds import Thresholds, ThresholdSettings
from toxspans.distributed.output import SWEEP_FILES, OutputSettings, lock_output
from toxspans.distributed.runtime import connect_ray
from toxspans.errors import ToxspansError
from toxspans.evaluation.metrics import evaluate_thresholds
from toxspans.evaluation.stored import EvaluationSettings, align_with_gold, validate_thresholds
from toxspans.models import card
from toxspans.models.source import find_model
from toxspans.progress import log_warning
from toxspans.reports.tables import format_markdown_table
from toxspans.results.manifest import Manifest
from toxspans.results.store import Results
from toxspans.settings import Settings, format_flag, list_options, setting
from toxspans.spans import Detection
from toxspans.storage.location import Location
from toxspans.storage.resume import RunState

if TYPE_CHECKING:
    from toxspans.distributed.training.tune import ReportMetrics, TrialConfig, TrialRecord

_TRIAL_OPTIONS = ("relative_threshold", "min_toxicity")
"""Each combination of these is one trial, and one curve over `threshold`."""
_STEPS_PER_UNIT = 1000
"""TensorBoard's x-axis has only integer steps, so it shows `threshold` in thousandths."""
_EXTENSION_FRACTIONS = (0.25, 0.5, 0.75, 1)
"""The new values of a widened grid, as fractions of the distance from its edge to the bound."""

type Grid = dict[str, list[float]]
type SweepRow = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class ThresholdSweepSettings(Settings):
    """The grid of `sweep-thresholds`, and what to do with its best point."""

    threshold: str = setting(
        "0.01,0.02,0.03,0.05,0.075,0.1,0.15,0.2,0.25,0.3,0.35,0.4,0.5,0.6,0.7,0.8",
        "comma-separated word thresholds to evaluate",
    )
    relative_threshold: str = setting(
        "0,0.3,0.4,0.5,0.6,0.7,0.8", "comma-separated relative thresholds to evaluate"
    )
    min_toxicity: str | None = setting(
        None, "comma-separated comment thresholds to evaluate (default: the run's, and not saved)"
    )
    metric: str = setting("f1", "the metric to maximize", choices=("f1", "micro_f1"))
    save: bool = setting(False, "save the best values as defaults in the run's model directory")


def run_threshold_sweep(
    source: EvaluationSettings, sweep: ThresholdSweepSettings, output: OutputSettings
) -> list[dict[str, Any]]:
    """Evaluate the grid of `sweep` on the results in `source`, and write the tables to `output`.

    If the best value of an option is the first or last of several, the grid is widened on that
    side to the option's bound.

    Returns:
        A row of thresholds and metrics for each combination, best first.

    Raises:
        ToxspansError: An input is missing, the stored scores do not support a threshold, or
            `sweep.save` is set and the run's model is not an unchanged directory, or the best
            `min_toxicity` may be below that of the run.
    """
    if source.predictions is None or source.gold is None:
        raise ToxspansError("both --predictions and --gold are needed")
    results, gold_file = Results(Location.parse(source.predictions)), Location.parse(source.gold)
    manifest = results.manifest
    grid = _parse_grid(sweep, results)
    model_directory = _find_model_directory(manifest) if sweep.save else None
    gold_rows = read_span_rows(gold_file, source.text_column, source.spans_column)
    detections = align_with_gold(results, gold_rows)
    run_trial = partial(_run_trial, detections, [row.offsets for row in gold_rows], manifest.raw)
    request = {
        "job": "sweep-thresholds",
        "predictions": results.manifest_file.compute_fingerprint(),
        "gold": gold_file.compute_fingerprint(),
        "spans_column": source.spans_column,
        **grid,
    }
    with lock_output(output) as (directory, _):
        RunState(directory, request, SWEEP_FILES, output.overwrite).begin_run()
        with connect_ray(None):
            from toxspans.distributed.cluster import run_on_worker

            # This fails if no CPU worker can be added, whereas Tune would wait indefinitely.
            run_on_worker("cpu", lambda: None)
            evaluate_grid = partial(_evaluate_grid, run_trial, directory, sweep.metric)
            rows, grid = search_grid(evaluate_grid, grid, sweep.metric, manifest.thresholds)
        (directory / "curve.png").write(_plot_curves(rows, sweep.metric))
        (directory / "table.json").write(json.dumps(rows, indent=1).encode())
        (directory / "table.md").write(format_markdown_table(rows).encode())
    if _list_open_edges(rows[0], grid):  # `min_toxicity` cannot be widened below the run's value.
        message = (
            f"the best --min-toxicity, {rows[0]['min_toxicity']}, is the lowest that the stored "
            "scores support, and a lower one may be better: run the job again with --min-toxicity 0"
        )
        if model_directory:
            raise ToxspansError(f"nothing was saved, because {message} (see {directory}/table.md)")
        log_warning(f"Warning: {message}")
    if model_directory:
        best = {name: rows[0][name] for name in grid if getattr(sweep, name) is not None}
        card.save_thresholds(model_directory, manifest.label, manifest.method, best)
    return rows


def search_grid(
    evaluate_grid: Callable[[Grid], list[SweepRow]], grid: Grid, metric: str, stored: Thresholds
) -> tuple[list[SweepRow], Grid]:
    """Evaluate `grid`, and widen it until its best row is at no edge that can be widened.

    Args:
        evaluate_grid: Returns a row of thresholds and metrics for each combination of a grid.
        grid: The sorted values of each option.
        metric: The key of the value to maximize.
        stored: The thresholds of the run. Comments below its `min_toxicity` have no word scores.

    Returns:
        The rows, best first, and the final grid. Of tied rows, those at fewer edges come first.
    """
    while True:
        rows = evaluate_grid(grid)
        rows.sort(key=lambda row: (-row[metric], len(_list_open_edges(row, grid))))
        wider_grid = dict(grid)
        for name, bound in _list_open_edges(rows[0], grid).items():
            edge = rows[0][name]
            if name == "min_toxicity":
                bound = max(bound, stored.min_toxicity)
            values = {round(edge + (bound - edge) * part, 3) for part in _EXTENSION_FRACTIONS}
            values = {value for value in values if min(edge, bound) < value < max(edge, bound)}
            wider_grid[name] = sorted({*grid[name], *values, bound})
            if wider_grid[name] != grid[name]:
                log_warning(f"{format_flag(name)} {edge} is best so far: sweeping on to {bound}")
        if wider_grid == grid:
            return rows, grid
        grid = wider_grid


def _list_open_edges(row: SweepRow, grid: Grid) -> dict[str, float]:
    """For each option of `row` that is at an edge of `grid`, return the bound beyond that edge.

    An option with one value is not swept, and an edge that is the bound itself is not open.
    """
    bounds = {}
    for name, values in grid.items():
        # A negative threshold marks words that lower the toxicity, so it is swept only on request.
        low = -1.0 if values[0] < 0 else 0.0
        if len(values) > 1 and row[name] == values[0] != low:
            bounds[name] = low
        elif len(values) > 1 and row[name] == values[-1] != 1:
            bounds[name] = 1.0
    return bounds


def _evaluate_grid(
    run_trial: Callable[..., TrialRecord], directory: Location, metric: str, grid: Grid
) -> list[SweepRow]:
    from toxspans.distributed.training.tune import TrialRunner

    def select_rows(record: TrialRecord) -> list[SweepRow]:
        """A record of a previous run may be for a wider grid, or a narrower one."""
        return [
            row
            for row in record.get("rows", ())
            if row.get("threshold") in grid["threshold"]
            and all(isinstance(row.get(name), int | float) for name in (metric, *_TRIAL_OPTIONS))
        ]

    configs = [
        dict(zip(_TRIAL_OPTIONS, values, strict=True))
        for values in itertools.product(*(grid[name] for name in _TRIAL_OPTIONS))
    ]
    runner = TrialRunner(partial(run_trial, grid["threshold"]), directory, {"CPU": 1}, None)
    records = runner.run_grid(
        configs, lambda record: len(select_rows(record)) == len(grid["threshold"])
    )
    return [row for record in records for row in select_rows(record)]


def _parse_grid(sweep: ThresholdSweepSettings, results: Results) -> Grid:
    grid = {}
    for name, option in list_options(ThresholdSettings).items():
        text = getattr(sweep, name) or str(getattr(results.manifest.thresholds, name))
        grid[name] = sorted(option.parse_values(text))
        for value in grid[name]:
            validate_thresholds(results, ThresholdSettings(**{name: value}))
    return grid


def _find_model_directory(manifest: Manifest) -> Location:
    name = manifest.model
    if "://" not in name and not Path(name).is_absolute():
        raise ToxspansError(f"--save needs a model directory, and the run's model is {name}")
    find_model(name, manifest.revision)  # Raises if the model has changed since the run.
    return Location.parse(name)


def _run_trial(
    detections: Sequence[Detection],
    gold: Sequence[frozenset[int]],
    raw: bool,
    word_thresholds: Sequence[float],
    config: TrialConfig,
    report_metrics: ReportMetrics,
) -> TrialRecord:
    from toxspans.distributed.training.tune import STEP_KEY

    rows = []
    for threshold in word_thresholds:
        thresholds = Thresholds(threshold=threshold, **config)
        row = asdict(thresholds) | evaluate_thresholds(thresholds, detections, gold, raw=raw)
        report_metrics(row | {STEP_KEY: round(threshold * _STEPS_PER_UNIT)})
        rows.append(row)
    return {"rows": rows}


def _plot_curves(rows: Sequence[dict[str, Any]], metric: str) -> bytes:
    from toxspans.reports.plots import plot_lines

    series: dict[str, tuple[list[float], list[float]]] = {}
    for row in sorted(rows, key=itemgetter(*_TRIAL_OPTIONS, "threshold")):
        label = " ".join(f"{format_flag(name)} {row[name]}" for name in _TRIAL_OPTIONS)
        thresholds, scores = series.setdefault(label, ([], []))
        thresholds.append(row["threshold"])
        scores.append(row[metric])
    return plot_lines(series, "--threshold", metric)
