"""Computes the lime package's scores at 5,000 samples, which our estimator must agree with.

Seed 0 is the reference, and uses none of our code. Seed 1 measures the package's own variance, and
uses our engine to save time. They take half an hour, so the scores are saved in results/ and a
rerun resumes.
"""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from lime.lime_text import LimeTextExplainer

from benchmarks.common import MODEL, RESULTS, Metrics, run_parts
from benchmarks.data import sample_held_out_texts
from benchmarks.reference_model import ReferenceModel
from toxspans import Word
from toxspans.detector import count_available_cpus
from toxspans.evaluation.metrics import compute_span_metrics
from toxspans.methods.default_thresholds import TOXIC_BERT_THRESHOLDS
from toxspans.models.classifier import Classifier
from toxspans.models.labels import sigmoid
from toxspans.models.settings import ModelSettings
from toxspans.spans import select_words

type Predictor = Callable[[Sequence[str]], np.ndarray]

COMPARED_THRESHOLDS: dict[str, dict[str, Any]] = {
    "lime_0.2": {"threshold": 0.2, "relative_threshold": 0},
    "lime_0.1": {"threshold": 0.1, "relative_threshold": 0},
    "lime_default_thresholds": {
        "threshold": TOXIC_BERT_THRESHOLDS["lime"].threshold,
        "relative_threshold": TOXIC_BERT_THRESHOLDS["lime"].relative_threshold,
    },
}


def run_stock_lime(text: str, predict: Predictor, seed: int, sample_count: int) -> list[float]:
    """Return the lime package's score of each distinct word of `text`, by first appearance."""
    explanation = LimeTextExplainer(random_state=seed).explain_instance(
        text, predict, labels=(0,), num_features=len(text), num_samples=sample_count
    )
    return [round(float(score), 5) for _, score in sorted(explanation.as_map()[0])]


def _get_scores_file(seed: int) -> Path:
    return RESULTS / f"stock_scores_seed{seed}.jsonl"


def _read_scores(seed: int) -> list[list[float]]:
    file = _get_scores_file(seed)
    return list(map(json.loads, file.read_text().splitlines())) if file.exists() else []


def compute_agreement(
    scores: Sequence[list[float]], threshold: float, relative_threshold: float
) -> Metrics:
    """Compare each comment's `scores` with those of seed 0.

    Returns:
        The Dice coefficients of the words that `threshold` and `relative_threshold` select, and
        the root mean square error of the scores.
    """

    def select_indices(word_scores: list[float]) -> set[int]:
        words = [Word(index, index + 1, score) for index, score in enumerate(word_scores)]
        return {word.start for word in select_words(words, threshold, relative_threshold)}

    expected = _read_scores(0)
    overlap = compute_span_metrics(
        list(map(select_indices, scores)), list(map(select_indices, expected))
    )
    errors = np.concatenate(scores) - np.concatenate(expected)
    return {
        "mean_dice": overlap.f1,
        "pooled_dice": overlap.micro_f1,
        "rms": float(np.sqrt(np.mean(errors**2))),
    }


def measure_stock_seeds(data_directory: Path, temp_directory: Path) -> Metrics:
    """Compute the scores that are not saved yet, and return the agreement of the two seeds."""
    texts = sample_held_out_texts(data_directory)
    classifier = Classifier(ModelSettings(model=MODEL), count_available_cpus())
    predictors: list[Predictor] = [
        ReferenceModel("bfloat16").predict_unpadded,
        lambda variants: sigmoid(classifier.compute_log_odds(variants))[:, None],
    ]
    for seed, predict in enumerate(predictors):
        for text in texts[len(_read_scores(seed)) :]:
            scores = run_stock_lime(text, predict, seed, sample_count=5000)
            with _get_scores_file(seed).open("a") as file:
                print(json.dumps(scores), file=file)
    return {
        name: compute_agreement(_read_scores(1), **thresholds)
        for name, thresholds in COMPARED_THRESHOLDS.items()
    }


if __name__ == "__main__":
    run_parts(__doc__, measure_stock_seeds)
