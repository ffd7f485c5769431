"""The model in the package. It is stored in int8, and unpacked into a regular model directory."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from toxspans.errors import summarize_error
from toxspans.models.cache import get_cached_directory, hash_file
from toxspans.storage.documents import DamagedFileError

PACKED_DIRECTORY = Path(__file__).with_name("packed")
_PACKED_WEIGHTS_FILE = "weights.int8.safetensors"
_WEIGHTS_FILE = "model.safetensors"
_SCALES_SUFFIX = ".steps"
_MIN_QUANTIZED_ROWS = 64


def pack_model(model: Path, packed: Path = PACKED_DIRECTORY) -> None:
    """Write the directory `model` to `packed`, with large matrices as int8 and a scale per row."""
    arrays = load_file(model / _WEIGHTS_FILE)
    for name, array in list(arrays.items()):
        if array.ndim == 2 and len(array) >= _MIN_QUANTIZED_ROWS:
            scales = np.maximum(np.abs(array).max(axis=1, keepdims=True), 1e-12) / 127
            arrays |= {name: np.rint(array / scales).astype(np.int8), name + _SCALES_SUFFIX: scales}
    packed.mkdir(exist_ok=True)
    save_file(arrays, packed / _PACKED_WEIGHTS_FILE)
    _copy_json_files(model, packed)


def unpack_model(packed: Path = PACKED_DIRECTORY) -> Path:
    """Return a cache directory with the float32 version of the model in `packed`."""

    def write_unpacked(directory: Path) -> None:
        try:
            arrays = load_file(packed / _PACKED_WEIGHTS_FILE)
        except SafetensorError as error:
            raise DamagedFileError(
                packed / _PACKED_WEIGHTS_FILE, summarize_error(error), "install toxspans again"
            ) from None
        for name in [name for name in arrays if name + _SCALES_SUFFIX in arrays]:
            arrays[name] = arrays[name] * arrays.pop(name + _SCALES_SUFFIX)
        save_file(arrays, directory / _WEIGHTS_FILE, {"format": "pt"})
        _copy_json_files(packed, directory)

    content = "".join(map(hash_file, sorted(packed.iterdir()))).encode()
    return get_cached_directory(
        f"built-in-{hashlib.sha256(content).hexdigest()[:20]}", write_unpacked
    )


def _copy_json_files(source: Path, target: Path) -> None:
    for file in source.glob("*.json"):
        shutil.copyfile(file, target / file.name)
