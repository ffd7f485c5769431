"""Times LIME and erasure against the lime package, SHAP and Captum, and checks their agreement."""

import re
from pathlib import Path

import numpy as np
import shap
import torch
from captum.attr import FeatureAblation

from benchmarks.common import MODEL, BatchFunction, Metrics, run_parts, time_interleaved
from benchmarks.data import sample_held_out_texts
from benchmarks.reference_model import ReferenceModel
from benchmarks.stock_scores import (
    COMPARED_THRESHOLDS,
    compute_agreement,
    run_stock_lime,
)
from toxspans import Detection, Detector
from toxspans.methods.attribution.lime_population import STOCK_SAMPLE_COUNT

_TIMED_SAMPLES = 128
"""The lime package's cost is linear in its samples, so it is timed on two batches and scaled."""


def _run_captum(text: str, model: ReferenceModel) -> np.ndarray:
    """Score the same deletions as our erasure, in batches of 64."""
    pieces = re.split(r"(\S+)", text)  # The odd indices are words.

    def forward(masks: torch.Tensor) -> torch.Tensor:
        variants = [
            "".join(piece for i, piece in enumerate(pieces) if i % 2 == 0 or mask[i // 2])
            for mask in masks.tolist()
        ]
        return torch.from_numpy(model.predict(variants)[:, 0])

    full_mask = torch.ones(1, len(pieces) // 2)
    return np.asarray(FeatureAblation(forward).attribute(full_mask, perturbations_per_eval=64)[0])


def _get_feature_scores(detection: Detection) -> list[float]:
    """Return the score of each distinct word, in the order of `run_stock_lime`."""
    text, words = detection.text or "", detection.words or []
    return list({text[word.start : word.end]: word.score for word in words}.values())


def _create_detectors(model: ReferenceModel) -> dict[str, Detector]:
    detectors = {
        name: Detector("lime", MODEL, raw=True, min_toxicity=0, **thresholds)
        for name, thresholds in COMPARED_THRESHOLDS.items()
    }
    # Our estimator on the reference model separates the estimator's speedup from the engine's.
    hybrid = Detector(**detectors["lime_0.2"].settings, threads=1)
    hybrid._method.classifier.compute_log_odds = model.compute_log_odds  # type: ignore[attr-defined]
    return detectors | {
        "lime_defaults": Detector("lime", MODEL, min_toxicity=0),
        "erasure": Detector("erasure", MODEL, raw=True, min_toxicity=0),
        "erasure_defaults": Detector("erasure", MODEL, min_toxicity=0),
        "lime_0.2_plain_engine": hybrid,
    }


def measure_speed(data_directory: Path, temp_directory: Path) -> Metrics:
    """Return each library's seconds on the held-out comments, our speedups, and the agreement."""
    texts, model = sample_held_out_texts(data_directory), ReferenceModel()
    explainer = shap.Explainer(lambda variants: model.predict(variants)[:, 0], model.tokenizer)
    detectors = _create_detectors(model)
    functions: dict[str, BatchFunction] = {
        **{name: detector.detect for name, detector in detectors.items()},
        "stock": lambda batch: [
            run_stock_lime(text, model.predict, 0, _TIMED_SAMPLES) for text in batch
        ],
        "shap": lambda batch: [explainer([text], silent=True) for text in batch],
        "captum": lambda batch: [_run_captum(text, model) for text in batch],
    }
    outputs, seconds = time_interleaved(functions, texts, 5)
    seconds["stock"] *= STOCK_SAMPLE_COUNT / _TIMED_SAMPLES

    def compute_speedups(library: str, method: str) -> dict[str, float]:
        return {name: seconds[library] / seconds[name] for name in detectors if method in name}

    erasure_scores = [word.score for detection in outputs["erasure"] for word in detection.words]
    errors = np.array(erasure_scores) - np.concatenate(outputs["captum"])
    return {
        "comments": len(texts),
        "seconds": seconds,
        "times_faster_than_stock": compute_speedups("stock", "lime"),
        "times_faster_than_shap": compute_speedups("shap", "lime"),
        "times_faster_than_captum": compute_speedups("captum", "erasure"),
        "agreement_with_stock": {
            name: compute_agreement(list(map(_get_feature_scores, outputs[name])), **thresholds)
            for name, thresholds in COMPARED_THRESHOLDS.items()
        },
        "erasure_rms_from_captum": float(np.sqrt(np.mean(errors**2))),
    }


if __name__ == "__main__":
    run_parts(__doc__, measure_speed)
