"""Tunes toxic-bert's thresholds in toxspans/methods/default_thresholds.py, on dev data only."""

import itertools
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import MODEL, Metrics, run_parts
from benchmarks.data import is_clean, read_civilann, read_civilcom
from benchmarks.scoring import collect_toxicities
from toxspans import Detector
from toxspans.decoding.thresholds import Thresholds
from toxspans.evaluation.metrics import evaluate_thresholds

_FALSE_POSITIVE_RATE = 0.023
"""Leaves a margin for sampling error below the 3% of clean comments that may get a span."""


def _tune_min_toxicity(clean_texts: pd.Series) -> float:
    toxicities = collect_toxicities(Detector("lime", MODEL, min_toxicity=1).stream(clean_texts))
    return float(np.ceil(100 * np.quantile(toxicities, 1 - _FALSE_POSITIVE_RATE)) / 100)


def _tune_word_thresholds(detector: Detector, dev: pd.DataFrame, min_toxicity: float) -> Metrics:
    """Return the thresholds with the best mean of the F1 at `min_toxicity` and the F1 at 0."""
    detections = detector.detect(dev["text"])
    gold = [set(json.loads(offsets)) for offsets in dev["spans"]]

    def compute_f1(*thresholds: float) -> float:
        return evaluate_thresholds(Thresholds(*thresholds), detections, gold, raw=False)["f1"]

    grid = itertools.product((0.01, 0.02, 0.05, 0.1, 0.2, 0.3), (0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8))
    scores = {pair: (compute_f1(min_toxicity, *pair), compute_f1(0, *pair)) for pair in grid}
    best_pair = max(scores, key=lambda pair: sum(scores[pair]))
    f1, unfiltered_f1 = scores[best_pair]
    thresholds = asdict(Thresholds(min_toxicity, *best_pair))
    return thresholds | {"f1": f1, "f1_explaining_all": unfiltered_f1}


def measure_thresholds(data_directory: Path, temp_directory: Path) -> Metrics:
    """Tune `min_toxicity` on clean CivilCom comments, and the word thresholds on CivilAnn."""
    train, trial = (read_civilann(data_directory, split) for split in ("train", "trial"))
    dev = train[~train["text"].isin(trial["text"])].sample(600, random_state=1)
    comments = pd.concat(read_civilcom(data_directory, split) for split in ("dev", "train"))
    clean_texts = comments[is_clean(comments)]["text"]
    min_toxicity = _tune_min_toxicity(clean_texts)
    lime = Detector("lime", MODEL, min_toxicity=0, all_thresholds=True)
    erasure = Detector("erasure", MODEL, min_toxicity=0)
    return {
        "clean_comments": len(clean_texts),
        "toxic_comments": len(dev),
        "lime": _tune_word_thresholds(lime, dev, min_toxicity),
        "erasure": _tune_word_thresholds(erasure, dev, min_toxicity),
    }


if __name__ == "__main__":
    run_parts(__doc__, measure_thresholds)
