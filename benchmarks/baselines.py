"""Scores the baselines of Burtenshaw and Kestemont (2021) on SemEval's test split."""

from pathlib import Path
from typing import Any

from benchmarks.common import RESULTS, Metrics, run_parts, time_call
from benchmarks.data import read_gold
from benchmarks.scoring import score_spans
from benchmarks.thesis.workspace import Workspace
from toxspans import Detector
from toxspans.datasets.semeval import format_predictions
from toxspans.distributed.output import OutputSettings
from toxspans.distributed.training.train_baseline import run_baseline_training
from toxspans.evaluation.metrics import collect_offsets
from toxspans.storage.location import Location
from toxspans.training.settings import parse_baseline_settings

PREDICTIONS = RESULTS / "predictions"
"""Holds SPLIT/METHOD.txt, for the error analysis in benchmarks/ensemble.py."""


def _train_and_score(
    workspace: Workspace, threshold: float | None = None, **options: Any
) -> Metrics:
    files = {split: workspace.get_file(f"spans-{split}") for split in ("train", "dev")}
    output = OutputSettings(output=str(workspace.work_directory / "model"), overwrite=True)
    settings = parse_baseline_settings(options | files)
    card, training_seconds = time_call(run_baseline_training, settings, output)
    gold = read_gold(workspace.get_file("spans-test"))
    detector = Detector(model=output.output, threshold=threshold, min_toxicity=0)
    detections, scoring_seconds = time_call(detector.detect, [row.text for row in gold])
    seconds = {"training": training_seconds, "scoring": scoring_seconds}
    return {"dev": card["dev"], "test": score_spans(detections, gold), "seconds": seconds}


def _save_predictions(method: str, workspace: Workspace) -> None:
    detector = Detector(model=workspace.work_directory / "model", min_toxicity=0)
    for split in ("trial", "test"):
        texts = [row.text for row in read_gold(workspace.get_file(f"spans-{split}"))]
        predicted = [collect_offsets(detection.spans) for detection in detector.stream(texts)]
        Location.parse(PREDICTIONS / split / f"{method}.txt").write(format_predictions(predicted))


def measure_lexicon(data_directory: Path, temp_directory: Path) -> Metrics:
    """Score the lexicon with a tuned threshold, and with every word that was ever marked."""
    workspace = Workspace(data_directory, temp_directory)
    tuned = _train_and_score(workspace)
    _save_predictions("lexicon", workspace)
    untuned = _train_and_score(workspace, threshold=0, drop_stop_words=True)
    return {"tuned": tuned, "every_marked_word": untuned}


def measure_svm(data_directory: Path, temp_directory: Path) -> Metrics:
    """Score the SVM."""
    return _train_and_score(Workspace(data_directory, temp_directory), method="svm")


def measure_spacy(data_directory: Path, temp_directory: Path) -> Metrics:
    """Score the spaCy tagger."""
    workspace = Workspace(data_directory, temp_directory)
    metrics = _train_and_score(workspace, method="spacy")
    _save_predictions("spacy", workspace)
    return metrics


if __name__ == "__main__":
    run_parts(__doc__, measure_lexicon, measure_svm, measure_spacy)
