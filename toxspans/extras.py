"""Checks for the optional dependencies that pyproject.toml groups into extras."""

from importlib.util import find_spec
from typing import Literal

from toxspans.errors import ToxspansError

type Extra = Literal["torch", "training", "plots", "cluster"]

_TORCH_MODULES = ("torch", "transformers", "spacy")
_MODULES: dict[Extra, tuple[str, ...]] = {
    "torch": _TORCH_MODULES,
    "training": (
        *_TORCH_MODULES,
        "lime",
        "matplotlib",
        "optuna",
        "pooch",
        "sklearn",
        "tensorboardX",
    ),
    "plots": ("matplotlib",),
    "cluster": ("aiohttp", "psutil"),
}


def has_extra(extra: Extra) -> bool:
    """Return whether the packages of `extra` are installed, without importing them."""
    return all(map(find_spec, _MODULES[extra]))


def require_extra(extra: Extra, feature: str) -> None:
    """Check that `extra` is installed before `feature`, such as "--device cuda", uses it.

    Raises:
        ToxspansError: The extra is missing. The message has the install command.
    """
    if not has_extra(extra):
        raise ToxspansError(format_extra_message(extra, feature))


def format_extra_message(extra: Extra, feature: str) -> str:
    """Return the line that says how to install `extra` for `feature`."""
    command = f'pip install ".[{extra}]"'
    return f"{feature} needs the {extra} extra: run {command} in the toxspans repository"
