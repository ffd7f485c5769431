"""Loads a job's model on a worker, to resolve the settings that depend on its hardware."""

from typing import NamedTuple

import ray

from toxspans.detector import Detector
from toxspans.distributed import cluster
from toxspans.distributed.detection.worker import load_detector
from toxspans.distributed.runtime import is_on_cluster
from toxspans.methods.base import MethodSettings
from toxspans.storage.location import Location


class PreparedModel(NamedTuple):
    """What a worker reports once it has loaded the model."""

    settings: MethodSettings
    answers_any_threshold: bool


def resolve_settings(
    detector_type: type[Detector], settings: MethodSettings, directory: Location, task_count: int
) -> PreparedModel:
    """Load the model on a worker, and fix its hardware-dependent settings for the whole job.

    Args:
        detector_type: The class that workers instantiate.
        settings: The requested settings, with the model pinned.
        directory: A directory inside the output, which every worker must be able to read.
        task_count: The expected number of shards. On an embedded Ray's CPUs, up to that many
            workers load the model in parallel, and keep it for their first shard.

    Raises:
        ToxspansError: No worker is available, or it cannot read `directory` or load the model.
    """
    check_visibility = cluster.check_shared_storage(directory, settings.scorer.model)

    def prepare_model() -> PreparedModel:
        check_visibility()
        detector = load_detector(detector_type, settings)
        return PreparedModel(detector.resolved_settings, detector.answers_any_threshold)

    if is_on_cluster() or cluster.should_use_gpus(settings.device):
        return cluster.run_on_worker(
            settings.device, prepare_model, on_submit=cluster.silence_ray_data
        )
    task, cpu_count = ray.remote(prepare_model), int(ray.cluster_resources()["CPU"])
    references = [task.remote() for _ in range(min(task_count, cpu_count))]
    _start_ray_data()
    with cluster.unwrap_ray_errors():
        prepared: PreparedModel = ray.get(references)[0]
    return prepared


def _start_ray_data() -> None:
    """Execute a dataset that needs no task, so that Ray Data starts its helper actors now.

    If they started later, they would take over the idle workers that hold the model.
    """
    import ray.data

    cluster.silence_ray_data()
    ray.data.from_items([0]).take_all()
