from pathlib import Path

import numpy as np
import pytest
import torch

from toxspans.models.engines.onnx_engine import OnnxEngine
from toxspans.models.engines.torch_engine import TorchEngine, load_network
from toxspans.models.networks import encoder_networks
from toxspans.models.networks.encoder_networks import BertLstm
from toxspans.models.scorer import Scorer
from toxspans.models.settings import ModelSettings
from toxspans.models.source import find_model

COMPONENTS = Path(__file__).parents[2] / "fixtures/format-1/ensemble/components"


def test_span_graph_matches_torch_network():
    directory = COMPONENTS / "span/fold-0"
    scorer = Scorer(ModelSettings(model=directory, device="cpu", precision="float32"))
    assert isinstance(scorer._engine, OnnxEngine)
    (ids,) = scorer.tokenizer.encode(["what a stupid plan"])
    engine = TorchEngine(load_network(scorer.source, "float32"), "cpu")
    expected = engine.compute_logits([ids], (1, len(ids)))
    np.testing.assert_allclose(scorer.score_texts([ids]), expected, atol=1e-5)


# The features of one text take 128 bytes: 4 tokens, 16 channels, float16.
@pytest.mark.parametrize(("max_bytes", "expected_count"), [(100, 0), (200, 1), (1000, 3)])
def test_batch_may_exceed_feature_cache(monkeypatch, max_bytes, expected_count):
    network = load_network(find_model(str(COMPONENTS / "bert-lstm/fold-0")), "float32")
    ids = torch.arange(5, 17).reshape(3, 4)
    mask = torch.ones_like(ids)
    expected = network(ids, mask).logits
    cache = encoder_networks._create_feature_cache(max_bytes)
    monkeypatch.setattr(BertLstm, "_feature_cache", cache)
    for _ in range(2):
        assert torch.equal(network(ids, mask).logits, expected)
    assert len(cache) == expected_count
    network.train()(ids, mask)
    assert len(BertLstm._feature_cache) == 3
