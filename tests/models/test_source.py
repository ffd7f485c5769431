import json
import shutil

import pytest

from toxspans import Detector, ToxspansError


@pytest.mark.parametrize(
    ("removed", "message"),
    [("config.json", "config.json"), ("*.safetensors", "no weights"), ("tokenizer*", "tokenizer")],
)
def test_incomplete_directory_is_rejected(model, tmp_path, removed, message):
    shutil.copytree(model, tmp_path / "copy", ignore=shutil.ignore_patterns(removed))
    with pytest.raises(ToxspansError, match=message):
        Detector(model=tmp_path / "copy")


def test_changed_directory_has_another_revision(model, tmp_path):
    directory = shutil.copytree(model, tmp_path / "copy")
    settings = Detector(model=directory).settings
    config = json.loads((directory / "config.json").read_text())
    (directory / "config.json").write_text(json.dumps(config | {"layer_norm_eps": 0.1}))
    with pytest.raises(ToxspansError, match="not those of revision"):
        Detector(**settings)
