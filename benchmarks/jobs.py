"""Measures the LIME job's accuracy, time and memory, from launch to exit."""

import contextlib
import subprocess
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.common import MODEL, Metrics, make_job_command, run_parts, time_call
from benchmarks.data import (
    get_civilann_file,
    is_clean,
    make_distinct_copies,
    read_civilann,
    read_civilcom,
)
from toxspans import Detector
from toxspans.decoding.thresholds import ThresholdSettings
from toxspans.evaluation.stored import EvaluationSettings, evaluate_spans
from toxspans.results.store import Results
from toxspans.storage.location import Location


def profile_job(
    command: Sequence[object], output: Path, environment: dict[str, str] | None = None
) -> Metrics:
    """Run `command` in `environment`, and return its counts, seconds and peak resident memory.

    Raises:
        subprocess.CalledProcessError: The job, which writes to `output`, failed.
    """
    worker_peak = driver_peak = total_peak = 0
    start = time.perf_counter()
    driver = psutil.Popen(list(map(str, command)), env=environment)
    while True:
        with contextlib.suppress(psutil.Error):  # A process can exit while it is sampled.
            driver_bytes = driver.memory_info().rss
            driver_peak = max(driver_peak, driver_bytes)
            sizes = {child: child.memory_info().rss for child in driver.children(recursive=True)}
            total_peak = max(total_peak, driver_bytes + sum(sizes.values()))
            workers = [size for child, size in sizes.items() if child.name().startswith("ray::")]
            worker_peak = max([worker_peak, *workers])
        with contextlib.suppress(psutil.TimeoutExpired):
            if exit_code := driver.wait(1):
                raise subprocess.CalledProcessError(exit_code, driver.args)
            break
    return {
        **Results(Location.parse(output)).read_manifest()["counts"],
        "seconds": round(time.perf_counter() - start, 1),
        "worker_mb": worker_peak // 10**6,
        "driver_mb": driver_peak // 10**6,
        "all_processes_mb": total_peak // 10**6,
    }


def profile_lime_job(
    source: Path, output: Path, *flags: str, environment: dict[str, str] | None = None
) -> Metrics:
    """Call `profile_job` for LIME on `MODEL`, from `source` to `output`, with `flags`."""
    command = make_job_command("lime_spans", *flags, input=source, output=output, model=MODEL)
    return profile_job(command, output, environment)


def measure_lime_on_trial(data_directory: Path, temp_directory: Path) -> Metrics:
    """Score the job on CivilAnn's trial split, and compare its time with a `Detector`'s."""
    gold = get_civilann_file(data_directory, "trial")

    def score_job(output: Path, *flags: str) -> Metrics:
        profile = profile_lime_job(gold, output, *flags)
        settings = EvaluationSettings(predictions=str(output), gold=str(gold))
        return profile | asdict(evaluate_spans(settings, ThresholdSettings()))

    job_metrics = score_job(temp_directory / "all", "--min-toxicity=0")
    detector = Detector("lime", MODEL, min_toxicity=0)
    _, seconds = time_call(detector.detect, read_civilann(data_directory, "trial")["text"])
    return {
        "explaining_all": job_metrics,
        "detector_seconds": round(seconds, 1),
        "share_of_detector_throughput": seconds / job_metrics["seconds"],
        "defaults": score_job(temp_directory / "defaults"),
    }


def measure_civilcom(data_directory: Path, temp_directory: Path) -> Metrics:
    """Profile the job on a tenth and on all of CivilCom's test split, and score the latter."""
    comments, sample_file = read_civilcom(data_directory, "test"), temp_directory / "tenth.parquet"
    comments[: len(comments) // 10].to_parquet(sample_file)
    sources = {"tenth": sample_file, "whole": data_directory / "civilcom" / "test.parquet"}
    metrics = {
        name: profile_lime_job(file, temp_directory / name) for name, file in sources.items()
    }
    has_span = pd.read_parquet(temp_directory / "whole" / "spans")["spans"].map(len) > 0
    return metrics | {
        "clean_comments": int(is_clean(comments).sum()),
        "clean_with_spans": has_span[is_clean(comments)].mean(),
        "toxic_with_spans": has_span[comments["target"] >= 0.5].mean(),
    }


def measure_memory(data_directory: Path, temp_directory: Path) -> Metrics:
    """Profile one and ten copies of the same comments, as the costliest comment sets the peak."""
    texts, metrics = read_civilcom(data_directory, "test")["text"][:50], {}
    for copy_count in (1, 10):
        source = temp_directory / f"{copy_count}.csv"
        make_distinct_copies(texts, copy_count).to_csv(source, index=False)
        metrics[f"times_{copy_count}"] = profile_lime_job(source, source.with_suffix(""))
    return metrics


if __name__ == "__main__":
    run_parts(__doc__, measure_lime_on_trial, measure_civilcom, measure_memory)
