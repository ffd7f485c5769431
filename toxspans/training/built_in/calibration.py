"""Quantizes the student, and tunes its thresholds on dev data with the engine that runs it."""

import itertools
import json
import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean

import numpy as np
from safetensors.numpy import load_file, save_file

from toxspans.decoding.thresholds import Thresholds
from toxspans.detector import Detector
from toxspans.evaluation.metrics import evaluate_thresholds
from toxspans.methods.joint_decoding import raise_best_score
from toxspans.methods.model_lookup import EXPLAINERS
from toxspans.models import card
from toxspans.models.built_in import pack_model, unpack_model
from toxspans.models.source import MIN_BEST_SCORE_KEY, find_model
from toxspans.severity import TOXIC_THRESHOLD
from toxspans.spans import Detection
from toxspans.storage.location import Location
from toxspans.training.built_in.settings import BuiltInSettings
from toxspans.training.distil.example import DistillationExample

type DevSets = Sequence[Sequence[DistillationExample]]

_BASE_WEIGHT = 0.25
_EXPLAINER_DEV_SIZE = 60
"""Comments from each dev set. Explaining one takes as long as tagging a hundred."""
_TAGGER_THRESHOLDS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6)
_TAGGER_RATIOS = (0.6, 0.7, 0.8, 0.9)
"""Of the threshold to the minimum best score: the relative threshold of a weak comment."""
_EXPLAINER_THRESHOLDS = (0.005, 0.01, 0.02)
"""They are low, so that a toxic comment has a span even where the model saturates."""
_EXPLAINER_RELATIVE_THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7)


def calibrate_model(
    student: str,
    base: str | None,
    clean_texts: Sequence[str],
    settings: BuiltInSettings,
    dev_sets: DevSets,
    output: Path,
) -> None:
    """Write the packed form of `student` to `output`, with default thresholds in its card.

    Args:
        student: The trained model's directory.
        base: The directory of the model that `student` continues without a teacher, or None.
        clean_texts: Comments that no rater found toxic.
        settings: Its `clean_share` of `clean_texts` is to get a toxicity of 0.5 or more.
        dev_sets: Comments with spans. Word thresholds maximize the mean of the sets' F1.
        output: An empty directory.
    """
    with tempfile.TemporaryDirectory() as scratch:
        weights = Path(shutil.copytree(find_model(student).directory, Path(scratch) / "student"))
        if base:
            interpolate_weights(weights, find_model(base).directory)
        pack_model(weights, output)
        model = Path(shutil.copytree(unpack_model(output), Path(scratch) / "model"))
        _set_min_best_score(model, 0)
        _shift_toxicity(model, clean_texts, settings.clean_share)
        threshold, min_best_score, f1 = _tune_tagger(model, dev_sets)
        _set_min_best_score(model, min_best_score)
        thresholds = {"tagger": Thresholds(TOXIC_THRESHOLD, threshold, 0)}
        metrics = {"tagger_f1": f1}
        for method in EXPLAINERS:
            thresholds[method], metrics[f"{method}_f1"] = _tune_explainer(method, model, dev_sets)
        content = card.read_card(Location.parse(model)) | {
            "dev": metrics,
            "thresholds": {
                "toxic": {method: asdict(value) for method, value in thresholds.items()}
            },
        }
        card.write_card(Location.parse(model), content)
        pack_model(model, output)


def interpolate_weights(model: Path, base: Path) -> None:
    """Move the weights of `model` part of the way back to those of `base`.

    This restores much of what a short fine-tuning run forgets (Wortsman et al., 2022).
    """
    weights, base_weights = (load_file(path / "model.safetensors") for path in (model, base))
    for name, array in weights.items():
        weights[name] = array + _BASE_WEIGHT * (base_weights[name] - array)
    save_file(weights, model / "model.safetensors", {"format": "pt"})


def _set_min_best_score(model: Path, value: float) -> None:
    config = json.loads((file := model / "config.json").read_text())
    file.write_text(json.dumps(config | {MIN_BEST_SCORE_KEY: value}, indent=2) + "\n")


def _shift_toxicity(model: Path, clean_texts: Sequence[str], clean_share: float) -> None:
    """Shift the bias, so that one threshold decides both what is toxic and what gets spans."""
    detections = Detector(model=model, device="cpu", min_toxicity=1).detect(clean_texts)
    quantile = np.quantile([detection.toxicity or 0 for detection in detections], 1 - clean_share)
    weights = load_file(file := model / "model.safetensors")
    weights["classifier.bias"][0] -= math.log(quantile / (1 - quantile))
    save_file(weights, file, {"format": "pt"})


def _detect(detector: Detector, dev_sets: DevSets) -> list[list[Detection]]:
    return [detector.detect(example.text for example in examples) for examples in dev_sets]


def _compute_mean_f1(
    thresholds: Thresholds, detections: Sequence[Sequence[Detection]], dev_sets: DevSets
) -> float:
    return fmean(
        evaluate_thresholds(
            thresholds, items, [example.offsets for example in examples], raw=False
        )["f1"]
        for items, examples in zip(detections, dev_sets, strict=True)
    )


def _tune_tagger(model: Path, dev_sets: DevSets) -> tuple[float, float, float]:
    """Return the best threshold and minimum best score, and their F1."""
    detections = _detect(
        Detector(model=model, device="cpu", min_toxicity=TOXIC_THRESHOLD), dev_sets
    )
    scores = {}
    for threshold, ratio in itertools.product(_TAGGER_THRESHOLDS, _TAGGER_RATIOS):
        minimum = round(threshold / ratio, 3)
        rescaled = [
            [replace(item, words=raise_best_score(item.words or [], minimum)) for item in items]
            for items in detections
        ]
        thresholds = Thresholds(TOXIC_THRESHOLD, threshold, 0)
        scores[threshold, minimum] = _compute_mean_f1(thresholds, rescaled, dev_sets)
    best = max(scores, key=scores.__getitem__)
    return *best, scores[best]


def _tune_explainer(method: str, model: Path, dev_sets: DevSets) -> tuple[Thresholds, float]:
    dev_sets = [examples[:_EXPLAINER_DEV_SIZE] for examples in dev_sets]
    precision = {"all_thresholds": True} if method == "lime" else {}
    detector = Detector(method, model, device="cpu", min_toxicity=TOXIC_THRESHOLD, **precision)
    detections = _detect(detector, dev_sets)
    grid = itertools.product(
        [TOXIC_THRESHOLD], _EXPLAINER_THRESHOLDS, _EXPLAINER_RELATIVE_THRESHOLDS
    )
    scores = {
        thresholds: _compute_mean_f1(thresholds, detections, dev_sets)
        for thresholds in itertools.starmap(Thresholds, grid)
    }
    return max(scores.items(), key=lambda item: item[1])
