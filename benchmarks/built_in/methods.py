"""Measures each method's F1 and false positive rates."""

from pathlib import Path

from benchmarks.built_in.contenders import prepare_options
from benchmarks.common import Metrics
from benchmarks.data import is_clean, read_civilcom, read_gold, read_hatecheck
from benchmarks.scoring import has_spans, score_offsets, score_spans
from benchmarks.thesis.workspace import Workspace
from toxspans import Detector
from toxspans.datasets.semeval import read_predictions
from toxspans.storage.location import Location

_ENSEMBLE_SAMPLE_SIZE = 100
"""The ensemble is too slow for all clean comments."""


def measure_method(name: str, workspace: Workspace) -> Metrics:
    """Measure the contender `name` on SemEval's test split, clean comments and HateCheck."""
    detector = Detector(**prepare_options(name, workspace))
    gold = read_gold(workspace.get_file("spans-test"))
    test_metrics = score_spans(detector.stream(row.text for row in gold), gold)
    return {"test": test_metrics, **_measure_false_positives(detector, workspace.data_directory)}


def measure_ensemble(workspace: Workspace) -> Metrics:
    """Measure the model that benchmarks.ensemble trained, reusing its test predictions."""
    stack = workspace.work_directory / "ensemble" / "stack"
    gold = read_gold(workspace.get_file("spans-test"))
    predicted = read_predictions(Location.parse(stack / "predictions/test/stack.txt"), gold)
    detector = Detector(model=stack, min_toxicity=0)
    rates = _measure_false_positives(detector, workspace.data_directory, _ENSEMBLE_SAMPLE_SIZE)
    return {"test": score_offsets(predicted, gold), **rates}


def _measure_false_positives(
    detector: Detector, data_directory: Path, sample_size: int | None = None
) -> Metrics:
    comments = read_civilcom(data_directory, "test")
    texts = comments[is_clean(comments)]["text"]
    texts = texts.sample(sample_size or len(texts), random_state=0)
    statements = read_hatecheck(data_directory).query("is_identity_statement")
    statements = statements.assign(marked=has_spans(detector.stream(statements["text"])))
    return {
        "clean": has_spans(detector.stream(texts)).mean(),
        "mentions": statements["marked"].mean(),
        "mentions_by_group": statements.groupby("target_ident")["marked"].mean().to_dict(),
    }
