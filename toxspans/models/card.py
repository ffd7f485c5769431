"""The model card, toxspans.json: a model's training settings, metrics and thresholds."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from toxspans.errors import ToxspansError
from toxspans.models.validation import MODEL_REMEDY
from toxspans.storage.documents import DamagedFileError, read_json, validate_json
from toxspans.storage.location import Location
from toxspans.version import VERSION

CARD_FILE = "toxspans.json"
FORMAT_VERSION = 1
_SCHEMA = {
    "languages?": list[str] | None,
    "settings?": dict,
    "training?": dict,
    "dev?": dict,
    "thresholds?": dict[str, dict[str, dict[str, float]]],
}


def read_card(directory: Location) -> dict[str, Any]:
    """Return the card of the model in `directory`, or an empty dict if it has none.

    Raises:
        ToxspansError: The card is invalid, or its format is newer than `FORMAT_VERSION`.
    """
    if not (directory / CARD_FILE).is_file():
        return {}
    try:
        card: dict[str, Any] = read_json(directory / CARD_FILE, {"format_version": int})
        if (version := card["format_version"]) <= FORMAT_VERSION:
            validate_json(card, _SCHEMA)
            return card
    except ValueError as error:
        reason = error.reason if isinstance(error, DamagedFileError) else str(error)
        raise DamagedFileError(directory / CARD_FILE, reason, MODEL_REMEDY) from None
    raise ToxspansError(f"{directory} is in model format {version}: upgrade toxspans to use it")


def write_card(directory: Location, content: Mapping[str, Any]) -> None:
    """Write `content` as the card of the model in `directory`."""
    card = {"format_version": FORMAT_VERSION, **content}
    (directory / CARD_FILE).write(json.dumps(card, indent=2).encode() + b"\n")


def build_card(task: str, settings: Mapping[str, Any], languages: Sequence[str]) -> dict[str, Any]:
    """Return the card of a model trained for `task` with the flat `settings`, on `languages`.

    Model directories are shared, so the card has the names of input files without their paths.
    """
    card_settings = dict(settings)
    if settings.get("teacher"):
        card_settings["teacher"] = ",".join(
            Path(path).name for path in settings["teacher"].split(",")
        )
    for name in ("train", "dev", "comments", "dev_comments", "vectors", "base_model"):
        value = settings.get(name)
        if value and (name != "base_model" or "://" in value or Path(value).is_absolute()):
            card_settings[name] = Path(value).name
    return {
        "toxspans_version": VERSION,
        "task": task,
        "languages": list(languages),
        "settings": card_settings,
    }


def sort_for_writing(names: Iterable[str]) -> list[str]:
    """Order file `names` with config.json last, so that a partial directory does not load."""
    return sorted(names, key=lambda name: name == "config.json")


def get_saved_thresholds(card: Mapping[str, Any], label: str, method: str) -> dict[str, float]:
    """Return the thresholds in `card` for `label` and `method`. Any of them may be absent."""
    return dict(card.get("thresholds", {}).get(label, {}).get(method, {}))


def save_thresholds(
    directory: Location, label: str, method: str, thresholds: Mapping[str, float]
) -> None:
    """Merge `thresholds` for `label` and `method` into the card in `directory`."""
    card = read_card(directory)
    by_method = card.setdefault("thresholds", {}).setdefault(label, {})
    by_method.setdefault(method, {}).update(thresholds)
    write_card(directory, card)
