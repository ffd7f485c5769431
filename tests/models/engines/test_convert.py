import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoModelForTokenClassification

from tests.models.reference import TEXTS, compute_logits, compute_reference_logits
from tests.support import tiny_models
from toxspans import Detector, ToxspansError
from toxspans.models.classifier import Classifier
from toxspans.models.engines import convert
from toxspans.models.engines.bert_config import FAMILIES, parse_bert_config
from toxspans.models.engines.onnx_engine import OnnxEngine
from toxspans.models.engines.torch_engine import get_token_limit
from toxspans.models.settings import ModelSettings
from toxspans.models.source import find_model
from toxspans.models.tokenizer import load_pretrained_tokenizer


def load_classifier(directory):
    return Classifier(ModelSettings(model=directory, precision="float32", device="cpu"))


def update_config(directory, changes):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("model_type", "config", "has_graph"),
    [
        ("bert", {}, True),
        ("bert", {"hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 0.1}, True),
        ("bert", {"hidden_act": "relu"}, False),
        ("bert", {"is_decoder": True}, False),
        ("roberta", {}, True),
        ("xlm-roberta", {}, True),
        ("camembert", {}, True),
        ("distilbert", {"hidden_dim": 128}, True),
        ("distilbert", {"hidden_dim": 128, "sinusoidal_pos_embds": True}, True),
        ("distilbert", {"hidden_dim": 128, "activation": "relu"}, False),
        ("albert", {}, True),
        ("albert", {"num_hidden_groups": 2}, False),
        ("albert", {"inner_group_num": 2}, False),
        ("electra", {}, True),
        ("electra", {"embedding_size": 16}, True),
        ("electra", {"embedding_size": 64}, True),
        ("gpt2", {}, False),
    ],
)
def test_sequence_classifier_matches_transformers(tmp_path, model_type, config, has_graph):
    network = tiny_models.save_classifier(tmp_path, model_type, initializer_range=0.2, **config)
    classifier = load_classifier(tmp_path)
    assert isinstance(classifier._engine, OnnxEngine) == has_graph
    expected = compute_reference_logits(tmp_path)
    np.testing.assert_allclose(compute_logits(classifier), expected, atol=2e-4)
    assert classifier.max_tokens == get_token_limit(network, load_pretrained_tokenizer(tmp_path))
    assert compute_logits(classifier, ["you " * 200]).shape == (1, 2)


@pytest.mark.parametrize("model_type", FAMILIES)
def test_token_classifier_matches_transformers(tmp_path, model_type):
    config = tiny_models.save_classifier(tmp_path, model_type, initializer_range=0.2).config
    AutoModelForTokenClassification.from_config(config).save_pretrained(tmp_path)
    scorer = load_classifier(tmp_path)
    assert isinstance(scorer._engine, OnnxEngine)
    logits = np.concatenate(scorer.score_texts(scorer.tokenizer.encode(TEXTS)))
    expected = compute_reference_logits(tmp_path, AutoModelForTokenClassification)
    np.testing.assert_allclose(logits, expected, atol=2e-4)


@pytest.mark.parametrize(
    "changes",
    [
        {"position_embedding_type": "relative_key"},
        {"add_cross_attention": True},
        {"quantization_config": {"quant_method": "bitsandbytes"}},
    ],
)
def test_unimplemented_config_has_no_graph(tmp_path, changes):
    tiny_models.save_classifier(tmp_path)
    update_config(tmp_path, changes)
    assert parse_bert_config(find_model(str(tmp_path))) is None


@pytest.mark.parametrize("layout", ["float16", "bfloat16", "sharded", "gamma_beta", "pickle"])
def test_checkpoint_layout_matches_transformers(tmp_path, layout):
    network = tiny_models.save_classifier(tmp_path, initializer_range=0.2)
    (tmp_path / "model.safetensors").unlink()
    if layout == "sharded":
        network.save_pretrained(tmp_path, max_shard_size="100KB")
        assert (tmp_path / "model.safetensors.index.json").exists()
    elif layout == "gamma_beta":
        state = {
            key.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor
            for key, tensor in network.state_dict().items()
        }
        save_file(state, tmp_path / "model.safetensors", {"format": "pt"})
    elif layout == "pickle":
        torch.save(network.state_dict(), tmp_path / "pytorch_model.bin")
    else:
        network.to(getattr(torch, layout)).save_pretrained(tmp_path)
    classifier = load_classifier(tmp_path)
    assert isinstance(classifier._engine, OnnxEngine)
    expected = compute_reference_logits(tmp_path)
    np.testing.assert_allclose(compute_logits(classifier), expected, atol=2e-4)


def test_inaccurate_int8_graph_falls_back_to_float32(tmp_path, monkeypatch):
    tiny_models.save_classifier(tmp_path, initializer_range=0.3)
    monkeypatch.setattr(convert, "_MEAN_LOGIT_TOLERANCE", 1e-6)
    assert Detector(model=tmp_path, device="cpu").settings["precision"] == "float32"
    with pytest.raises(ToxspansError, match="no accurate int8"):
        Detector(model=tmp_path, precision="int8")


@pytest.mark.parametrize("precision", ["int8", "bfloat16"])
def test_encoder_without_head_is_rejected(tmp_path, precision):
    tiny_models.save_classifier(tmp_path).bert.save_pretrained(tmp_path)
    with pytest.raises(ToxspansError, match=r"not a trained classifier: it lacks classifier\.bias"):
        Detector(model=tmp_path, precision=precision)


def test_weights_that_contradict_the_config_are_rejected(tmp_path):
    tiny_models.save_classifier(tmp_path)
    update_config(tmp_path, {"id2label": {"0": "toxic"}})
    with pytest.raises(ToxspansError, match=r"classifier\.weight has the shape \(2, 64\)"):
        load_classifier(tmp_path)


def test_corrupt_weights_are_rejected(tmp_path):
    tiny_models.save_classifier(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"truncated")
    with pytest.raises(ToxspansError, match="cannot load the model"):
        load_classifier(tmp_path)
