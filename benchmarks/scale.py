"""Measures the pipeline on very small and very large inputs, and its speedup on two nodes."""

import os
import sys
from pathlib import Path

from benchmarks.common import Metrics, run_parts
from benchmarks.data import make_distinct_copies, read_civilann, read_civilcom
from benchmarks.jobs import profile_job, profile_lime_job
from tests.support.servers import LocalCluster, wait_until
from toxspans.results.store import Results
from toxspans.storage.location import Location


def measure_millions(data_directory: Path, temp_directory: Path) -> Metrics:
    """Profile a trivial method on one large CSV file of distinct comments."""
    texts, metrics = read_civilcom(data_directory, "train")["text"][:50_000], {}
    for row_count in (200_000, 2_000_000):
        source, output = temp_directory / f"{row_count}.csv", temp_directory / str(row_count)
        make_distinct_copies(texts, row_count // len(texts)).to_csv(source, index=False)
        command = [sys.executable, "-m", "tests.support.trivial", source, output]
        metrics[str(row_count)] = profile_job(command, output)
    return metrics


def measure_ten_comments(data_directory: Path, temp_directory: Path) -> Metrics:
    """Profile the LIME job on ten comments, where start-up dominates."""
    read_civilann(data_directory, "test")[:10].to_csv(source := temp_directory / "comments.csv")
    return profile_lime_job(source, temp_directory / "results")


def measure_nodes(data_directory: Path, temp_directory: Path) -> Metrics:
    """Time the LIME job on one and on two local nodes."""
    read_civilann(data_directory, "test")[:800].to_csv(source := temp_directory / "comments.csv")
    metrics: Metrics = {}
    for node_count, name in enumerate(("one", "two"), 1):
        output = temp_directory / name
        with LocalCluster(temp_directory / f"cluster{node_count}", (node_count,) * 2) as cluster:
            _pin_nodes(cluster, node_count)
            profile = profile_lime_job(
                source, output, "--min-toxicity=0", environment=cluster.environment
            )
        manifest = Results(Location.parse(output)).read_manifest()
        metrics |= {name: profile["seconds"], f"{name}_detecting": manifest["seconds"]["detect"]}
    return metrics | {
        "gain": metrics["one"] / metrics["two"],
        "gain_detecting": metrics["one_detecting"] / metrics["two_detecting"],
    }


def _pin_nodes(cluster: LocalCluster, node_count: int) -> None:
    """Wait for `node_count` nodes, and restrict each to a separate CPU."""
    wait_until(lambda: len(cluster.list_nodes()) == node_count)
    for cpu, node in enumerate(cluster.list_nodes()):
        for process in (node, *node.children(recursive=True)):
            for thread in process.threads():
                os.sched_setaffinity(thread.id, {cpu})


if __name__ == "__main__":
    run_parts(__doc__, measure_millions, measure_ten_comments, measure_nodes)
