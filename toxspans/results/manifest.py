"""The parts of manifest.json that reports, exports and evaluation use."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from toxspans.decoding.thresholds import Thresholds, ThresholdSettings
from toxspans.spans import FLAGS
from toxspans.storage.documents import validate_json

DEFAULT_LABEL = "toxic"
_THRESHOLD_NAMES = [field.name for field in fields(Thresholds)]
_SCHEMA = {
    "settings": {
        "method": str,
        "model": str,
        "revision": str | None,
        "label?": str | None,
        "raw": bool,
        **dict.fromkeys(_THRESHOLD_NAMES, float),
    },
    "answers_any_threshold": bool,
    "counts": dict[str, int],
    "skipped_files?": dict[str, str],
}


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """How a job scored its comments. docs/results.md describes the stored keys."""

    method: str
    model: str
    revision: str | None
    label: str
    raw: bool
    thresholds: Thresholds
    answers_any_threshold: bool
    counts: Mapping[str, int]
    skipped_files: Mapping[str, str]
    """The reason why each of these input files was not read, by its relative name."""

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        """Parse the JSON `document`. Raises ValueError if a key is missing or invalid."""
        validate_json(document, _SCHEMA)
        validate_json(document["counts"], {"comments": int}, "/counts")
        settings = document["settings"]
        thresholds = {name: settings[name] for name in _THRESHOLD_NAMES}
        ThresholdSettings(**thresholds)  # Validates their ranges.
        # A flag that was added after the job ran has no stored count.
        zero_counts = dict.fromkeys(("explained", "with_spans", "errors", *FLAGS), 0)
        return cls(
            method=settings["method"],
            model=settings["model"],
            revision=settings["revision"],
            # Baselines have no label option, and an ensemble of format 1 may have stored null.
            label=settings.get("label") or DEFAULT_LABEL,
            raw=settings["raw"],
            thresholds=Thresholds(**thresholds),
            answers_any_threshold=document["answers_any_threshold"],
            counts=zero_counts | document["counts"],
            skipped_files=document.get("skipped_files", {}),
        )
