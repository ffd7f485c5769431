"""Runs the trials of sweeps and searches on Ray Tune. A finished trial is never repeated."""

import hashlib
import json
import logging
import math
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.logger import TBXLoggerCallback

from toxspans.errors import ToxspansError, summarize_error
from toxspans.progress import create_progress_bar
from toxspans.storage.documents import DamagedFileError, read_json
from toxspans.storage.location import Location

type TrialConfig = dict[str, Any]
"""The flat options that distinguish a trial."""
type TrialRecord = dict[str, Any]
"""A trial's stored result, with its config under "settings" and any metrics under "figures"."""
type ReportMetrics = Callable[[Mapping[str, float]], None]
"""Adds a point to the trial's TensorBoard log, at the step under `STEP_KEY` or else the next."""
type TrialFunction = Callable[[TrialConfig, ReportMetrics], TrialRecord]

STEP_KEY = "tensorboard_step"
_RECORD_SCHEMA = {"settings": dict, "figures?": dict, "rows?": list[dict]}  # type: ignore[type-arg]
_SEARCH_METRIC = "dev/f1"
_RANDOM_TRIAL_COUNT = 4
"""The trials that a search samples at random before it fits a Gaussian process."""
_MAX_FAILURES = 3
_MAX_NAME_LENGTH = 150


