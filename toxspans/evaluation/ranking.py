"""Threshold-independent metrics of how well scores rank comments or characters."""

import itertools
from collections.abc import Sequence, Set
from typing import NamedTuple

import numpy as np

from toxspans.decoding.thresholds import Thresholds, expand_in_normalized_text
from toxspans.spans import Detection, are_adjacent

RECALLS = np.linspace(0.01, 1, 100)


class RankingMetrics(NamedTuple):
    """A summary of a precision-recall curve."""

    pr_auc: float
    """The average precision."""
    precisions: list[float]
    """The precision at the highest threshold that reaches each of `RECALLS`."""
    best_threshold: float
    """The minimum score of a positive prediction that maximizes F1."""


def compute_precision_recall_curve(
    scores: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute scikit-learn's `precision_recall_curve`, which the core install lacks.

    Args:
        scores: A score for each example.
        labels: Whether each example is positive. If none is, recall is 1 at every threshold.

    Returns:
        Precision, recall and the distinct scores in ascending order, which are the thresholds.
        Precision and recall end with an additional point, at 1 and 0.

    Raises:
        ValueError: `scores` is empty or has a value that is not finite.
    """
    if not len(scores) or not np.isfinite(scores).all():
        raise ValueError("scores must be non-empty and finite")
    thresholds, indices, counts = np.unique(scores, return_inverse=True, return_counts=True)
    dtype = scores.dtype if scores.dtype.kind == "f" else float  # To round as scikit-learn does.
    true_positives = np.bincount(indices, labels)[::-1].cumsum()[::-1].astype(dtype)
    precision = true_positives / counts[::-1].cumsum()[::-1].astype(dtype)
    recall = true_positives / true_positives[0] if true_positives[0] else np.ones(len(thresholds))
    return np.concatenate((precision, [1.0])), np.concatenate((recall, [0.0])), thresholds


def compute_ranking_metrics(scores: np.ndarray, labels: np.ndarray) -> RankingMetrics:
    """Summarize the precision-recall curve of `scores` against the boolean `labels`."""
    precision, recall, thresholds = compute_precision_recall_curve(scores, labels)
    indices = np.searchsorted(-recall, -RECALLS, side="right") - 1  # `recall` is descending.
    f1 = (precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    area = -np.diff(recall) @ precision[:-1]
    return RankingMetrics(
        float(area), precision[indices].round(4).tolist(), float(thresholds[f1.argmax()])
    )


def compute_binary_metrics(
    scores: np.ndarray, labels: np.ndarray, threshold: float
) -> dict[str, float]:
    """Return precision, recall and F1 of `scores >= threshold` against the boolean `labels`."""
    predicted = scores >= threshold
    true_positive_count = int(np.sum(predicted & labels))
    predicted_count, positive_count = int(predicted.sum()), int(labels.sum())
    return {
        "precision": true_positive_count / max(predicted_count, 1),
        "recall": true_positive_count / max(positive_count, 1),
        "f1": 2 * true_positive_count / max(predicted_count + positive_count, 1),
    }


def compute_character_ranking(
    detections: Sequence[Detection], gold: Sequence[Set[int]], thresholds: Thresholds, *, raw: bool
) -> RankingMetrics | None:
    """Rank all characters by their word's score. Characters with no score rank last.

    Args:
        detections: The comments with their scored words.
        gold: The gold offsets of each comment.
        thresholds: Only `min_toxicity` is used: the words of a comment below it have no score.
        raw: Do not expand words to whole words or join adjacent ones.

    Returns:
        The metrics, or None if `gold` has no offsets.
    """
    if not any(gold):
        return None
    scores = [_score_characters(detection, thresholds, raw=raw) for detection in detections]
    labels = [
        np.isin(np.arange(len(comment_scores)), list(offsets))
        for comment_scores, offsets in zip(scores, gold, strict=True)
    ]
    return compute_ranking_metrics(
        np.nan_to_num(np.concatenate(scores), neginf=-1e9), np.concatenate(labels)
    )


def _score_characters(detection: Detection, thresholds: Thresholds, *, raw: bool) -> np.ndarray:
    """Return for each character the threshold below which it is marked, at relative threshold 0."""
    text = detection.text or ""
    scores = np.full(len(text), -np.inf)
    words = (detection.words or []) if thresholds.passes_min_toxicity(detection) else []
    if not raw:
        words = expand_in_normalized_text(text, words)
    for word in words:
        scores[word.start : word.end] = np.maximum(scores[word.start : word.end], word.score)
    if not raw:
        for left, right in itertools.pairwise(words):
            if left.end < right.start and are_adjacent(text, left, right):
                scores[left.end : right.start] = min(scores[left.end - 1], scores[right.start])
    return scores
