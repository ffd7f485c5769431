import hashlib
import shutil

import pytest

from tests.support.mutations import mutate_bytes
from toxspans import Detector, ToxspansError
from toxspans.models import built_in
from toxspans.models.source import find_model
from toxspans.storage.location import Location

TEXT = "you idiot"


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("TOXSPANS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def check_rebuilds(directory, load):
    """Damage each file of `directory` in each way, and check that `load` restores it."""
    for file in list(directory.iterdir()):
        content = file.read_bytes()
        for damaged in mutate_bytes(content) if content else ():
            file.write_bytes(damaged)
            load()
            assert file.read_bytes() == content
        file.unlink()
        load()
        assert file.read_bytes() == content


def test_damaged_artifact_is_rebuilt(model, cache_directory):
    def detect():
        return list(Detector("erasure", model, precision="float32").detect(TEXT))

    expected = detect()
    (graph_file,) = cache_directory.glob("*/graph.onnx")
    check_rebuilds(graph_file.parent, detect)
    assert detect() == expected


def test_damaged_unpacked_model_is_rebuilt(model, cache_directory, tmp_path):
    built_in.pack_model(shutil.copytree(model, tmp_path / "model"), tmp_path / "packed")
    directory = built_in.unpack_model(tmp_path / "packed")
    check_rebuilds(directory, lambda: built_in.unpack_model(tmp_path / "packed"))


def test_bit_flip_in_large_built_in_weights_is_noticed_in_the_same_process(cache_directory):
    source = find_model("built-in")
    with (source.directory / "model.safetensors").open("r+b") as file:
        file.seek(2**25)
        byte = file.read(1)[0]
        file.seek(2**25)
        file.write(bytes([byte ^ 64]))
    assert find_model("built-in").revision == source.revision


def test_damaged_copy_of_a_model_in_a_bucket_is_downloaded_again(s3, model, cache_directory):
    local, remote = Location.parse(model), Location.parse(f"s3://{s3.BUCKET}/cached-model")
    for name in local.list_files():
        (remote / name).write((local / name).read())
    source = find_model(str(remote))
    (source.directory / "model.safetensors").write_bytes(b"")
    assert find_model(str(remote)).revision == source.revision


def test_damaged_weights_in_the_hub_cache_are_named(model, cache_directory, tmp_path):
    weights_file = shutil.copytree(model, tmp_path / "snapshot") / "model.safetensors"
    content = weights_file.read_bytes()
    (tmp_path / "blobs").mkdir()
    blob = weights_file.rename(tmp_path / "blobs" / hashlib.sha256(content).hexdigest())
    weights_file.symlink_to(blob)
    blob.write_bytes(content[:-1000] + bytes(1000))
    with pytest.raises(ToxspansError, match=f"{blob.name} is damaged .* delete it"):
        Detector(model=weights_file.parent)
