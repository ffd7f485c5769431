import json

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.support.detection import detect_span_texts
from tests.support.training import plan_training, train_model
from toxspans import Detector, ToxspansError


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"architecture": "bilstm"},
        {"architecture": "bilstm", "pooling": "max", "lstm_layers": 2},
    ],
)
def test_classifier_supports_lime_and_erasure(base_model, labelled_file, tmp_path, options):
    train_model(
        "classifier", tmp_path, base_model=base_model, train=labelled_file, min_steps=120, **options
    )
    assert json.loads((tmp_path / "toxspans.json").read_text())["dev"]["pr_auc"] > 0.95
    for keywords in ({}, {"method": "erasure"}, {"method": "erasure", "erase": "tokens"}):
        detector = Detector(model=tmp_path, **keywords)
        assert detect_span_texts(detector, "what a Stupid plan this is") == ["Stupid"]
        assert detect_span_texts(detector, "what a good plan this is") == []
    assert detector.detect("")[0].error is None
    assert detector.detect("you idiot")[0] == detector.detect(["you idiot", "a " * 12])[0]


def test_frozen_layers_keep_their_weights(base_model, labelled_file, tmp_path):
    train_model("classifier", tmp_path, base_model=base_model, train=labelled_file, frozen_layers=1)
    before, after = (
        load_file(f"{directory}/model.safetensors") for directory in (base_model, tmp_path)
    )
    for name in (name for name in before if name.startswith("bert.")):
        is_frozen = "embeddings" in name or "layer.0." in name
        assert np.array_equal(before[name], after[name]) == is_frozen, name
    with pytest.raises(ToxspansError, match="the model has 2 layers"):
        plan_training("tagger", base_model=base_model, train=labelled_file, frozen_layers=3)
