"""Character-level metrics: those of SemEval-2021 Task 5 and of Katsiolis's thesis.

Throughout, `predicted` and `gold` hold one set of character offsets for each comment.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

import numpy as np

from toxspans.decoding.thresholds import Thresholds
from toxspans.spans import Detection, Span, Word, select_words

_RESAMPLE_COUNT = 2000
RELATIVE_THRESHOLDS = (0.0, 0.4, 0.5, 0.6, 0.7, 0.75)
"""The candidates for tuning. Higher values drop the weaker insults of a comment with several."""


@dataclass(frozen=True)
class SpanMetrics:
    """The span metrics, with 95% bootstrap intervals over comments.

    The field names are the keys of `toxspans evaluate --json`.
    """

    comments: int
    f1: float
    """The official score: the mean of the comments' F1."""
    f1_interval: tuple[float, float]
    micro_precision: float
    micro_recall: float
    micro_f1: float
    micro_f1_interval: tuple[float, float]
    pr_auc: float | None


def collect_offsets(spans: Iterable[Span | Word]) -> frozenset[int]:
    """Return the offsets of all characters in `spans`."""
    return frozenset(offset for span in spans for offset in range(span.start, span.end))


def compute_f1(predicted: Set[int], gold: Set[int]) -> float:
    """Return the F1 (Dice coefficient) of one comment's offsets. Two empty sets score 1."""
    return 2 * len(predicted & gold) / (len(predicted) + len(gold)) if predicted or gold else 1.0


def compute_span_metrics(predicted: Sequence[Set[int]], gold: Sequence[Set[int]]) -> SpanMetrics:
    """Return the metrics of `predicted` against `gold`, except `pr_auc`, which needs scores."""
    counts, rng = _count_offsets(predicted, gold), np.random.default_rng(0)
    samples = [_aggregate_counts(rng.choice(counts, len(counts))) for _ in range(_RESAMPLE_COUNT)]
    return SpanMetrics(
        comments=len(counts),
        f1_interval=compute_interval([sample["f1"] for sample in samples]),
        micro_f1_interval=compute_interval([sample["micro_f1"] for sample in samples]),
        pr_auc=None,
        **_aggregate_counts(counts),
    )


def bootstrap_means(values: np.ndarray) -> list[float]:
    """Return the means of seeded bootstrap resamples of `values`."""
    rng = np.random.default_rng(0)
    return [rng.choice(values, len(values)).mean() for _ in range(_RESAMPLE_COUNT)]


def compute_interval(samples: Sequence[float]) -> tuple[float, float]:
    """Return the 95% percentile interval of `samples`."""
    low, high = np.percentile(samples, (2.5, 97.5))
    return float(low), float(high)


def evaluate_thresholds(
    thresholds: Thresholds, detections: Sequence[Detection], gold: Sequence[Set[int]], *, raw: bool
) -> dict[str, float]:
    """Return the official F1 and the micro metrics of `detections` under `thresholds`.

    Intervals are omitted because they take far longer. `raw` is passed to `Thresholds.apply`.
    """
    spans = (thresholds.apply(detection, raw=raw).spans for detection in detections)
    return _aggregate_counts(_count_offsets(map(collect_offsets, spans), gold))


def tune_thresholds(
    detections: Sequence[Detection],
    gold: Sequence[Set[int]],
    thresholds: Sequence[float] | None = None,
    relative_thresholds: Sequence[float] = (0.0,),
) -> dict[str, float]:
    """Search a grid for the word thresholds with the best official F1, at `min_toxicity` 0.

    Args:
        detections: The comments with their scored words.
        gold: The gold offsets of each comment.
        thresholds: The candidates for `threshold`, by default 0.05 to 0.95. Of tied ones, the
            nearest to 0.5 is selected.
        relative_thresholds: The candidates for `relative_threshold`. Of tied ones, the first is
            selected.

    Returns:
        The metrics of `evaluate_thresholds`, with `threshold` and `relative_threshold`.
    """

    @functools.cache  # Most thresholds select the same words of a comment.
    def count_offsets(index: int, words: tuple[Word, ...]) -> np.ndarray:
        detection = Detection(text=detections[index].text, words=list(words))
        spans = Thresholds(0, -np.inf, 0).apply(detection, raw=False).spans
        return _count_offsets([collect_offsets(spans)], [gold[index]])

    def evaluate_candidate(threshold: float, relative_threshold: float) -> dict[str, float]:
        counts = [
            count_offsets(i, tuple(select_words(words, threshold, relative_threshold)))
            for i, words in enumerate(detection.words or () for detection in detections)
        ]
        candidate = {"threshold": threshold, "relative_threshold": relative_threshold}
        return _aggregate_counts(np.concatenate(counts)) | candidate

    grid = itertools.product(thresholds or [i / 20 for i in range(1, 20)], relative_thresholds)
    return max(
        itertools.starmap(evaluate_candidate, grid),
        key=lambda metrics: (metrics["f1"], -abs(metrics["threshold"] - 0.5)),
    )


def _count_offsets(predicted: Iterable[Set[int]], gold: Iterable[Set[int]]) -> np.ndarray:
    """Return a row for each comment: F1, and its true positive, predicted and gold counts."""
    pairs = zip(predicted, gold, strict=True)
    return np.array([(compute_f1(a, b), len(a & b), len(a), len(b)) for a, b in pairs])


def _aggregate_counts(counts: np.ndarray) -> dict[str, float]:
    f1_sum, true_positive_count, predicted_count, gold_count = counts.sum(axis=0).tolist()
    return {
        "f1": f1_sum / len(counts),
        "micro_precision": true_positive_count / max(predicted_count, 1),
        "micro_recall": true_positive_count / max(gold_count, 1),
        "micro_f1": 2 * true_positive_count / max(predicted_count + gold_count, 1),
    }
