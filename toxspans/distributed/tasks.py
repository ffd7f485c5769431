"""Runs independent calls as parallel Ray tasks."""

from collections.abc import Callable, Sequence
from typing import Any

import ray

from toxspans.distributed.cluster import unwrap_ray_errors


def map_tasks[T](calls: Sequence[Callable[[], T]], gpu_share: float = 0) -> list[T]:
    """Return the results of `calls`, in order. Each gets `gpu_share` of a GPU, or else a core."""
    # GPU nodes may offer no CPUs. A process that used a GPU exits, to release its memory.
    cpu_count = int(not gpu_share and "CPU" in ray.cluster_resources())
    remote = ray.remote(num_cpus=cpu_count, num_gpus=gpu_share, max_calls=int(gpu_share > 0))
    task: Any = remote(lambda call: call())
    with unwrap_ray_errors():
        results: list[T] = ray.get([task.remote(call) for call in calls])
    return results
