"""Reads and writes the safetensors weights of a model directory as NumPy arrays."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  # It registers bfloat16 with NumPy, so that safetensors reads it.
import numpy as np
from safetensors.numpy import load_file, save_file

from toxspans.models.source import CUSTOM_HEAD_KEY, CUSTOM_TYPE_PREFIX, ModelSource
from toxspans.models.validation import wrap_model_errors

WEIGHTS_FILE = "model.safetensors"
HEAD_WEIGHTS_FILE = "model-head.safetensors"
_SHARD_INDEX_FILE = "model.safetensors.index.json"


def save_arrays(
    directory: Path, method: str, arrays: Mapping[str, np.ndarray], **config: Any
) -> None:
    """Write a model for a `method` that has no neural network: its `arrays` and its `config`."""
    save_file(dict(arrays), directory / WEIGHTS_FILE)
    config = {"model_type": CUSTOM_TYPE_PREFIX + method, "id2label": {"0": "toxic"}, **config}
    (directory / "config.json").write_text(json.dumps(config, indent=1) + "\n")


def has_safetensors(source: ModelSource) -> bool:
    """Return whether `load_arrays` can read the weights format of `source`."""
    return any((source.directory / name).is_file() for name in (WEIGHTS_FILE, _SHARD_INDEX_FILE))


def load_arrays(source: ModelSource) -> dict[str, np.ndarray]:
    """Return the weights of `source`, from one file or from shards, in their stored types.

    The keys of a custom head get the prefix "classifier.".

    Raises:
        ToxspansError: A file is missing or corrupt.
    """
    directory = source.directory
    with wrap_model_errors(directory):
        names = [WEIGHTS_FILE]
        if not (directory / WEIGHTS_FILE).exists() and (directory / _SHARD_INDEX_FILE).exists():
            weight_map = json.loads((directory / _SHARD_INDEX_FILE).read_bytes())["weight_map"]
            names = sorted({Path(name).name for name in weight_map.values()})
        arrays: dict[str, np.ndarray] = {}
        for name in names:
            arrays |= load_file(directory / name)
        if CUSTOM_HEAD_KEY in source.config:
            head = load_file(directory / HEAD_WEIGHTS_FILE)
            arrays |= {f"classifier.{key}": array for key, array in head.items()}
        _validate_baseline(source, arrays)
    return arrays


def _validate_baseline(source: ModelSource, arrays: Mapping[str, np.ndarray]) -> None:
    """Raise a KeyError or ValueError if the `arrays` of a baseline do not fit together."""
    match source.custom_network:
        case "lexicon":
            name, shape = "scores", (len(source.config["words"]),)
        case "svm":
            name, shape = "coefficients", (arrays["idf"].size,)
        case "spacy":
            name, shape = "ner", (arrays["ner"].size,)
        case _:
            return
    if arrays[name].shape != shape:
        raise ValueError(f"{name} has the shape {arrays[name].shape}, not {shape}")
