import numpy as np
import pytest
import torch

from tests.models.reference import TEXTS, compute_reference_logits
from tests.support import tiny_models
from toxspans import Detector, ToxspansError
from toxspans.models.labels import Labels


@pytest.mark.parametrize(
    ("names", "label", "expected"),
    [
        (["neutral", "Toxic"], None, "Toxic"),
        (["severe_toxicity", "toxicity", "hate"], None, "toxicity"),
        (["nothate", "hate"], None, "hate"),
        (["LABEL_0"], None, "LABEL_0"),
        (["toxic", "threat"], "THREAT", "threat"),
    ],
)
def test_label_selection(names, label, expected):
    assert Labels.from_config({"id2label": dict(enumerate(names))}, label, None).name == expected


def test_three_exclusive_classes_without_a_toxic_label_require_label():
    config = {"id2label": dict(enumerate(["hatespeech", "normal", "offensive"]))}
    with pytest.raises(ToxspansError, match="--label to one of hatespeech, normal, offensive"):
        Labels.from_config(config, None, None)
    assert Labels.from_config(config, "hatespeech", None).name == "hatespeech"
    assert Labels.from_config(config, None, "sigmoid").name == "offensive"


def test_softmax_outputs_match_transformers(tmp_path):
    tiny_models.save_classifier(tmp_path, labels=("fine", "toxic", "spam"), initializer_range=0.2)
    detector = Detector("erasure", tmp_path, precision="float32", min_toxicity=0, raw=True)
    expected = torch.tensor(compute_reference_logits(tmp_path)).softmax(1).numpy()
    detections = detector.detect(TEXTS)
    probabilities = [list(detection.labels.values()) for detection in detections]
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)
    expected_score = expected[-1, 1] - expected[1, 1]
    assert detections[-1].words[0].score == pytest.approx(expected_score, abs=1e-4)


def test_ambiguous_label_error_lists_the_labels(tmp_path):
    tiny_models.save_classifier(tmp_path, labels=("yes", "no"))
    with pytest.raises(ToxspansError, match="--label to one of yes, no"):
        Detector(model=tmp_path)
