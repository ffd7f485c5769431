"""Reproduces Burtenshaw and Kestemont (2021). It trains only the folds that are not saved."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.baselines import PREDICTIONS
from benchmarks.common import RESULTS, create_parser
from benchmarks.pages import fill_tables
from toxspans.datasets.labelled import read_span_rows
from toxspans.datasets.probabilities import FoldProbabilities
from toxspans.datasets.semeval import read_predictions
from toxspans.evaluation.analysis import Analysis
from toxspans.reports.analysis import write_analysis
from toxspans.storage.location import Location

type Rows = Iterator[dict[str, Any]]

_JOB_SCRIPT = Path(__file__).parents[1] / "jobs" / "train_ensemble.py"
_RESULTS_DIRECTORY = RESULTS / "ensemble"
_PROBABILITIES_DIRECTORY = _RESULTS_DIRECTORY / "probabilities"
_FOLD_COUNT = 3
_ONE_EPOCH = "epochs=1 batch-tokens=512"
_UPPER_LAYERS = f"{_ONE_EPOCH} learning-rate=1e-4 frozen-layers"
_COMPONENTS = {
    "albert": f"{_ONE_EPOCH} train-size=3000",
    "roberta": f"{_UPPER_LAYERS}=8 train-size=4200",
    "toxic-bert": f"base-model=unitary/toxic-bert {_UPPER_LAYERS}=9",
    "siamese": "",
    "bert-lstm": "",
}
"""The `--set` value of each component."""
_TRIAL_COUNTS = {"siamese": 10, "stack": 12}
_UNANIMOUS_STACK = "stack-agreed"
_PAPER_TEST_F1 = {
    "stack": 0.6755,
    "albert": 0.672,
    "roberta": 0.662,
    "toxic-bert": 0.673,
    "siamese": 0.637,
    "bert-lstm": 0.634,
    "spacy": 0.6305,
    "lexicon": 0.4161,
}
_SETTING_COLUMNS = {
    "Dropout": "dropout",
    "Epochs": "epochs",
    "Layers": "head_layers",
    "Nodes": "head_size",
    "Toxic weight": "toxic_weight",
    "Rate": "learning_rate",
    "Context": "context",
}


def _run_job(data: Path, output: Path, *flags: str) -> None:
    splits = {"train": "train", "dev": "trial", "test": "test"}
    arguments = [f"--{flag}={data}/civilann/tsd_{split}.csv" for flag, split in splits.items()]
    arguments += [f"--folds={_FOLD_COUNT}", f"--output={output}", "--overwrite", *flags]
    if _PROBABILITIES_DIRECTORY.exists():
        arguments.append(f"--probabilities={_PROBABILITIES_DIRECTORY}")
    subprocess.run([sys.executable, _JOB_SCRIPT, *arguments], check=True)


def _has_all_folds(name: str) -> bool:
    return len(list(_PROBABILITIES_DIRECTORY.glob(f"{name}/*.parquet"))) == _FOLD_COUNT


def _train_component(name: str, data: Path, work: Path) -> None:
    flags = [f"--components={name}", f"--set={_COMPONENTS[name]}", "--no-stack"]
    try:
        _run_job(data, work / name, *flags, f"--trials={_TRIAL_COUNTS.get(name, 0)}")
    finally:
        for file in work.glob(f"{name}/components/{name}/*.parquet"):
            Location.parse(_PROBABILITIES_DIRECTORY / name / file.name).write(file.read_bytes())


def _train_stacks(data: Path, work: Path) -> dict[str, Path]:
    """Return the stacks' output directories by name. They are trained only on all components."""
    names = list(filter(_has_all_folds, _COMPONENTS))
    components_flag, output = f"--components={','.join(names)}", work / "stack"
    stacks = {}
    if len(names) == len(_COMPONENTS):
        stacks = {"stack": output, _UNANIMOUS_STACK: work / _UNANIMOUS_STACK}
        _run_job(data, output, components_flag, f"--trials={_TRIAL_COUNTS['stack']}")
        raters_flag = f"--unanimous-raters={data}/civilann/raters.parquet"
        _run_job(data, stacks[_UNANIMOUS_STACK], components_flag, raters_flag)
        shutil.copy(output / "toxspans.json", _RESULTS_DIRECTORY)
    else:
        _run_job(data, output, components_flag, "--no-stack")
    shutil.copy(output / "components.json", _RESULTS_DIRECTORY)
    for stack in stacks.values():  # A stack needs the folds' models to score new text.
        for name in names:
            source, target = work / name / "components" / name, stack / "components" / name
            if source.exists() and not target.exists():
                shutil.copytree(source, target, copy_function=os.link)
    return stacks


