"""Measures a joint model, for the table that compares it before and after fine-tuning."""

from collections.abc import Sequence
from statistics import fmean

from toxspans.detector import Detector
from toxspans.evaluation.metrics import collect_offsets, compute_f1
from toxspans.severity import TOXIC_THRESHOLD
from toxspans.training.distil.dataset import MIN_DEV_ROWS
from toxspans.training.distil.example import DistillationExample
from toxspans.training.distil.model_written import read_model_written


def measure_model(
    detector: Detector,
    corrections: Sequence[DistillationExample],
    dev: Sequence[DistillationExample],
) -> dict[str, float]:
    """Return the metrics of `detector` on `corrections`, on `dev` and on model-written comments.

    A dev metric is omitted unless `MIN_DEV_ROWS` comments have the labels that it needs.
    """
    fit = _score_examples(detector, corrections, min_count=1)
    metrics = {f"{name} on the corrections (training fit)": value for name, value in fit.items()}
    for name, value in _score_examples(detector, dev, MIN_DEV_ROWS).items():
        metrics[f"dev {name}"] = value
    held_out = read_model_written("dev")
    for name, examples in (
        ("threats", [example for example in held_out if example.scores["threat"]]),
        ("harmless comments", [example for example in held_out if not example.toxicity]),
    ):
        detections = detector.stream(example.text for example in examples)
        metrics[f"share of held-out {name} marked"] = fmean(bool(item.spans) for item in detections)
    return metrics


def _score_examples(
    detector: Detector, examples: Sequence[DistillationExample], min_count: int
) -> dict[str, float]:
    """Return the span F1 or, if too few `examples` have word labels, the comment accuracy."""
    tagged = [example for example in examples if example.spans is not None]
    has_only_comment_labels = len(tagged) < len(examples) and not any(e.offsets for e in tagged)
    if len(tagged) >= min_count and not has_only_comment_labels:
        pairs = zip(detector.stream(example.text for example in tagged), tagged, strict=True)
        return {"f1": fmean(compute_f1(collect_offsets(a.spans), b.offsets) for a, b in pairs)}
    if len(examples) < min_count:
        return {}
    detections = detector.stream(example.text for example in examples)
    is_correct = (
        ((detection.toxicity or 0) >= TOXIC_THRESHOLD) == (example.toxicity >= TOXIC_THRESHOLD)
        for detection, example in zip(detections, examples, strict=True)
    )
    return {"accuracy": fmean(is_correct)}
