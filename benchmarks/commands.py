"""Times the commands from launch to exit, and each reader and export at two input sizes."""

import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pandas as pd

from benchmarks.common import COMMAND, Metrics, read_json, run_parts, time_call, write_json
from benchmarks.data import get_civilann_file, make_distinct_copies, read_civilcom
from tests.support.browser import start_chromium

_ROW_COUNTS = (20_000, 200_000)
_EXPORTS = ("jsonl", "csv", "xlsx", "masked", "semeval", "label-studio", "doccano", "perspective")
_READER_SCRIPT = """
import sys
from toxspans.readers.comments import CommentReader, InputSettings
from toxspans.storage.location import Location
print(sum(1 for _ in CommentReader(InputSettings(input=sys.argv[1]), Location.parse("none"))))
"""
# A child inherits its parent's peak memory, so the parent must be a small process.
_PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def _profile_command(*command: object) -> dict[str, float]:
    wrapped_command = [sys.executable, "-S", "-c", _PEAK_MEMORY_SCRIPT, *map(str, command)]
    stdout, seconds = time_call(subprocess.check_output, wrapped_command)
    return {"seconds": round(seconds, 2), "megabytes": int(stdout)}


def _make_comments(data_directory: Path, row_count: int) -> pd.DataFrame:
    texts = read_civilcom(data_directory, "train")["text"][: _ROW_COUNTS[0]]
    return make_distinct_copies(texts, row_count // len(texts)).rename_axis("id").reset_index()


def measure_shell(data_directory: Path, temp_directory: Path) -> Metrics:
    """Return each command's median seconds over five runs, with the default model cached."""
    commands = {"help": ["--help"], "one_comment": ["detect", "You absolute idiot."]}
    return {
        name: statistics.median(_profile_command(COMMAND, *arguments)["seconds"] for _ in range(5))
        for name, arguments in commands.items()
    }


def measure_readers(data_directory: Path, temp_directory: Path) -> Metrics:
    """Return the time and peak memory of reading each input format."""
    metrics: Metrics = defaultdict(dict)
    for row_count in _ROW_COUNTS:
        frame, stem = _make_comments(data_directory, row_count), f"{temp_directory}/{row_count}"
        frame.to_csv(f"{stem}.csv", index=False)
        frame.to_csv(
            f"{stem}.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1}
        )
        frame.to_json(f"{stem}.jsonl", orient="records", lines=True)
        frame.to_json(f"{stem}.json", orient="records")
        frame.to_parquet(f"{stem}.parquet")
        frame.to_excel(
            f"{stem}.xlsx", index=False, engine_kwargs={"options": {"strings_to_urls": False}}
        )
        Path(f"{stem}.txt").write_text("\n".join(" ".join(text.split()) for text in frame["text"]))
        for extension in ("csv", "csv.gz", "jsonl", "json", "parquet", "xlsx", "txt"):
            command = sys.executable, "-c", _READER_SCRIPT, f"{stem}.{extension}"
            metrics[extension][row_count] = _profile_command(*command)
    return metrics


def measure_exports(data_directory: Path, temp_directory: Path) -> Metrics:
    """Return the time and peak memory of each export of the lexicon, which scores every word."""
    metrics: Metrics = defaultdict(dict)
    model, train_file = temp_directory / "model", get_civilann_file(data_directory, "train")
    _profile_command(COMMAND, "train-baseline", f"--train={train_file}", f"--output={model}")
    for row_count in _ROW_COUNTS:
        source, results = temp_directory / f"{row_count}.csv", temp_directory / str(row_count)
        _make_comments(data_directory, row_count).to_csv(source, index=False)
        export = "export", results, f"--output={temp_directory}/export.csv", "--overwrite"
        commands: dict[str, list[object]] = {
            "job": ["detect", f"--input={source}", f"--output={results}", f"--model={model}"],
            "report": ["report", results],
            **{name: [*export, f"--format={name}"] for name in _EXPORTS},
            "top 1,000": [*export, "--top=1000"],
            "audit": [*export, "--audit=200"],
            "csv, new threshold": [*export, "--threshold=0.7"],
        }
        for name, arguments in commands.items():
            metrics[name][row_count] = _profile_command(COMMAND, *arguments)
    return metrics | {"two_million": _measure_large_report(results, temp_directory / "large")}


def _measure_large_report(results: Path, output: Path) -> Metrics:
    """Time writing and opening the report of ten copies of `results`, linked into `output`."""
    (output / "spans").mkdir(parents=True)
    for index, shard in enumerate(sorted((results / "spans").iterdir()) * 10):
        (output / "spans" / f"part-{index:07}.parquet").hardlink_to(shard)
    manifest = read_json(results / "manifest.json")
    manifest["counts"] = {name: 10 * count for name, count in manifest["counts"].items()}
    write_json(output / "manifest.json", manifest)
    profile, page = _profile_command(COMMAND, "report", output), output / "report.html"
    with start_chromium() as browser:
        _, seconds = time_call(browser.get, page.as_uri())  # It returns after the page's script.
        assert browser.find_element("tag name", "li").is_displayed()
    return {"making": profile, "opening_seconds": seconds, "page_bytes": page.stat().st_size}


if __name__ == "__main__":
    run_parts(__doc__, measure_shell, measure_readers, measure_exports)
