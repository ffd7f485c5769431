"""The training job: validates and encodes the data, and trains on Ray Train. A rerun resumes it."""

import contextlib
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from toxspans.distributed.output import OutputSettings, lock_output
from toxspans.distributed.runtime import connect_ray
from toxspans.distributed.settings import WorkerSettings
from toxspans.distributed.training.checkpoints import RUN_NAME, delete_damaged_checkpoints
from toxspans.distributed.training.model_directory import MODEL_FILES, describe_request, is_trained
from toxspans.errors import ToxspansError, summarize_error
from toxspans.models import card
from toxspans.models.source import find_model
from toxspans.progress import create_progress_bar
from toxspans.settings import replace_options
from toxspans.storage.documents import read_json
from toxspans.storage.location import Location
from toxspans.storage.resume import TRAINING_STATE_DIRECTORY, RunState
from toxspans.training.distil.dataset import read_corrections, read_examples
from toxspans.training.distil.joint_base import has_joint_base
from toxspans.training.settings import JointSettings, TaskSettings
from toxspans.training.splits import read_splits

if TYPE_CHECKING:
    from ray.train.torch import TorchConfig, TorchTrainer

    from toxspans.distributed.cluster import WorkerGroup
    from toxspans.training.tasks import TrainingPlan

_MAX_RESTARTS = 10
"""Enough for preempted spot instances, and finite for a model that never fits in memory."""
_BLOCK_ROWS = 50_000
_START_TIMEOUT_VARIABLE = "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S"


def check_base_model_differs(base_model: str | None, output: OutputSettings) -> None:
    """Raise a `ToxspansError` if training would write `output` over `base_model`."""
    if base_model and output.output and Location.parse(base_model) == Location.parse(output.output):
        raise ToxspansError("--output is the base model's own directory: choose another")


def run_training(
    settings: TaskSettings, output: OutputSettings, workers: WorkerSettings
) -> dict[str, Any]:
    """Train a model into the `output` directory, or resume the same request, and return its card.

    Raises:
        ToxspansError: The data or base model is invalid, the directory holds other results,
            `workers` cannot be scheduled, or training failed.
    """
    check_base_model_differs(settings.training.base_model, output)
    request = describe_request(settings.TASK, settings.describe())
    with lock_output(output) as (directory, check_lock):
        run_state = RunState(directory, request, MODEL_FILES, output.overwrite)
        if not (run_state.is_resumed and is_trained(directory)):
            if not isinstance(settings, JointSettings):
                train, dev = read_splits(settings.data)
            elif has_joint_base(settings):
                train, dev = read_corrections(settings.data)
            else:
                train, dev = read_examples(settings.data, settings.training.seed)
            from toxspans.training.tasks import prepare_training

            plan, table = prepare_training(settings, train, dev)
            with connect_ray(None):
                from toxspans.distributed import cluster

                group = cluster.wait_for_workers(workers, directory, resolve_base_model(settings))
                if is_trained(directory):  # Delete the old model only if the new network builds.
                    cluster.run_on_worker(workers.device, lambda: bool(plan.recipe.build_network()))
                run_state.begin_run()
                fit_model(plan, table, directory, group, check_lock)
        (directory / TRAINING_STATE_DIRECTORY).delete()
        return card.read_card(directory)


def resolve_base_model(settings: TaskSettings) -> str | None:
    """Return the name by which workers load the base model. With `--vectors`, there is none."""
    base_model = settings.training.base_model
    if not base_model or settings.network.vectors:
        return None
    return find_model(base_model, weights=False).name


def resolve_paths[S: TaskSettings](settings: S) -> S:
    """Return `settings` with absolute paths, since a worker may have another working directory."""
    paths = {"base_model": settings.training.base_model, "vectors": settings.network.vectors}
    absolute_paths = {
        name: str(Location.parse(path))
        for name, path in paths.items()
        if path and Path(path).expanduser().exists()
    }
    return replace_options(settings, absolute_paths)


def fit_model(
    plan: TrainingPlan,
    table: pa.Table,
    directory: Location,
    group: WorkerGroup,
    check_lock: Callable[[], None],
) -> None:
    """Run data-parallel training on the connected Ray, and write the model.

    Args:
        plan: The first result of `prepare_training`.
        table: The encoded examples, its second result.
        directory: The model directory. A checkpoint there is resumed, so it must be of `plan`.
        group: The result of `wait_for_workers`.
        check_lock: Raises if the lock on the output directory has been lost.

    Raises:
        ToxspansError: There are more workers than examples, or training failed.
        KeyboardInterrupt: The user interrupted training.
    """
    from toxspans.distributed.training.train_worker import get_progress_file

    if len(table) < group.size:
        raise ToxspansError(
            f"{group.size} workers cannot share {len(table)} examples: lower --workers"
        )
    delete_damaged_checkpoints(directory)
    trainer = _create_trainer(plan, table, directory, group)
    # On SIGINT, Ray aborts the run and exits with status 0. It also leaves its handler installed.
    previous_handler = signal.getsignal(signal.SIGINT)
    try:
        with _show_progress(get_progress_file(directory)), contextlib.suppress(SystemExit):
            _fit_with_restarts(trainer)
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    if not is_trained(directory):
        raise KeyboardInterrupt
    check_lock()
    (directory / TRAINING_STATE_DIRECTORY).delete()


