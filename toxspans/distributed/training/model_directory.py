"""The files of a model directory, and the request that its resume record holds."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from toxspans.errors import ToxspansError
from toxspans.models import card
from toxspans.models.source import find_model
from toxspans.storage.location import Location
from toxspans.storage.resume import TRAINING_STATE_DIRECTORY
from toxspans.training.distil.dataset import open_teacher_results

MODEL_FILES = (
    "config.json",  # First, so that a partly deleted directory does not load.
    *(f"{TRAINING_STATE_DIRECTORY}/checkpoints/*", f"{TRAINING_STATE_DIRECTORY}/state.pt"),
    *("tensorboard/events.out.tfevents.*", card.CARD_FILE, "generation_config.json"),
    *("model.safetensors", "model-*.safetensors", "model.safetensors.index.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "vocabulary.json", "merges.txt", "bpe.codes", "spiece.model"),
    *("tokenizer.model", "sentencepiece.bpe.model", "chat_template.jinja"),
)
"""Patterns for every file that training may write in a model directory."""
_FILE_OPTIONS = ("train", "dev", "test", "vectors", "comments", "dev_comments", "unanimous_raters")


def describe_request(job: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the resume record of `job` with the serialized `options`.

    Files and models are recorded by content, because each submitted job has copies at new paths.

    Raises:
        ToxspansError: An input file or the base model does not exist.
    """
    request = {"job": job, **options}
    for name in _FILE_OPTIONS:
        if options.get(name):
            if not (file := Location.parse(options[name])).is_file():
                raise ToxspansError(f"there is no file {file}")
            request[name] = file.compute_fingerprint()
    if options.get("teacher"):
        teachers = open_teacher_results(options["teacher"])
        request["teacher"] = [results.compute_fingerprint() for results in teachers]
    if options.get("base_model") and not options.get("vectors"):
        request["base_model"] = find_model(options["base_model"], weights=False).revision
    return request


def is_trained(directory: Location) -> bool:
    """Return whether `directory` holds a complete model. config.json is written last."""
    return (directory / "config.json").is_file()


def capture_files(save: Callable[[Path], None]) -> dict[str, bytes]:
    """Return the files that `save` writes to a temporary directory, for a worker to send back."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        save(Path(temporary_directory))
        directory = Location.parse(temporary_directory)
        return {name: (directory / name).read() for name in directory.list_files()}


def write_model(directory: Location, files: Mapping[str, bytes]) -> None:
    """Write the `files` of `capture_files` to `directory`."""
    for name in card.sort_for_writing(files):
        (directory / name).write(files[name])
