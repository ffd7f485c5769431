"""Locates a model's files: in the package, a local directory, a bucket or the Hugging Face hub."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from toxspans.errors import ToxspansError, summarize_error
from toxspans.models import built_in
from toxspans.models.cache import get_cached_directory, hash_file
from toxspans.models.card import CARD_FILE, read_card
from toxspans.models.hub import download_snapshot
from toxspans.models.settings import BUILT_IN
from toxspans.models.validation import MODEL_REMEDY, validate_config
from toxspans.storage.documents import DamagedFileError
from toxspans.storage.location import Location

CUSTOM_TYPE_PREFIX = "toxspans-"
"""The prefix of `model_type` in the config of a model that is not a transformers model."""
CUSTOM_HEAD_KEY = "toxspans_head"
"""The config key of the head's hyperparameters, in a transformers encoder with a custom head."""
MIN_BEST_SCORE_KEY = "toxspans_min_best_score"
"""The config key of a joint model whose word scores are conditional on the text being toxic."""
JOINT_KEY = "toxspans_joint"
"""The config key of a tagger whose outputs for the first token classify the whole text."""
_METADATA_PATTERNS = ["*.json", "*.txt", "*.model", "*.codes"]
# Many repositories have the same weights in both formats, so the second is only a fallback.
_WEIGHTS_PATTERNS = ["model*.safetensors", "pytorch_model*.bin"]


@dataclass(frozen=True)
class ModelMetadata:
    """The properties of a model that do not require reading its weights."""

    name: str
    directory: Path
    config: dict[str, Any]

    @property
    def custom_network(self) -> str | None:
        """The type of a model that is not a transformers model, such as "bilstm"; else None."""
        model_type = str(self.config.get("model_type"))
        if model_type.startswith(CUSTOM_TYPE_PREFIX):
            return model_type.removeprefix(CUSTOM_TYPE_PREFIX)
        return None

    @property
    def method(self) -> str | None:
        """The method that the model is for. None for a classifier, which several methods accept."""
        if CUSTOM_HEAD_KEY in self.config:
            return str(self.config[CUSTOM_HEAD_KEY]["method"])
        if self.custom_network:
            return None if self.custom_network == "bilstm" else self.custom_network
        names = self.config.get("architectures") or ()
        return "tagger" if any(name.endswith("ForTokenClassification") for name in names) else None

    @property
    def is_tagger(self) -> bool:
        """Whether the model scores each token instead of the whole text."""
        return self.method is not None

    @property
    def is_joint(self) -> bool:
        """Whether the model is both a tagger and a classifier."""
        return JOINT_KEY in self.config


@dataclass(frozen=True)
class ModelSource(ModelMetadata):
    """A model whose files are local, with the hashes that identify it."""

    revision: str
    """The hub's commit hash, or else a hash of the model's files except its card."""
    weights_hash: str
    """The SHA-256 of the first weights file, which identifies a model under any name."""
    card: dict[str, Any]
    """Empty for a model that toxspans neither trained nor tuned."""


def is_on_hub(name: str) -> bool:
    """Return whether the model `name` is neither built in, nor a URI, nor a local directory."""
    return name != BUILT_IN and "://" not in name and not Path(name).expanduser().is_dir()


def read_model_metadata(name: str, revision: str | None, *, weights: bool) -> ModelMetadata:
    """Read the config of a model, downloading it if necessary. See `find_model` for details."""
    if name == BUILT_IN:
        directory = built_in.unpack_model()
    elif is_on_hub(name):
        for pattern in _WEIGHTS_PATTERNS if weights else ["config.json"]:
            directory = download_snapshot(name, revision, [*_METADATA_PATTERNS, pattern])
            if _list_weights_files(directory):
                break
    elif "://" in name:
        directory = _download_from_bucket(Location.parse(name))
    else:
        directory = Path(name).expanduser().resolve()
        name = str(directory)
    try:
        config = json.loads((directory / "config.json").read_bytes())
        validate_config(config)
    except (OSError, RecursionError, ValueError) as error:
        raise ToxspansError(
            f"{name} has no readable config.json ({summarize_error(error)}): "
            f"check --model, or {MODEL_REMEDY}"
        ) from None
    return ModelMetadata(name, directory, config)


def find_model(name: str, revision: str | None = None, *, weights: bool = True) -> ModelSource:
    """Locate a model, downloading it if necessary, and compute its revision.

    Args:
        name: `BUILT_IN`, a local directory, a bucket URI or a Hugging Face name.
        revision: A revision on the hub, or the `revision` that an earlier call returned.
        weights: Whether to download the weights of a model on the hub, or only its metadata.

    Raises:
        ToxspansError: The model is unavailable or incomplete, or does not match `revision`.
    """
    on_hub = is_on_hub(name)
    metadata = read_model_metadata(name, revision, weights=weights)
    name, directory, config = metadata.name, metadata.directory, metadata.config
    weights_files = _list_weights_files(directory)
    if not weights_files and (weights or not on_hub):
        raise ToxspansError(f"{name} has no weights: expected {' or '.join(_WEIGHTS_PATTERNS)}")
    card = read_card(Location.parse(directory))
    if on_hub:
        weights_hash = _hash_file(weights_files[0]) if weights_files else ""
        return ModelSource(name, directory, config, directory.name, weights_hash, card)
    other_files = sorted(path for pattern in _METADATA_PATTERNS for path in directory.glob(pattern))
    hashes = [_hash_file(path) for path in weights_files + other_files if path.name != CARD_FILE]
    actual_revision = _hash_strings(hashes)
    if revision not in (None, actual_revision):
        raise ToxspansError(f"the files in {name} are not those of revision {revision}")
    return ModelSource(name, directory, config, actual_revision, hashes[0], card)


def verify_hub_weights(source: ModelSource) -> None:
    """Raise `DamagedFileError` if weights in the hub's cache do not have the hash that names them.

    This reads all of the weights, so it is for callers that are about to load them.
    """
    for path in _list_weights_files(source.directory):
        if (expected_hash := _get_blob_hash(path)) and hash_file(path) != expected_hash:
            raise DamagedFileError(
                path.resolve(),
                "its checksum does not match",
                "delete it, and run the command again",
            )


def _download_from_bucket(remote: Location) -> Path:
    patterns = _METADATA_PATTERNS + _WEIGHTS_PATTERNS
    names = [
        name
        for name in remote.list_files()
        if "/" not in name and any(fnmatch(name, pattern) for pattern in patterns)
    ]

    def download_files(directory: Path) -> None:
        for name in names:
            (remote / name).copy_to(directory / name)

    fingerprint = _hash_strings(name + (remote / name).compute_fingerprint() for name in names)
    return get_cached_directory(f"s3-{fingerprint}", download_files)


def _list_weights_files(directory: Path) -> list[Path]:
    for pattern in _WEIGHTS_PATTERNS:
        if paths := sorted(directory.glob(pattern)):
            return paths
    return []


def _hash_strings(strings: Iterable[str]) -> str:
    return hashlib.sha256("".join(strings).encode()).hexdigest()[:40]


def _get_blob_hash(path: Path) -> str | None:
    """The hub's cache names each large file by its SHA-256."""
    blob = path.resolve()
    return blob.name if blob.parent.name == "blobs" and len(blob.name) == 64 else None


def _hash_file(path: Path) -> str:
    return _get_blob_hash(path) or hash_file(path)
