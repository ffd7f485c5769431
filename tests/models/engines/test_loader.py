import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import ByT5Tokenizer

from tests.models.reference import compute_logits, compute_reference_logits
from tests.support import tiny_models
from toxspans import Detector, ToxspansError, extras
from toxspans.models.classifier import Classifier
from toxspans.models.engines.bert_config import FAMILIES
from toxspans.models.engines.loader import has_cuda
from toxspans.models.settings import ModelSettings

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format-1"
CORE_PROGRAM = """
import sys

from toxspans.models.scorer import Scorer
from toxspans.models.settings import ModelSettings

for directory in sys.argv[1:]:
    scorer = Scorer(ModelSettings(model=directory, device="cpu"))
    assert len(scorer.score_texts(scorer.tokenizer.encode(["you idiot"]))) == 1
print({"torch", "transformers", "spacy"} & set(sys.modules))
"""


def hide_extras(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)


def test_cuda_is_the_default_if_available_and_rejected_otherwise(model):
    if not has_cuda():
        with pytest.raises(ToxspansError, match="no CUDA device"):
            Detector(model=model, device="cuda")
        return
    classifier = Classifier(ModelSettings(model=model))
    assert (classifier.settings.device, classifier.settings.precision) == ("cuda", "float16")
    expected = compute_reference_logits(model)
    np.testing.assert_allclose(compute_logits(classifier), expected, atol=0.05)


def test_cuda_is_unavailable_without_the_torch_extra(monkeypatch):
    monkeypatch.setattr(ctypes, "CDLL", lambda name: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert has_cuda()
    hide_extras(monkeypatch)
    assert not has_cuda()


def test_bert_families_run_without_importing_torch(tmp_path):
    directories = [FIXTURES / "tagger", FIXTURES / "ensemble/components/span/fold-0"]
    for model_type in FAMILIES:
        network = tiny_models.save_classifier(tmp_path / model_type, model_type)
        network.to(torch.bfloat16).save_pretrained(tmp_path / model_type)
        directories.append(tmp_path / model_type)
    result = subprocess.run(
        [sys.executable, "-c", CORE_PROGRAM, *directories],
        env=os.environ | {"TOXSPANS_CACHE": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )
    assert (result.stderr, result.stdout) == ("", "set()\n")


def test_cuda_requires_the_torch_extra(model, monkeypatch):
    hide_extras(monkeypatch)
    with pytest.raises(ToxspansError, match="--device cuda needs the torch extra"):
        Classifier(ModelSettings(model=model, device="cuda"))


@pytest.mark.parametrize(
    "feature", ["precision", "architecture", "weights format", "tokenizer", "word network"]
)
def test_torch_extra_is_required_with_and_without_cached_artifact(tmp_path, monkeypatch, feature):
    monkeypatch.setenv("TOXSPANS_CACHE", str(tmp_path / "cache"))
    directory = tmp_path / "model"
    network = tiny_models.save_classifier(
        directory, hidden_act="relu" if feature == "architecture" else "gelu"
    )
    if feature == "weights format":
        (directory / "model.safetensors").unlink()
        torch.save(network.state_dict(), directory / "pytorch_model.bin")
    elif feature == "tokenizer":
        (directory / "tokenizer.json").unlink()
        ByT5Tokenizer().save_pretrained(directory)
    elif feature == "word network":
        directory = FIXTURES / "bilstm"
    precision = "bfloat16" if feature == "precision" else "float32"
    settings = ModelSettings(model=directory, device="cpu", precision=precision)
    for _ in range(2):
        with monkeypatch.context() as patch:
            hide_extras(patch)
            with pytest.raises(ToxspansError, match="needs the torch extra: run pip install"):
                Classifier(settings)
        assert Classifier(settings).settings.precision == precision
