import pytest

from toxspans import Detection, Word
from toxspans.evaluation.metrics import RELATIVE_THRESHOLDS, tune_thresholds


def test_tuning_selects_a_relative_threshold_when_no_absolute_threshold_suffices():
    detections = [
        Detection(text="ab, cd", words=[Word(0, 2, first_score), Word(4, 6, second_score)])
        for first_score, second_score in [(0.9, 0.42), (0.3, 0.1)]
    ]
    gold = [{0, 1}, {0, 1}]
    assert tune_thresholds(detections, gold)["f1"] == pytest.approx(5 / 6)
    best = tune_thresholds(detections, gold, None, RELATIVE_THRESHOLDS)
    assert (best["f1"], best["threshold"], best["relative_threshold"]) == (1, 0.25, 0.5)
