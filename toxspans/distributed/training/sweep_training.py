"""Trains a model for each combination of option values, and compares them. No model is kept."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from toxspans.distributed.output import SWEEP_FILES, OutputSettings, lock_output
from toxspans.distributed.runtime import connect_ray
from toxspans.distributed.settings import WorkerSettings
from toxspans.distributed.training.model_directory import describe_request
from toxspans.distributed.training.train import resolve_paths
from toxspans.errors import ToxspansError
from toxspans.settings import Settings, replace_options, setting
from toxspans.storage.location import Location
from toxspans.storage.resume import RunState
from toxspans.training.settings import TASKS, TaskSettings, parse_assignment, parse_task_settings
from toxspans.training.splits import Rows, read_rows, read_splits

if TYPE_CHECKING:
    from toxspans.distributed.cluster import WorkerGroup
    from toxspans.distributed.training.tune import ReportMetrics, TrialConfig, TrialRecord

_DEFAULT_TRAIN_SIZES = (200, 500, 1000, 2000, 4000)


@dataclass(frozen=True, kw_only=True)
class TrainingSweepSettings(Settings):
    """The options of `sweep-training`, other than those of its task."""

    task: str = setting("tagger", "the type of model to train", choices=("tagger", "classifier"))
    vary: str | None = setting(
        None,
        "options and their values, such as 'frozen-layers=0,7,9 seed=0,1' "
        f"(default: train-size={','.join(map(str, _DEFAULT_TRAIN_SIZES))} and the whole file)",
    )
    test: str | None = setting(None, "a labelled file to evaluate each model on, as well as --dev")


@dataclass(frozen=True)
class Variant:
    """One trial: the `config` values that distinguish it, and its complete `settings`."""

    config: TrialConfig
    settings: TaskSettings


def parse_variants(sweep: TrainingSweepSettings, options: Mapping[str, Any]) -> list[Variant]:
    """Return a variant of the training flags in `options` for each combination in `--vary`.

    Without `--vary`, the list is empty. Raises ToxspansError if a combination is invalid.
    """
    grid = {}
    for item in (sweep.vary or "").replace(", ", ",").split():
        key, _, text = item.partition("=")
        name, values = parse_assignment(key, text, "--vary takes NAME=VALUE,VALUE, where NAME")
        grid[name] = values
    configs = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    return [
        Variant(config, parse_task_settings(TASKS[sweep.task], {**options, **config}))
        for config in configs
        if config
    ]


def run_training_sweep(
    sweep: TrainingSweepSettings,
    settings: TaskSettings,
    variants: Sequence[Variant],
    output: OutputSettings,
    workers: WorkerSettings,
) -> list[dict[str, Any]]:
    """Train and evaluate `variants` of `settings`, or else a range of training set sizes.

    Returns:
        A row of metrics for each combination, averaged over seeds.

    Raises:
        ToxspansError: The data is invalid or too small, the `output` directory holds other
            results, or a trial failed.
    """
    from toxspans.reports.sweep_report import write_comparison

    options = settings.describe() | {"task": sweep.task, "test": sweep.test}
    request = describe_request("sweep-training", options)
    test = read_rows(sweep.test, settings.data) if sweep.test else []
    train, dev = read_splits(settings.data, test)
    if not variants:
        sizes = [*(size for size in _DEFAULT_TRAIN_SIZES if size < len(train)), len(train)]
        configs = [{"train_size": size} for size in sizes]
        variants = [Variant(config, replace_options(settings, config)) for config in configs]
    if (size := max(variant.settings.training.train_size or 0 for variant in variants)) > len(
        train
    ):
        raise ToxspansError(f"--train-size {size} exceeds the {len(train):,} training comments")
    with lock_output(output) as (directory, _):
        run_state = RunState(directory, request, SWEEP_FILES, output.overwrite)
        with connect_ray(None):
            run_state.begin_run()
            trials = [(variant, train) for variant in variants]
            records = train_variants(trials, dev, test, directory, workers)
        return write_comparison(directory, [variant.config for variant in variants], records)


def train_variants(
    trials: Sequence[tuple[Variant, Rows]],
    dev: Rows,
    test: Rows,
    directory: Location,
    workers: WorkerSettings,
) -> list[TrialRecord]:
    """Run `trials`, each a variant and its training rows, and return their records in order.

    Each trial has one worker, `workers.workers` run concurrently, and `directory` stores them.
    """
    from toxspans.distributed.cluster import wait_for_workers
    from toxspans.distributed.training.tune import TrialRunner

    single = replace(workers, workers=1, cores_per_worker=workers.cores_per_worker or 1)
    worker = wait_for_workers(single, None, None)
    trials = [
        (replace(variant, settings=resolve_paths(variant.settings)), train)
        for variant, train in trials
    ]
    run_trial = partial(_run_trial, trials, dev, test, worker)
    runner = TrialRunner(run_trial, directory, worker.bundle, workers.workers)
    return runner.run_grid([variant.config for variant, _ in trials])


def _run_trial(
    trials: Sequence[tuple[Variant, Rows]],
    dev: Rows,
    test: Rows,
    worker: WorkerGroup,
    config: TrialConfig,
    report_metrics: ReportMetrics,
) -> TrialRecord:
    from toxspans.training.trial import train_and_score

    variant, train = next(trial for trial in trials if trial[0].config == config)
    return train_and_score(
        variant.settings, (train, dev, test), worker.device, worker.cpu_count, report_metrics
    )
