"""Runs the LIME job from S3 to S3 while killing its driver, workers and nodes, and stopping S3."""

from pathlib import Path

from benchmarks.common import MODEL, Metrics, run_parts
from benchmarks.data import read_civilann
from tests.support.faults import run_with_faults
from tests.support.servers import S3Server


def measure_faults(data_directory: Path, temp_directory: Path) -> Metrics:
    """Rerun the job until it finishes, and compare its rows with those of a `Detector`."""
    texts = list(read_civilann(data_directory, "test")["text"][:200])
    failures = ["driver"] * 4 + ["worker"] * 12 + ["node"] * 4 + ["s3"]
    with S3Server(temp_directory / "s3") as server:
        return run_with_faults(texts, MODEL, failures, server, temp_directory)


if __name__ == "__main__":
    run_parts(__doc__, measure_faults)
