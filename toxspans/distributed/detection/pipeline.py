"""Runs any method over staged shards with Ray Data."""

from collections.abc import Iterator, Sequence

import ray.data

from toxspans.distributed.cluster import silence_ray_data, unwrap_ray_errors
from toxspans.distributed.detection.worker import ShardTask
from toxspans.errors import ToxspansError
from toxspans.results.workspace import Workspace

_GPUS_PER_WORKER = 0.5
"""A second worker uses the GPU while the first tokenizes and draws samples."""


def process_shards(
    shard_names: Sequence[str], task: ShardTask, max_workers: int | None
) -> Iterator[dict[str, int]]:
    """Run `task` on each shard, and yield each shard's counts as it finishes.

    Args:
        shard_names: Files in the workspace of `task.output`, in the order in which to start them.
        task: The function that processes one shard.
        max_workers: The limit on concurrent tasks, or None for all that the cluster can run.

    Raises:
        ToxspansError: A task failed.
    """
    if not shard_names:
        return
    silence_ray_data()
    # A slow shard saves checkpoints, but Ray Data sees no progress until it ends.
    ray.data.DataContext.get_current().execution_no_progress_timeout_s = -1
    directory = Workspace(task.output).shards
    on_gpus = task.settings.device == "cuda"
    # Each shard is one row of bytes, so Ray Data can neither split it nor merge it with another.
    dataset = ray.data.read_binary_files(
        [(directory / name).path for name in shard_names],
        filesystem=directory.filesystem,
        include_paths=True,
        override_num_blocks=len(shard_names),
        # GPU nodes may offer no CPUs, so that the autoscaler does not add them for CPU jobs.
        num_cpus=0 if on_gpus else None,
        concurrency=4 if on_gpus else None,
    )
    if on_gpus:
        # An actor keeps its GPU. A task's process may be assigned one without its model.
        pool = ray.data.ActorPoolStrategy(
            min_size=1, max_size=max_workers, max_tasks_in_flight_per_actor=1
        )
        dataset = dataset.map(
            ShardTask,
            fn_constructor_kwargs=vars(task),
            compute=pool,
            num_gpus=_GPUS_PER_WORKER,
            num_cpus=0,
        )
    else:
        # Tasks, because an actor pool that holds every CPU would starve the reads.
        dataset = dataset.map(task.__call__, compute=ray.data.TaskPoolStrategy(size=max_workers))
    with unwrap_ray_errors():
        for row in dataset.iter_rows():
            if error := row.get("error"):
                raise ToxspansError(f"{error} (the same command resumes the job)")
            yield row
