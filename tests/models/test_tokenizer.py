import shutil

import numpy as np
import pytest
from transformers import ByT5Tokenizer

from tests.models.reference import compute_logits, compute_reference_logits
from tests.support import tiny_models
from toxspans import Detector, ToxspansError
from toxspans.models.classifier import Classifier
from toxspans.models.engines.onnx_engine import OnnxEngine
from toxspans.models.settings import ModelSettings
from toxspans.models.tokenizer import Tokenizer


def test_python_tokenizer_matches_transformers_and_has_no_offsets(tmp_path):
    network = tiny_models.save_classifier(
        tmp_path, max_position_embeddings=256, initializer_range=0.2
    )
    network.resize_token_embeddings(384)
    network.save_pretrained(tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    ByT5Tokenizer().save_pretrained(tmp_path)
    classifier = Classifier(ModelSettings(model=tmp_path, precision="float32", device="cpu"))
    assert isinstance(classifier._engine, OnnxEngine)
    expected = compute_reference_logits(tmp_path)
    np.testing.assert_allclose(compute_logits(classifier), expected, atol=2e-4)
    with pytest.raises(ToxspansError, match="--erase words"):
        Detector("erasure", tmp_path, erase="tokens")


def test_typed_special_tokens_are_plain_text(model):
    (ids,) = Classifier(ModelSettings(model=model)).tokenizer.encode(["[SEP] [PAD] [CLS]"])
    assert not {0, 2, 3} & set(ids[1:-1])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("tokenizer.json", "{", "cannot load the tokenizer"), ("vocab.txt", "", "empty vocabulary")],
)
def test_invalid_tokenizer_file_is_rejected(model, tmp_path, name, content, message):
    directory = shutil.copytree(model, tmp_path / "copy", ignore=shutil.ignore_patterns("token*"))
    (directory / name).write_text(content)
    with pytest.raises(ToxspansError, match=message):
        Tokenizer(directory)
