"""Runs jobs in a work directory. Each job resumes, and does nothing if it has finished."""

import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import Metrics, make_job_command, read_json
from benchmarks.thesis.data import write_files
from toxspans.detector import count_available_cpus
from toxspans.results.store import Results
from toxspans.storage.location import Location

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_BILSTM_FLAGS = (
    "--architecture bilstm --pooling max --epochs 2 --batch-tokens 2048 --weight-column weight"
)
_CLASSIFIER_FLAGS = {
    "bert": "--frozen-layers 8 --learning-rate 1.5e-4",
    "toxic-bert": "--base-model unitary/toxic-bert --frozen-layers 9 --learning-rate 1.5e-4 "
    "--batch-tokens 1024",
    "minilm": f"--base-model {SMALL_ENCODER} --learning-rate 1e-4 --weight-column weight",
    "bilstm": _BILSTM_FLAGS,
    "bilstm-leaked": _BILSTM_FLAGS,
}
_CPU_COUNT_FILE = ".cores"


@dataclass(frozen=True)
class Workspace:
    """The public data, and a directory for the splits, models and results made from it."""

    data_directory: Path
    work_directory: Path

    def get_file(self, name: str) -> Path:
        """Return the CSV file of the split `name`. The first call writes all splits."""
        directory = self.work_directory / "files"
        if not (done_marker := directory / "written").exists():
            write_files(self.data_directory, directory)
            done_marker.touch()
        return directory / f"{name}.csv"

    def run_job(self, job: str, output_name: str, flags: str = "", **options: object) -> Path:
        """Run `job` with `flags` and `options`, and return its directory, `output_name`."""
        output = self.work_directory / output_name
        command = make_job_command(job, *shlex.split(flags), **options, output=output)
        subprocess.run(command, check=True)
        if not (cpu_count_file := output / _CPU_COUNT_FILE).exists():
            cpu_count_file.write_text(str(count_available_cpus()))
        return output

    def train_on_spans(self, job: str, output_name: str, flags: str, **options: object) -> Path:
        """Call `run_job` with CivilAnn's training and dev splits."""
        files = {split: self.get_file(f"spans-{split}") for split in ("train", "dev")}
        return self.run_job(job, output_name, flags, **files, **options)

    def train_classifier(self, name: str) -> Path:
        """Train the comment classifier `name`, and return its directory."""
        dev_split = "comments-short-dev" if name == "toxic-bert" else "comments-dev"
        files = {"train": self.get_file(f"{name}-train"), "dev": self.get_file(dev_split)}
        return self.run_job("train_classifier", name, _CLASSIFIER_FLAGS[name], **files)

    def detect_spans(self, job: str, name: str, model: Path, split: str, flags: str = "") -> Path:
        """Run the detection `job` on `split`, and return its directory, `name`-`split`."""
        return self.run_job(job, f"{name}-{split}", flags, model=model, input=self.get_file(split))

    def sweep_thresholds(self, results: Path, split: str) -> list[Metrics]:
        """Return the metrics of `results` on `split` for each pair of thresholds."""
        files = {"predictions": results, "gold": self.get_file(split)}
        output = self.run_job("sweep_thresholds", f"{results.name}-sweep", "", **files)
        return list(read_json(output / "table.json"))


def compute_cpu_minutes(output: Path) -> float:
    """Return the CPU time of the training steps, or of the detection job, that wrote `output`."""
    if (card_file := output / "toxspans.json").exists():
        seconds = read_json(card_file)["training"]["seconds_in_steps"]
    else:
        seconds = Results(Location.parse(output)).read_manifest()["seconds"]["total"]
    return float(round(seconds * read_json(output / _CPU_COUNT_FILE) / 60, 1))
