"""Finds the words that make a comment toxic."""

import importlib
from typing import TYPE_CHECKING, Any

from toxspans.errors import ToxspansError

if TYPE_CHECKING:
    from toxspans.detections import Detections
    from toxspans.detector import Detector
    from toxspans.spans import Detection, Span, Word

__all__ = ["Detection", "Detections", "Detector", "Span", "ToxspansError", "Word"]
_MODULES_BY_NAME = {"Detector": "detector", "Detections": "detections"}


def __getattr__(name: str) -> Any:
    """Import `name` on first use, so that `toxspans --help` loads no library."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module_name = _MODULES_BY_NAME.get(name, "spans")
    return getattr(importlib.import_module(f"{__name__}.{module_name}"), name)