def _create_trainer(
    plan: TrainingPlan, table: pa.Table, directory: Location, group: WorkerGroup
) -> TorchTrainer:
    import ray.data
    import ray.train
    from ray.train.torch import TorchTrainer

    from toxspans.distributed.cluster import silence_ray_data
    from toxspans.distributed.training.train_backend import ProcessGroupConfig
    from toxspans.distributed.training.train_worker import run_worker
    from toxspans.training.batches import shard_table

    silence_ray_data()
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    # Each rank gets its own dataset: Ray's split is nondeterministic and drops the remainder.
    datasets: dict[str, Any] = {}
    for rank in range(group.size):
        shard = shard_table(table, rank, group.size)
        blocks = [shard.slice(start, _BLOCK_ROWS) for start in range(0, len(shard), _BLOCK_ROWS)]
        datasets[str(rank)] = ray.data.from_blocks(blocks)
    return TorchTrainer(
        run_worker,
        # The controller unpickles this dict, so it holds no object that would import PyTorch.
        train_loop_config={
            "plan": ray.put(plan),
            "output": directory,
            "thread_count": group.cpu_count,
            "use_gpu": group.on_gpus,
        },
        torch_config=cast("TorchConfig", ProcessGroupConfig()),
        scaling_config=ray.train.ScalingConfig(
            num_workers=group.size, use_gpu=group.on_gpus, resources_per_worker=group.bundle
        ),
        run_config=ray.train.RunConfig(
            name=RUN_NAME,
            storage_path=(directory / TRAINING_STATE_DIRECTORY).path,
            storage_filesystem=directory.filesystem,
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
            # With no retries, `_fit_with_restarts` can tell a timeout from a crash.
            # mypy resolves this name to the class of Train V1, which lacks the parameter.
            failure_config=ray.train.FailureConfig(controller_failure_limit=0),  # type: ignore[call-arg]
        ),
        datasets=datasets,
        dataset_config=ray.train.DataConfig(datasets_to_split=[]),
    )


def _fit_with_restarts(trainer: TorchTrainer) -> None:
    """Restart after worker crashes. Ray's `max_failures` would also retry the user's errors."""
    from ray.train import TrainingFailedError
    from ray.train.v2._internal.exceptions import (
        WorkerGroupStartupFailedError,
        WorkerGroupStartupTimeoutError,
    )

    from toxspans.distributed.autoscaler import WORKER_TIMEOUT_MINUTES

    # Replacing a preempted spot instance takes longer than Ray's default of 60 seconds.
    os.environ.setdefault(_START_TIMEOUT_VARIABLE, str(60 * WORKER_TIMEOUT_MINUTES))
    for restart_count in range(_MAX_RESTARTS + 1):
        try:
            trainer.fit()  # Resumes from the last checkpoint.
            return
        except TrainingFailedError as error:
            causes = list(getattr(error, "worker_failures", {}).values())
            for cause in causes:
                if isinstance(cause, ToxspansError):
                    raise cause from None
            cause = causes[0] if causes else getattr(error, "controller_failure", error)
            if isinstance(cause, WorkerGroupStartupTimeoutError):
                raise ToxspansError(
                    f"waited {os.environ[_START_TIMEOUT_VARIABLE]} seconds for {cause.num_workers} "
                    "training workers: see `ray status` (the same command resumes the job)"
                ) from error
            is_crash = isinstance(cause, WorkerGroupStartupFailedError) or (
                causes and not any(isinstance(cause, OSError) for cause in causes)
            )
            if not is_crash or restart_count == _MAX_RESTARTS:
                raise ToxspansError(
                    f"training failed: {summarize_error(cause)} (the same command resumes the job)"
                ) from error


@contextlib.contextmanager
def _show_progress(progress_file: Location) -> Iterator[None]:
    stop_event = threading.Event()

    def poll_progress() -> None:
        with create_progress_bar("steps", smoothing=0.05, delay=1) as progress_bar:
            is_stopped = False
            while not is_stopped:
                is_stopped = stop_event.wait(1)
                # The file appears after the first step, and a damaged one is replaced then.
                with contextlib.suppress(OSError, ValueError):
                    step, progress_bar.total = read_json(progress_file, list[int])
                    progress_bar.update(step - progress_bar.n)

    thread = threading.Thread(target=poll_progress, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
