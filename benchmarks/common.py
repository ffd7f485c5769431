"""Shared by the benchmarks: the command line, timing, and saving metrics."""

import argparse
import json
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

MODEL = "unitary/toxic-bert"
COMMAND = Path(sys.executable).with_name("toxspans")
ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks" / "results"

type Metrics = dict[str, Any]
type BatchFunction = Callable[[list[str]], Iterable[Any]]


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Create an argument parser that requires `--data`."""
    argument_parser = argparse.ArgumentParser(description=description)
    argument_parser.add_argument(
        "--data", type=Path, required=True, help="directory that holds civilann/ and civilcom/"
    )
    return argument_parser


def make_job_command(job: str, *flags: str, **options: object) -> list[str]:
    """Return the command that runs jobs/`job`.py with `flags`, and `options` as further flags."""
    return [sys.executable, str(ROOT / "jobs" / f"{job}.py"), *flags, *format_flags(options)]


def format_flags(options: Mapping[str, object]) -> list[str]:
    """Convert keyword `options` to command-line flags."""
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def time_call[T](function: Callable[..., T], *args: Any, **kwargs: Any) -> tuple[T, float]:
    """Call `function` with the other arguments, and return its result and the elapsed seconds."""
    start = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - start


def time_interleaved(
    functions: Mapping[str, BatchFunction], texts: list[str], batch_size: int
) -> tuple[dict[str, list[Any]], dict[str, float]]:
    """Return the outputs and the seconds of each of `functions` on `texts`, after a warm-up.

    They alternate every `batch_size` texts, so that a change in machine load affects all equally.
    """
    for function in functions.values():
        function(["You absolute idiot."])
    outputs: dict[str, list[Any]] = {name: [] for name in functions}
    seconds = dict.fromkeys(functions, 0.0)
    for start in range(0, len(texts), batch_size):
        for name, function in functions.items():
            output, elapsed = time_call(function, texts[start : start + batch_size])
            outputs[name] += output
            seconds[name] += elapsed
        print(seconds, flush=True)
    return outputs, seconds


def read_json(file: Path) -> Any:
    """Parse the JSON in `file`."""
    return json.loads(file.read_text())


def write_json(file: Path, metrics: Metrics, indent: int | None = 1) -> None:
    """Write `metrics` to `file`, and create its directory if needed."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(metrics, indent=indent) + "\n")


def run_parts(description: str | None, *parts: Callable[[Path, Path], Metrics]) -> None:
    """Run the `parts` that the command line selects, and print and save their metrics.

    Args:
        description: The text of `--help`.
        parts: Functions named `measure_NAME`, which take the data directory and a temporary
            directory. Each result is saved as results/NAME.json.
    """
    parts_by_name = {part.__name__.removeprefix("measure_"): part for part in parts}
    argument_parser = create_parser(description)
    argument_parser.add_argument("--only", choices=parts_by_name, help="run only this part")
    arguments = argument_parser.parse_args()
    hardware = {"hardware": f"{os.cpu_count()} {platform.machine()} cores"}
    for name in [arguments.only] if arguments.only else parts_by_name:
        with tempfile.TemporaryDirectory() as temp_directory:
            metrics = hardware | parts_by_name[name](arguments.data, Path(temp_directory))
        write_json(RESULTS / f"{name}.json", metrics)
        print(json.dumps(metrics, indent=1))