@dataclass(frozen=True)
class TrialRunner:
    """Runs trials on the connected Ray. Its methods raise ToxspansError if a trial fails.

    Attributes:
        run_trial: Runs one trial. It is put in the object store once, with the data that it binds.
        directory: Receives records and logs. The driver writes them, so workers need no access.
        resources: The Ray resources of one trial.
        max_concurrency: The maximum number of running trials, or None for as many as fit.
    """

    run_trial: TrialFunction
    directory: Location
    resources: Mapping[str, float]
    max_concurrency: int | None

    def run_grid(
        self,
        configs: Sequence[TrialConfig],
        is_complete: Callable[[TrialRecord], bool] = lambda record: "figures" in record,
    ) -> list[TrialRecord]:
        """Run the unfinished trials of `configs`, and return the records of all, in order.

        A trial is repeated if its stored record is damaged, or `is_complete` rejects it.
        """
        files = [_get_record_file(self.directory, config) for config in configs]
        pending = [
            config
            for config, record in zip(configs, map(_read_record, files), strict=True)
            if record is None or not is_complete(record)
        ]
        if pending:
            self._run_tuner(len(pending), {"settings": tune.grid_search(pending)})
        return [read_json(file, _RECORD_SCHEMA) for file in files]

    def run_search(
        self, ranges: Mapping[str, tuple[Any, Any]], first_config: TrialConfig, trial_count: int
    ) -> TrialConfig:
        """Return the config with the highest dev F1, by Bayesian search with a Gaussian process.

        Args:
            ranges: The bounds of each option. The scale is logarithmic if both are positive.
            first_config: The first trial.
            trial_count: The number of trials, including those of earlier runs.
        """
        records = self._read_records()
        if (pending_count := trial_count - len(records)) > 0:
            searcher = _create_searcher(ranges, first_config, records)
            self._run_tuner(pending_count, None, search_alg=searcher, num_samples=pending_count)
        best = max(self._read_records(), key=lambda record: record["figures"][_SEARCH_METRIC])
        return dict(best["settings"])

    def _read_records(self) -> list[TrialRecord]:
        directory = self.directory / "trials"
        schema = _RECORD_SCHEMA | {"figures": {_SEARCH_METRIC: float}}
        records = (_read_record(directory / name, schema) for name in directory.list_files())
        return [record for record in records if record]

    def _run_tuner(
        self, trial_count: int, param_space: dict[str, Any] | None, **tune_options: Any
    ) -> None:
        os.environ.update(TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1", RAY_AIR_NEW_OUTPUT="0")
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        trainable = tune.with_parameters(_run_trainable, run_trial=self.run_trial)
        with (
            tempfile.TemporaryDirectory() as storage_path,
            create_progress_bar("trials", trial_count) as progress_bar,
        ):
            recorder = _TrialRecorder(self.directory, progress_bar)
            result_grid = tune.Tuner(
                tune.with_resources(trainable, dict(self.resources)),
                param_space=param_space,
                tune_config=tune.TuneConfig(
                    reuse_actors=True, max_concurrent_trials=self.max_concurrency, **tune_options
                ),
                run_config=tune.RunConfig(
                    storage_path=storage_path,
                    verbose=0,
                    callbacks=[recorder],
                    failure_config=tune.FailureConfig(max_failures=_MAX_FAILURES),
                ),
            ).fit()
        crashes = [
            summarize_error(
                error.cause if isinstance(error, ray.exceptions.RayTaskError) else error
            )
            for error in result_grid.errors
        ]
        if errors := recorder.errors + crashes:
            raise ToxspansError(f"{errors[0]} (the trials that finished are kept)")
        if recorder.record_count < trial_count:
            raise KeyboardInterrupt  # Tune handles SIGINT itself, and returns early.


def _read_record(file: Location, schema: Any = _RECORD_SCHEMA) -> TrialRecord | None:
    """Return the record in `file`, or None if it is missing or does not match `schema`."""
    try:
        return read_json(file, schema) if file.is_file() else None
    except DamagedFileError:
        return None


def _run_trainable(parameters: dict[str, Any], run_trial: TrialFunction) -> None:
    config = parameters["settings"]
    try:
        record = run_trial(config, lambda metrics: tune.report(dict(metrics)))
    except ToxspansError as error:  # Tune would retry it if it were raised.
        record = {"error": str(error)}
    # A searcher reads its metric from the last report.
    metrics = record.get("figures", {_SEARCH_METRIC: math.nan})
    tune.report({**metrics, "record": json.dumps(record | {"settings": config})})


def _create_searcher(
    ranges: Mapping[str, tuple[Any, Any]], first_config: TrialConfig, records: Sequence[TrialRecord]
) -> Any:
    import optuna
    from optuna.distributions import FloatDistribution, IntDistribution
    from ray.tune.search.optuna import OptunaSearch

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {}
    for name, (low, high) in ranges.items():
        distribution_type = IntDistribution if isinstance(low, int) else FloatDistribution
        space[name] = distribution_type(low, high, log=low > 0)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        # The seed depends on the finished trials, so a resumed search samples new points.
        sampler = optuna.samplers.GPSampler(seed=len(records), n_startup_trials=_RANDOM_TRIAL_COUNT)
    has_first = any(record["settings"] == first_config for record in records)
    initial_points = [] if has_first else [_prefix_keys(first_config)]
    searcher = OptunaSearch(_prefix_keys(space), _SEARCH_METRIC, "max", initial_points, sampler)
    for record in records:
        score = record["figures"][_SEARCH_METRIC]
        searcher.add_evaluated_point(_prefix_keys(record["settings"]), score)
    return searcher


def _prefix_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    """Tune expands the keys into a nested dict, so the trainable finds them under "settings"."""
    return {f"settings/{name}": value for name, value in values.items()}


def _format_trial_name(config: TrialConfig) -> str:
    """Return a readable name that is safe in a path and unique to `config`."""
    text = ",".join(f"{name}={value}" for name, value in config.items())
    name = re.sub(r"[^A-Za-z0-9=,._-]", "_", text)[:_MAX_NAME_LENGTH]
    return name if name == text else f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def _get_record_file(directory: Location, config: TrialConfig) -> Location:
    return directory / "trials" / f"{_format_trial_name(config)}.json"


class _TrialRecorder(TBXLoggerCallback):
    """Copies each finished trial's record and TensorBoard events to `directory`."""

    def __init__(self, directory: Location, progress_bar: Any) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._directory, self._progress_bar = directory, progress_bar
        self.errors: list[str] = []
        self.record_count = 0

    def log_trial_result(self, iteration: int, trial: Any, result: dict[str, Any]) -> None:
        if "record" not in result:
            step = result.get(STEP_KEY, result["training_iteration"])
            # Tune's logger takes the step from this key.
            result = {**result, "training_iteration": step}
            result.pop(STEP_KEY, None)
            super().log_trial_result(iteration, trial, result)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        super().on_trial_complete(iteration, trials, trial, **info)
        serialized_record, config = trial.last_result["record"], trial.config["settings"]
        if error := json.loads(serialized_record).get("error"):
            self.errors.append(error)
            return
        log_directory = self._directory / "tensorboard" / _format_trial_name(config)
        log_directory.delete()  # A repeated trial replaces its curves.
        for file in Path(trial.local_path).glob("events.out.tfevents.*"):
            (log_directory / file.name).write(file.read_bytes())
        _get_record_file(self._directory, config).write(serialized_record.encode())
        self.record_count += 1
        self._progress_bar.update()