def _analyse_predictions(data: Path, work: Path, stacks: dict[str, Path]) -> None:
    for split, job_split in (("trial", "dev"), ("test", "test")):
        gold = read_span_rows(Location.parse(data / "civilann" / f"tsd_{split}.csv"))
        directories = work / "stack" / "predictions" / job_split, PREDICTIONS / split
        files = {file.stem: file for directory in directories for file in directory.iterdir()}
        files = {name: files[name] for name in _PAPER_TEST_F1 if name in files}
        files |= {name: stacks[name] / "predictions" / job_split / "stack.txt" for name in stacks}
        systems = {name: read_predictions(Location.parse(files[name]), gold) for name in files}
        output = Location.parse(_RESULTS_DIRECTORY / split)
        write_analysis(Analysis(gold, systems), list(systems), output)


def _read_result(name: str) -> Any:
    return json.loads((_RESULTS_DIRECTORY / name).read_text())


def _read_analysis_table(title: str, split: str = "test") -> Any:
    return _read_result(f"{split}/analysis.json")[title]


def _tabulate_scores() -> Rows:
    trial, test = (
        {row["system"]: row for row in _read_analysis_table("Scores", split)}
        for split in ("trial", "test")
    )
    report = {row["model"]: row for row in _read_result("components.json")}
    for name, paper_f1 in (_PAPER_TEST_F1 | {_UNANIMOUS_STACK: None}).items():
        scores = test.get(name)
        yield {
            "Model": name,
            "Out-of-fold F1": report.get(name, {}).get("out-of-fold f1"),
            "Trial F1": scores and trial[name]["f1"],
            "Test F1": "{f1:.3f} ({95% interval})".format(**scores) if scores else "not run",
            "Test P, R": scores and "{precision:.3f}, {recall:.3f}".format(**scores),
            "Paper: test F1": paper_f1 and str(paper_f1),
        }


def _tabulate_settings() -> Rows:
    directory = Location.parse(_PROBABILITIES_DIRECTORY)
    cards = {
        name: FoldProbabilities.read(directory / name / "fold-0.parquet").model
        for name in filter(_has_all_folds, _COMPONENTS)
    }
    if (_RESULTS_DIRECTORY / "toxspans.json").exists():
        cards["stack"] = _read_result("toxspans.json")
    for name, card in cards.items():
        values = {column: card["settings"].get(key) for column, key in _SETTING_COLUMNS.items()}
        yield {"Model": name, "Trials": _TRIAL_COUNTS.get(name, 0), **values}


def main() -> None:
    """Train what is missing, analyse the predictions, and update the tables of the manual."""
    argument_parser = create_parser(__doc__)
    argument_parser.add_argument(
        "--work", type=Path, required=True, help="the directory for the trained models"
    )
    argument_parser.add_argument(
        "--only", nargs="*", choices=_COMPONENTS, default=list(_COMPONENTS)
    )
    arguments = argument_parser.parse_args()
    data, work = arguments.data, arguments.work
    for name in arguments.only:
        if not _has_all_folds(name):
            _train_component(name, data, work)
    _analyse_predictions(data, work, _train_stacks(data, work))
    tables = {
        "words": partial(_read_analysis_table, "Gold words"),
        "decisions": partial(_read_analysis_table, "Word by word"),
    }
    fill_tables(
        "ensemble.md", {"scores": _tabulate_scores, "settings": _tabulate_settings, **tables}
    )


if __name__ == "__main__":
    main()
