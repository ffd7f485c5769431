"""Selects the device, precision and engine for a model."""

import ctypes
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from toxspans.errors import ToxspansError
from toxspans.extras import has_extra, require_extra
from toxspans.models.arrays import has_safetensors
from toxspans.models.engines.artifact import GRAPH_FILE
from toxspans.models.engines.bert_config import parse_bert_config
from toxspans.models.engines.onnx_engine import OnnxEngine
from toxspans.models.engines.prepare import prepare_artifact
from toxspans.models.source import ModelSource

_GRAPH_PRECISIONS = ("int8", "float32")


class Engine(Protocol):
    """Runs a model's forward pass."""

    batch_tokens: int
    """The preferred number of tokens in a batch."""
    concurrent: bool
    """True if a call uses one core, so that several calls should run in parallel."""

    def compute_logits(
        self, batch: Sequence[Sequence[int]], shape: tuple[int, int]
    ) -> list[np.ndarray]:
        """Return the logits of each text in `batch`: one row, or from a tagger one per token.

        An engine that pads its input pads it to `shape`, which is (texts, tokens).
        """


@dataclass(frozen=True)
class LoadedEngine:
    """An engine, with the settings that were resolved for it."""

    engine: Engine
    device: str
    precision: str
    max_tokens: int
    artifact_directory: Path


def has_cuda() -> bool:
    """Return whether the torch extra is installed and finds a CUDA device."""
    try:  # Checking for the driver first avoids the slow import of torch on most machines.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    if not has_extra("torch"):
        return False
    import torch

    return torch.cuda.is_available()


def load_engine(source: ModelSource, device: str | None, precision: str | None) -> LoadedEngine:
    """Load a model into ONNX Runtime if it has a graph for these settings, else into torch.

    Args:
        source: The model.
        device: "cpu", "cuda", or None for CUDA if it is available.
        precision: A choice of `--precision`, or None for the fastest accurate one.

    Raises:
        ToxspansError: The model, `device` or `precision` is unusable or needs a missing extra.
    """
    _require_torch_if_needed(source, device, precision)
    device = device or ("cuda" if precision != "int8" and has_cuda() else "cpu")
    if device == "cuda" and not has_cuda():
        raise ToxspansError("--device is cuda, but torch finds no CUDA device: use --device cpu")
    lowest_precision = precision or "int8"
    use_graph = device == "cpu" and lowest_precision in _GRAPH_PRECISIONS
    directory, info = prepare_artifact(source, lowest_precision if use_graph else None)
    if precision == "int8" and info.graph_precision != "int8":
        raise ToxspansError(
            f"{source.name} has no accurate int8 graph on {device}: omit --precision"
        )
    if info.graph_precision:
        engine = OnnxEngine(directory / GRAPH_FILE, per_token=source.is_tagger)
        return LoadedEngine(engine, device, info.graph_precision, info.max_tokens, directory)

    from toxspans.models.engines.torch_engine import TorchEngine, has_bfloat16, load_network

    if precision is None:
        # float16 has three more mantissa bits than bfloat16, and every CUDA device supports it.
        cpu_precision = "bfloat16" if has_bfloat16() and not source.custom_network else "float32"
        precision = "float16" if device == "cuda" else cpu_precision
    network = load_network(source, precision)
    return LoadedEngine(TorchEngine(network, device), device, precision, info.max_tokens, directory)


def _require_torch_if_needed(
    source: ModelSource, device: str | None, precision: str | None
) -> None:
    # This precedes the cache lookup, so that the result does not depend on the cache's content.
    if device == "cuda":
        require_extra("torch", "--device cuda")
    if precision and precision not in _GRAPH_PRECISIONS:
        require_extra("torch", f"--precision {precision}")
    if parse_bert_config(source) is None:
        require_extra("torch", f"the architecture of {source.name}")
    if not has_safetensors(source):
        require_extra("torch", f"the weights format of {source.name}")
