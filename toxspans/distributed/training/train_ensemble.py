"""The ensemble job: search, train each component's folds, and stack them. A rerun resumes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toxspans.datasets.probabilities import FoldProbabilities
from toxspans.distributed.output import OutputSettings, lock_output
from toxspans.distributed.runtime import connect_ray
from toxspans.distributed.settings import WorkerSettings
from toxspans.distributed.training.model_directory import (
    MODEL_FILES,
    capture_files,
    describe_request,
    is_trained,
    write_model,
)
from toxspans.distributed.training.train import resolve_base_model, resolve_paths
from toxspans.errors import ToxspansError
from toxspans.methods.ensemble import get_component_directory
from toxspans.settings import flatten_settings, replace_options
from toxspans.storage.documents import read_json
from toxspans.storage.location import Location
from toxspans.storage.resume import TRAINING_STATE_DIRECTORY, RunState
from toxspans.training.ensemble.folds import FULL_DEV, Folds, assign_folds, get_probabilities_file
from toxspans.training.ensemble.raters import check_unanimous_texts, read_unanimous_texts
from toxspans.training.ensemble.settings import (
    PAPER_COMPONENTS,
    STACK,
    Member,
    StackingSettings,
    parse_members,
)
from toxspans.training.settings import SpanDataSettings, TaskSettings
from toxspans.training.splits import Rows, read_rows, read_splits, sample_rows

if TYPE_CHECKING:
    from toxspans.distributed.cluster import WorkerGroup
    from toxspans.distributed.training.tune import ReportMetrics
    from toxspans.training.tasks import RecipeFactory

type _FoldFiles = dict[tuple[str, int], Location]
"""Probability files by component name and fold."""

_REPORT_FILE = "components.json"
_SEARCH_FILES = ("search/trials/*.json", "search/tensorboard/*")
_STACK_FILES = (*MODEL_FILES, *_SEARCH_FILES, _REPORT_FILE, "predictions/*/*.txt")
_COMPONENT_FILES = (*_SEARCH_FILES, "fold-*.parquet", *(f"fold-*/{name}" for name in MODEL_FILES))


def run_ensemble_training(
    settings: StackingSettings,
    data: SpanDataSettings,
    output: OutputSettings,
    workers: WorkerSettings,
) -> list[dict[str, Any]]:
    """Train an ensemble into the `output` directory, or resume the same request.

    Returns:
        A row of metrics for each component, and one for the stack if it was trained.

    Raises:
        ToxspansError: An option or input is invalid, the directory holds other results, or
            training failed.
    """
    components = parse_members(_list_component_names(settings), settings.set, data)
    stack = components.pop(STACK)
    folds = _read_folds(settings, data)
    unanimous_texts = None
    if settings.unanimous_raters:
        unanimous_texts = read_unanimous_texts(Location.parse(settings.unanimous_raters), data)
        check_unanimous_texts(unanimous_texts, folds.splits)
    supplied_files = _find_supplied_files(settings, list(components))
    probabilities = _read_probabilities(folds, supplied_files)
    missing_folds = {
        name: indices
        for name in components
        if (indices := [fold for fold in range(folds.count) if (name, fold) not in supplied_files])
    }
    component_requests = {
        name: _describe_component(components[name], settings) for name in missing_folds
    }
    # A run with --no-stack is the first part of the same request with the stack.
    options = flatten_settings(replace(settings, stack=True)) | stack.settings.describe()
    request = describe_request("ensemble", options) | {
        "components": {name: component_requests.get(name) for name in components},
        "probabilities": [file.compute_fingerprint() for file in supplied_files.values()],
    }
    with lock_output(output) as (directory, check_lock):
        stack_state = RunState(directory, request, _STACK_FILES, output.overwrite)
        component_states = [
            RunState(
                get_component_directory(directory, name),
                component_request,
                _COMPONENT_FILES,
                output.overwrite,
            )
            for name, component_request in component_requests.items()
        ]
        if not (stack_state.is_resumed and is_trained(directory)):
            with connect_ray(None):
                from toxspans.distributed import cluster

                single = replace(workers, workers=1, cores_per_worker=workers.cores_per_worker or 1)
                models = {resolve_base_model(components[name].settings) for name in missing_folds}
                for model in models or {None}:
                    worker = cluster.wait_for_workers(single, directory, model)
                for run_state in (stack_state, *component_states):
                    run_state.begin_run()
                job = _EnsembleJob(settings, folds, directory, worker, workers.workers)
                fold_files = job.train_components(components, missing_folds)
                probabilities |= _read_probabilities(folds, fold_files)
                by_component = {
                    name: [probabilities[name, fold] for fold in range(folds.count)]
                    for name in components
                }
                files = job.train_stack(stack, by_component, unanimous_texts)
            check_lock()
            write_model(directory, files)
            (directory / TRAINING_STATE_DIRECTORY).delete()
        return list(read_json(directory / _REPORT_FILE, list[dict]))  # type: ignore[type-arg]


def _list_component_names(settings: StackingSettings) -> list[str]:
    supplied_names = []
    if settings.probabilities:
        directory = Location.parse(settings.probabilities)
        paths = (path.split("/") for path in directory.list_files() if path.endswith(".parquet"))
        if not (supplied_names := [parts[0] for parts in paths if len(parts) == 2]):
            raise ToxspansError(f"--probabilities {directory} has no NAME/fold-N.parquet files")
    requested_names = (settings.components or "").replace(",", " ").lower().split()
    return list(dict.fromkeys(requested_names or supplied_names or PAPER_COMPONENTS))


def _read_folds(settings: StackingSettings, data: SpanDataSettings) -> Folds:
    test = read_rows(settings.test, data) if settings.test else []
    train, dev = read_splits(data, test)
    full_dev = read_rows(data.dev, data) if data.dev else []
    splits = {"train": train, "dev": dev, "test": test, FULL_DEV: full_dev}
    return Folds(settings.folds, splits, assign_folds(train, settings.folds))


def _find_supplied_files(settings: StackingSettings, names: Sequence[str]) -> _FoldFiles:
    if not settings.probabilities:
        return {}
    directory = Location.parse(settings.probabilities)
    return {
        (name, fold): file
        for name in names
        for fold in range(settings.folds)
        if (file := get_probabilities_file(directory / name, fold)).is_file()
    }


def _read_probabilities(
    folds: Folds, files: _FoldFiles
) -> dict[tuple[str, int], FoldProbabilities]:
    return {
        (name, fold): folds.read_probabilities(file, fold) for (name, fold), file in files.items()
    }


def _describe_component(component: Member, settings: StackingSettings) -> dict[str, Any]:
    shared_options = {
        "test": settings.test,
        "folds": settings.folds,
        "trials": settings.trials,
        "search_size": settings.search_size,
    }
    return describe_request("component", component.settings.describe() | shared_options)


@dataclass(frozen=True)
class _EnsembleJob:
    settings: StackingSettings
    folds: Folds
    directory: Location
    worker: WorkerGroup
    max_concurrency: int | None

    def train_components(
        self, components: Mapping[str, Member], missing_folds: Mapping[str, Sequence[int]]
    ) -> _FoldFiles:
        """Train those of `missing_folds` that no earlier run finished, and return all files."""
        from toxspans.distributed.training.folds import PendingFolds, train_folds

        train = self.folds.get_train_rows(0)
        search_rows = sample_rows(train, min(self.settings.search_size, len(train)), seed=0)
        files: _FoldFiles = {}
        pending = []
        for name, indices in missing_folds.items():
            directory = get_component_directory(self.directory, name)
            files |= {(name, fold): get_probabilities_file(directory, fold) for fold in indices}
            if unfinished := [fold for fold in indices if not files[name, fold].is_file()]:
                settings = self._search_settings(
                    components[name], search_rows, self.folds.splits["dev"], directory
                )
                pending.append(PendingFolds(directory, settings, unfinished))
        if pending:
            train_folds(pending, self.folds, self.worker, self.max_concurrency)
        return files

    def train_stack(
        self,
        stack: Member,
        probabilities: Mapping[str, list[FoldProbabilities]],
        selected_texts: set[str] | None,
    ) -> dict[str, bytes]:
        """Return the report's files and, unless `--no-stack` is set, the stack's."""
        import ray

        from toxspans.distributed.cluster import run_on_worker
        from toxspans.training.ensemble.stacking import Stacking

        stacking = Stacking(self.folds, probabilities, self.settings, selected_texts)
        if not self.settings.stack:  # The report runs no model, so it needs no worker.
            return capture_files(
                lambda path: stacking.write_report(Location.parse(path), _REPORT_FILE)
            )
        settings = self._search_settings(
            stack, stacking.train_rows, stacking.dev_rows, self.directory, stacking.make_recipe
        )
        stacking_ref = ray.put(stacking)  # Ray warns about a task that captures a large object.

        def save_files(path: Path) -> None:
            worker_stacking, directory = ray.get(stacking_ref), Location.parse(path)
            worker_stacking.train_stack(settings, directory)
            worker_stacking.write_report(directory, _REPORT_FILE)

        return run_on_worker(self.worker.device, lambda: capture_files(save_files))

    def _search_settings(
        self,
        member: Member,
        train: Rows,
        dev: Rows,
        directory: Location,
        make_recipe: RecipeFactory | None = None,
    ) -> TaskSettings:
        """Return the settings with the best F1 on `dev`. The first trial uses the defaults."""
        settings, ranges = resolve_paths(member.settings), member.get_search_ranges()
        if not (self.settings.trials and ranges):
            return settings
        from toxspans.distributed.training.tune import TrialRunner

        trial_settings = replace_options(settings, {"train_size": None})
        run_trial = partial(_run_trial, trial_settings, train, dev, self.worker, make_recipe)
        runner = TrialRunner(
            run_trial, directory / "search", self.worker.bundle, self.max_concurrency
        )
        defaults = {name: flatten_settings(settings)[name] for name in ranges}
        return replace_options(settings, runner.run_search(ranges, defaults, self.settings.trials))


def _run_trial(
    settings: TaskSettings,
    train: Rows,
    dev: Rows,
    worker: WorkerGroup,
    make_recipe: RecipeFactory | None,
    config: dict[str, Any],
    report_metrics: ReportMetrics,
) -> dict[str, Any]:
    from toxspans.training.trial import train_and_score

    settings = replace_options(settings, config)
    return train_and_score(
        settings, (train, dev, []), worker.device, worker.cpu_count, report_metrics, make_recipe
    )
