"""The workers that a training job requests."""

from dataclasses import dataclass

from toxspans.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class WorkerSettings(Settings):
    """The number of data-parallel workers, and the hardware of each."""

    workers: int | None = setting(
        None, "the number of data-parallel workers (default: one for each GPU, else one)", low=1
    )
    cores_per_worker: int | None = setting(
        None, "the number of CPUs for each worker (default: an equal share)", low=1
    )
    device: str | None = setting(
        None, "the device to train on (default: cuda if available)", choices=("cpu", "cuda")
    )
