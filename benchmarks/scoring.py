"""Scores detections against gold labels."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import asdict

import numpy as np

from benchmarks.common import Metrics
from toxspans import Detection
from toxspans.datasets.labelled import SpanRow
from toxspans.evaluation.metrics import collect_offsets, compute_interval, compute_span_metrics
from toxspans.evaluation.ranking import compute_ranking_metrics

_BOOTSTRAP_SAMPLES = 500


def score_offsets(predicted: Sequence[Set[int]], gold: Iterable[SpanRow]) -> Metrics:
    """Return the character-level metrics of the `predicted` offsets, with 95% intervals."""
    return asdict(compute_span_metrics(predicted, [row.offsets for row in gold]))


def score_spans(detections: Iterable[Detection], gold: Iterable[SpanRow]) -> Metrics:
    """Apply `score_offsets` to the spans of `detections`."""
    return score_offsets([collect_offsets(detection.spans) for detection in detections], gold)


def score_ranking(toxicities: np.ndarray, is_toxic: np.ndarray) -> Metrics:
    """Return the ranking metrics of `toxicities`, with the 95% bootstrap interval of PR-AUC."""
    count = len(is_toxic)
    samples = np.random.default_rng(0).integers(count, size=(_BOOTSTRAP_SAMPLES, count))
    areas = [compute_ranking_metrics(toxicities[rows], is_toxic[rows]).pr_auc for rows in samples]
    metrics = compute_ranking_metrics(toxicities, is_toxic)._asdict()
    return metrics | {"pr_auc_interval": compute_interval(areas)}


def collect_toxicities(detections: Iterable[Detection]) -> np.ndarray:
    """Return the toxicity of each of `detections`, or 0 if it has none."""
    return np.array([detection.toxicity or 0 for detection in detections])


def has_spans(detections: Iterable[Detection]) -> np.ndarray:
    """Return a mask of the `detections` that have a span."""
    return np.array([bool(detection.spans) for detection in detections])
