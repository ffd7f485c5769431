"""Checks that the cluster can run a job, and runs single calls on one of its workers."""

import logging
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from toxspans.distributed.autoscaler import wait_for_resources
from toxspans.distributed.runtime import is_on_cluster
from toxspans.distributed.settings import WorkerSettings
from toxspans.errors import ToxspansError
from toxspans.models.source import find_model
from toxspans.progress import log_warning
from toxspans.storage.location import Location
from toxspans.storage.resume import TRAINING_STATE_DIRECTORY


class WorkerGroup(NamedTuple):
    """`size` workers that must all run at once, each with `cpu_count` CPUs or with one GPU."""

    size: int
    cpu_count: int
    on_gpus: bool

    @property
    def device(self) -> str:
        """The value of the `device` option on these workers."""
        return "cuda" if self.on_gpus else "cpu"

    @property
    def bundle(self) -> dict[str, float]:
        """One worker's Ray resources. A GPU worker has no CPUs, since its node may offer none."""
        return {"GPU": 1} if self.on_gpus else {"CPU": self.cpu_count}


@contextmanager
def unwrap_ray_errors() -> Iterator[None]:
    """Re-raise a task's ToxspansError or OSError without the tracebacks that Ray wraps it in."""
    try:
        yield
    except RayError as error:
        cause: BaseException | None = error
        while cause is not None:
            if isinstance(cause, RayTaskError):
                cause = cause.cause
            elif isinstance(cause, ToxspansError | OSError):
                raise cause from None
            else:
                cause = cause.__cause__
        # An error in Ray Data's read task survives only as text.
        if match := re.search(r"^OSError: (.*)", str(error), re.MULTILINE):
            raise OSError(match[1]) from None
        raise


def silence_ray_data() -> None:
    """Import Ray Data, and disable its progress bars and log messages."""
    import ray.data

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)


def should_use_gpus(device: str | None) -> bool:
    """Return whether `device` is "cuda", or is None on a cluster that has a GPU."""
    return device == "cuda" or (device is None and "GPU" in ray.cluster_resources())


def run_on_worker[T](
    device: str | None,
    call: Callable[[], T],
    cores: int = 1,
    on_submit: Callable[[], None] = lambda: None,
) -> T:
    """Return the result of `call` on a worker, waiting for the cluster to add one if necessary.

    Args:
        device: "cpu", "cuda", or None for a GPU if the cluster has one.
        call: The function to run.
        cores: The number of CPUs to reserve, unless it runs on a GPU.
        on_submit: Runs in this process while the worker starts.

    Raises:
        ToxspansError: Ray has no such worker and cannot add one.
    """
    on_gpu = should_use_gpus(device)
    resource = "GPU" if on_gpu else "CPU"
    remedy = "drop --device cuda" if on_gpu else "use its GPUs with --device cuda"
    message = f"Ray has no {resource} worker and cannot add one: add some, or {remedy}"
    request_pattern = None
    if resource not in ray.cluster_resources():
        if not is_on_cluster():
            raise ToxspansError(message)
        log_warning(f"Waiting for the cluster to add a {resource} worker")
        request_pattern = f"resource requests .*'{resource}'"

    # Preparing a model can import torch. With `max_calls`, the process exits and frees that memory.
    make_task = ray.remote(num_cpus=0 if on_gpu else cores, num_gpus=int(on_gpu), max_calls=1)
    reference = make_task(lambda: call()).remote()  # `ray.remote` rejects other callables.
    on_submit()
    wait_for_resources(
        reference,
        f"a {resource} worker",
        request_pattern=request_pattern,
        infeasible_message=message,
    )
    with unwrap_ray_errors():
        result: T = ray.get(reference)
    return result


def check_shared_storage(directory: Location, model: str | None) -> Callable[[], None]:
    """Check that every current worker node can read `directory` and, if it is a path, `model`.

    Returns:
        The same check, to run on a node that is added later.

    Raises:
        ToxspansError: A path exists only on the driver's disk.
    """
    marker_file = directory / f"seen-{uuid.uuid4().hex}"
    marker_file.write(b"")
    files = {"--output": marker_file}
    if model and Path(model).is_absolute():
        files["the model"] = Location.parse(model) / "config.json"

    def check_visibility() -> None:
        for description, file in files.items():
            if not file.is_file():
                raise ToxspansError(
                    f"a worker cannot see {description}, which is on this node's local disk: "
                    "use an s3:// path, or a directory that every node mounts"
                )

    if is_on_cluster() and any(file.is_local for file in files.values()):
        _run_on_every_worker_node(check_visibility)
    return check_visibility


def wait_for_workers(
    settings: WorkerSettings, output: Location | None, model: str | None
) -> WorkerGroup:
    """Return the workers that `settings` request, once the cluster can run them all at once.

    Ray Train would wait indefinitely for a group that does not fit.

    Args:
        settings: The requested workers.
        output: The job's output directory, if workers write to it.
        model: The model that workers load, if any. It is downloaded in advance.

    Raises:
        ToxspansError: The group does not fit, or a worker cannot read `output` or `model`.
    """
    check_visibility = output and check_shared_storage(output / TRAINING_STATE_DIRECTORY, model)

    def check_worker() -> None:
        if check_visibility:
            check_visibility()
        if model:
            find_model(model)

    on_gpus = should_use_gpus(settings.device)
    resource = "GPU" if on_gpus else "CPU"
    if is_on_cluster() or resource not in ray.cluster_resources():
        run_on_worker(settings.device, check_worker)
    elif model:
        find_model(model)

    capacity = int(ray.cluster_resources()[resource])
    size = settings.workers or (capacity if on_gpus else 1)
    max_node_cpus = max(
        int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]
    )
    default_cores = 1 if on_gpus else max(1, min(max_node_cpus, capacity // size))
    group = WorkerGroup(size, settings.cores_per_worker or default_cores, on_gpus)

    description = f"{size} workers with {'a GPU' if on_gpus else f'{group.cpu_count} CPUs'} each"
    message = f"Ray has no room for {description}: lower --workers or --cores-per-worker"
    exceeds_capacity = size * group.bundle[resource] > capacity
    if is_on_cluster():
        if exceeds_capacity:
            log_warning(f"Waiting for the cluster to provide {description}")
        reservation = placement_group([group.bundle] * size)
        try:
            wait_for_resources(
                reservation.ready(),
                description,
                request_pattern=f"placement group requests .*{reservation.id.hex()}",
                infeasible_message=message,
            )
        finally:
            remove_placement_group(reservation)
    elif exceeds_capacity:
        raise ToxspansError(message)
    return group


def _run_on_every_worker_node(call: Callable[[], None]) -> None:
    task = ray.remote(num_cpus=0)(call)
    references = [
        task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        ).remote()
        for node in ray.nodes()
        if node["Alive"] and {"CPU", "GPU"} & node["Resources"].keys()
    ]
    with unwrap_ray_errors():
        ray.get(references)
