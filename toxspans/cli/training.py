"""The commands that fetch data, train models and run sweeps."""

import argparse
import contextlib
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from toxspans.cli.flags import add_flags
from toxspans.distributed.output import OutputSettings
from toxspans.distributed.settings import WorkerSettings
from toxspans.distributed.training.fetch import FetchSettings, fetch_datasets
from toxspans.distributed.training.generate import GenerationSettings, run_generation
from toxspans.distributed.training.sweep_thresholds import (
    ThresholdSweepSettings,
    run_threshold_sweep,
)
from toxspans.distributed.training.sweep_training import (
    TrainingSweepSettings,
    parse_variants,
    run_training_sweep,
)
from toxspans.distributed.training.train import check_base_model_differs, run_training
from toxspans.distributed.training.train_baseline import run_baseline_training
from toxspans.distributed.training.train_ensemble import run_ensemble_training
from toxspans.evaluation.stored import EvaluationSettings
from toxspans.extras import require_extra
from toxspans.reports.tables import format_markdown_table
from toxspans.reports.terminal import escape_control_characters
from toxspans.settings import Settings, list_options, parse_settings
from toxspans.training.distil.dataset import MIN_DEV_ROWS
from toxspans.training.distil.joint_base import parse_training_settings
from toxspans.training.ensemble.settings import StackingSettings
from toxspans.training.settings import (
    TASKS,
    BaselineSettings,
    ClassifierSettings,
    DataSettings,
    DistilDataSettings,
    GeneratorSettings,
    JointSettings,
    SpanDataSettings,
    TaggerSettings,
    TaskSettings,
    TrainingSettings,
    parse_baseline_settings,
    parse_task_settings,
)
from toxspans.training.splits import read_splits

type Options = dict[str, Any]
type Table = Sequence[Mapping[str, Any]]

_MAX_PRINTED_THRESHOLDS = 5


@dataclass(frozen=True)
class Command:
    """A subcommand that needs the training extra and writes to `--output`.

    Attributes:
        name: Its name on the command line.
        run_job: Parses its flags, runs its job, and returns the rows to print.
        groups: The settings that declare its flags, other than `OutputSettings`.
    """

    name: str
    run_job: Callable[[Options, OutputSettings], Table]
    groups: Sequence[type[Settings]]

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        """Add the command's flags to `parser`."""
        add_flags(parser, [OutputSettings, *self.groups])

    def run_command(self, options: Options) -> None:
        """Run the job with the parsed flags in `options`, and print its table."""
        require_extra("training", f"toxspans {self.name}")
        output = parse_settings(OutputSettings, options)
        if rows := self.run_job(options, output):
            print(format_markdown_table(rows))
        print(f"Results are in {escape_control_characters(str(output.get_directory()))}")


def _select_options(options: Options, *groups: type[Settings]) -> Options:
    return {name: options.get(name) for name in list_options(*groups)}


def _parse_task[S: TaskSettings](settings_type: type[S], options: Options) -> S:
    return parse_task_settings(settings_type, _select_options(options, settings_type))


def _tabulate_dev_metrics(card: Mapping[str, Any]) -> Table:
    metrics = card.get("dev", {})
    if (dev_count := metrics.get("comments", 0)) < MIN_DEV_ROWS:
        return _tabulate_dev_count(dev_count)
    return [{f"dev {name}": value for name, value in metrics.items()}]


def _tabulate_dev_count(dev_count: int) -> Table:
    message = f"too few comments for a score: a dev file needs at least {MIN_DEV_ROWS}"
    return [{"dev comments": dev_count, "dev scores": message}]


def _omit_unreliable_dev_scores(rows: Table, data: DataSettings) -> Table:
    """Return `rows`. If `data` has too few dev comments, print that and omit the dev columns."""
    with contextlib.redirect_stderr(io.StringIO()):  # The job has printed the same warnings.
        dev_count = len(read_splits(data)[1])
    if dev_count >= MIN_DEV_ROWS:
        return rows
    print(format_markdown_table(_tabulate_dev_count(dev_count)))
    return [{name: row[name] for name in row if not name.startswith("dev ")} for row in rows]


def _fetch_data(options: Options, output: OutputSettings) -> Table:
    counts = fetch_datasets(parse_settings(FetchSettings, options), output)
    return [{"file": name, "comments": count} for name, count in counts.items()]


def _train_model(task: type[TaskSettings], options: Options, output: OutputSettings) -> Table:
    workers = parse_settings(WorkerSettings, options)
    check_base_model_differs(options.get("base_model"), output)
    settings = parse_training_settings(task, _select_options(options, task))
    card = run_training(settings, output, workers)
    if "comparison" in card:
        print(format_markdown_table(card["comparison"]))
    return _tabulate_dev_metrics(card)


def _train_baseline(options: Options, output: OutputSettings) -> Table:
    return _tabulate_dev_metrics(run_baseline_training(parse_baseline_settings(options), output))


def _train_ensemble(options: Options, output: OutputSettings) -> Table:
    settings = parse_settings(StackingSettings, options)
    data = parse_settings(SpanDataSettings, options)
    rows = run_ensemble_training(settings, data, output, parse_settings(WorkerSettings, options))
    return _omit_unreliable_dev_scores(rows, data)


def _sweep_thresholds(options: Options, output: OutputSettings) -> Table:
    source = parse_settings(EvaluationSettings, options)
    sweep = parse_settings(ThresholdSweepSettings, options)
    return run_threshold_sweep(source, sweep, output)[:_MAX_PRINTED_THRESHOLDS]


def _sweep_training(options: Options, output: OutputSettings) -> Table:
    sweep = parse_settings(TrainingSweepSettings, options)
    workers = parse_settings(WorkerSettings, options)
    task_options = _select_options(options, *TASKS.values())
    settings = parse_task_settings(TASKS[sweep.task], task_options)
    rows = run_training_sweep(sweep, settings, parse_variants(sweep, task_options), output, workers)
    return _omit_unreliable_dev_scores(rows, settings.data)


def _generate_data(options: Options, output: OutputSettings) -> Table:
    generation = parse_settings(GenerationSettings, options)
    workers = parse_settings(WorkerSettings, options)
    settings = _parse_task(GeneratorSettings, options)
    rows = run_generation(generation, settings, output, workers)
    return _omit_unreliable_dev_scores(rows, settings.data)


_COMMAND_LIST = (
    Command("fetch-data", _fetch_data, [FetchSettings]),
    Command(
        "train-classifier",
        partial(_train_model, ClassifierSettings),
        [ClassifierSettings, WorkerSettings],
    ),
    Command(
        "train-tagger", partial(_train_model, TaggerSettings), [TaggerSettings, WorkerSettings]
    ),
    Command(
        "distil",
        partial(_train_model, JointSettings),
        [DistilDataSettings, TrainingSettings, WorkerSettings],
    ),
    Command("train-baseline", _train_baseline, [BaselineSettings]),
    Command(
        "train-ensemble", _train_ensemble, [SpanDataSettings, StackingSettings, WorkerSettings]
    ),
    Command("sweep-thresholds", _sweep_thresholds, [EvaluationSettings, ThresholdSweepSettings]),
    Command(
        "sweep-training",
        _sweep_training,
        [TrainingSweepSettings, TaggerSettings, ClassifierSettings, WorkerSettings],
    ),
    Command(
        "generate-data",
        _generate_data,
        [GenerationSettings, SpanDataSettings, TrainingSettings, WorkerSettings],
    ),
)
COMMANDS = {command.name: command for command in _COMMAND_LIST}
