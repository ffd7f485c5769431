"""Runs the LIME job while killing its driver, workers and nodes, and stopping S3."""

import contextlib
import csv
import io
import os
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import psutil
import pyarrow as pa

from cluster.local import kill_tree
from tests.support.servers import LocalCluster, S3Server, wait_until
from toxspans import Detector
from toxspans.results.store import Results
from toxspans.storage.location import Location
from toxspans.storage.lock import _EXPIRY_SECONDS
from toxspans.storage.parquet import read_parquet

_DRIVER_PROGRAM = """
import sys
from toxspans.cli import main
from toxspans.storage import lock
lock._EXPIRY_SECONDS = float(sys.argv[1])
sys.exit(main(sys.argv[2:]))
"""


class FaultTiming(NamedTuple):
    """Durations in seconds. The defaults are realistic, and tests shorten them."""

    max_delay: float = 2.5
    """The longest random delay between the start of a shard and a fault."""
    s3_outage: float = 10
    lease_expiry: float = _EXPIRY_SECONDS


_DEFAULT_TIMING = FaultTiming()


class SupervisedJob:
    """A driver that runs `command` on `cluster`, and is restarted whenever it fails."""

    def __init__(self, command: list[str], cluster: LocalCluster, s3: S3Server, log: Path) -> None:
        self._command, self._cluster, self._s3, self._log = command, cluster, s3, log
        self.start_count = 0
        self._start_driver()

    def _start_driver(self) -> None:
        self.start_count += 1
        with self._log.open("a") as log:
            self.driver = subprocess.Popen(
                self._command, env=self._cluster.environment, stdout=log, stderr=log
            )

    def is_finished(self) -> bool:
        """Restart the driver if it has failed, and return whether it has succeeded."""
        if self.driver.poll():
            self._start_driver()
        return self.driver.poll() == 0

    def inject_fault(self, fault_type: str, rng: random.Random, timing: FaultTiming) -> bool:
        """Inject a fault while a shard is in progress. Return False if the job finishes first."""
        wait_until(lambda: self.is_finished() or self._cluster.list_busy_workers(), 300)
        time.sleep(rng.uniform(0, timing.max_delay))
        wait_until(lambda: self.is_finished() or self._cluster.list_busy_workers(), 300)
        if self.is_finished():
            return False
        if fault_type == "driver":
            self.driver.kill()
            self.driver.wait()
            wait_until(lambda: not self._cluster.list_busy_workers())
        elif fault_type == "worker":
            with contextlib.suppress(psutil.Error, IndexError):
                rng.choice(self._cluster.list_busy_workers()).kill()
                return True
            return self.inject_fault(fault_type, rng, timing)
        elif fault_type == "node":
            kill_tree(rng.choice(self._cluster.list_nodes()))  # The autoscaler replaces it.
        else:
            self._s3.stop_gateway()
            time.sleep(timing.s3_outage)
            self._s3.start_gateway()
        return True


def run_with_faults(
    texts: Sequence[str],
    model: str,
    fault_types: Sequence[str],
    s3: S3Server,
    work_directory: Path,
    timing: FaultTiming = _DEFAULT_TIMING,
) -> dict[str, Any]:
    """Run LIME from S3 to S3 on a two-node cluster, and compare with an undisturbed detector.

    Args:
        texts: The comments to score.
        model: The classifier.
        fault_types: Any of "driver", "worker", "node" and "s3", injected in a random order.
        s3: The server that holds the input and the output.
        work_directory: For the cluster's state and driver.log.
        timing: The delays and durations of the faults.

    Returns:
        The faults that were injected, and the numbers of lost, repeated and changed rows.
    """
    content = io.StringIO()
    csv.writer(content).writerows([("id", "text"), *(("same", text) for text in texts)])
    s3.client.put_object(Bucket=s3.BUCKET, Key="faults/in.csv", Body=content.getvalue().encode())
    prefix = f"s3://{s3.BUCKET}/faults"
    command = [sys.executable, "-c", _DRIVER_PROGRAM, str(timing.lease_expiry)]
    command += ["detect", "--method=lime", f"--model={model}", "--min-toxicity=0"]
    command += [f"--input={prefix}/in.csv", f"--output={prefix}/out"]
    rng = random.Random(0)
    with (
        mock.patch.dict(os.environ, s3.environment),
        LocalCluster(work_directory / "cluster", (2, 2)) as cluster,
    ):
        job = SupervisedJob(command, cluster, s3, work_directory / "driver.log")
        try:
            injected_faults = Counter(
                fault_type
                for fault_type in rng.sample(fault_types, len(fault_types))
                if job.inject_fault(fault_type, rng, timing)
            )
            wait_until(job.is_finished, 900)
        finally:
            job.driver.kill()
        results = Results(Location.parse(f"{prefix}/out"))
        parts = [read_parquet((results.spans / name).read()) for name in results.spans.list_files()]
        rows = pa.concat_tables(parts)["row"].to_pylist()
        detections = list(results.iter_detections())
        expected = Detector(**results.read_manifest()["settings"]).detect(texts)
    return {
        "comments": len(texts),
        "faults": injected_faults,
        "times_started": job.start_count,
        "lost": len(set(range(len(texts))) - set(rows)),
        "repeated": len(rows) - len(set(rows)),
        "changed": sum(
            detection != expected[row] for row, detection in zip(rows, detections, strict=True)
        ),
    }
