import numpy as np
import pytest

from toxspans.methods.joint_decoding import decode_joint_logits
from toxspans.models.labels import Labels
from toxspans.models.tokenizer import TokenizedText

LABELS = Labels(["toxic", "insult", "threat"], "sigmoid", 0)
WINDOWS = [
    TokenizedText([0, 1, 1], [(0, 0), (start, start + 2), (start + 3, start + 5)])
    for start in (0, 6)
]


def decode_scores(toxicities, **options):
    """Decode two windows whose words both have the probabilities 0.3 and 0.15."""
    probabilities = np.array(
        [[[score, 0.2, 0.1], [0.3, 0.1, 0.2], [0.15, 0.2, 0.1]] for score in toxicities]
    )
    logits = list(np.log(probabilities / (1 - probabilities)))
    detection = decode_joint_logits("aa bb cc dd", WINDOWS, logits, LABELS, 0, raw=False, **options)
    assert detection.toxicity == pytest.approx(max(toxicities))
    assert [word.type for word in detection.words] == ["threat", "insult"] * 2
    return [word.score for word in detection.words]


def test_word_scores_are_unchanged_without_a_minimum():
    assert decode_scores([0.9, 0.1]) == pytest.approx([0.3, 0.15] * 2)


@pytest.mark.parametrize(
    ("toxicities", "expected"),
    [
        ([0.9, 0.6], [0.6, 0.3, 0.6, 0.3]),
        ([0.9, 0.1], [0.6, 0.3, 0.03, 0.015]),
        ([0.4, 0.1], [0.3, 0.15, 0.03, 0.015]),
    ],
)
def test_each_toxic_window_reaches_the_minimum_and_clean_windows_fall(toxicities, expected):
    assert decode_scores(toxicities, min_best_score=0.6) == pytest.approx(expected)
