"""The directory that a job writes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from toxspans.distributed.runtime import check_survives_job
from toxspans.errors import ToxspansError
from toxspans.settings import Settings, setting
from toxspans.storage.location import Location
from toxspans.storage.lock import lock_directory

SWEEP_FILES = (
    "table.json",
    "table.md",
    "curve.png",
    "precision-recall.png",
    "trials/*.json",
    "tensorboard/*/events.out.tfevents.*",
)
"""Patterns for the files that a sweep writes."""


@dataclass(frozen=True, kw_only=True)
class OutputSettings(Settings):
    """Where a job writes, and whether it may replace the results of a different job."""

    output: str | None = setting(None, "the directory for the results, local or s3://")
    overwrite: bool = setting(
        False, "replace results in --output that came from other input or settings"
    )

    def get_directory(self) -> Location:
        """Return `output` as a location.

        Raises:
            ToxspansError: `output` is missing, is a file, or would be deleted with the job.
        """
        if self.output is None:
            raise ToxspansError("--output is needed")
        directory = Location.parse(self.output)
        check_survives_job(directory)
        if directory.is_file():
            raise ToxspansError(f"--output must be a directory, and {directory} is a file")
        return directory


@contextmanager
def lock_output(settings: OutputSettings) -> Iterator[tuple[Location, Callable[[], None]]]:
    """Lock the output directory. Yield it, and a function that raises if the lock is lost."""
    directory = settings.get_directory()
    with lock_directory(directory) as check_lock:
        yield directory, check_lock
