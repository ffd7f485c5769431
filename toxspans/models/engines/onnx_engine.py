"""Runs the graphs of bert_graph.py on the CPU, with ONNX Runtime."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np


def pack_batch(batch: Sequence[Sequence[int]], width: int) -> dict[str, np.ndarray]:
    """Return the graph's inputs: the concatenated `batch`, and indices that pad it to `width`."""
    lengths = np.array([len(ids) for ids in batch])
    starts = np.cumsum(lengths) - lengths
    is_token = np.arange(width) < lengths[:, None]
    return {
        "ids": np.concatenate(batch, dtype=np.int64),
        "positions": np.nonzero(is_token)[1],
        "padded": (starts[:, None] + np.arange(width)) * is_token,
        "unpadded": np.flatnonzero(is_token),
        "mask": np.where(is_token, 0, -1e9).astype(np.float32)[:, None, None],
        # A single row uses another MatMul kernel, which rounds differently, so a row is added.
        "first": np.append(starts, 0),
    }


class OnnxEngine:
    """An `Engine` for the graph at `path`, which is a tagger's if `per_token`.

    Each call uses one core. Calls from several threads share the weights.
    """

    batch_tokens = 320
    """Enough to amortize reading the weights, few enough that activations stay in cache."""
    concurrent = True

    def __init__(self, path: Path, *, per_token: bool) -> None:
        self._per_token = per_token
        self._session = create_session(path)

    def compute_outputs(self, batch: Sequence[Sequence[int]], width: int) -> list[np.ndarray]:
        """Return all outputs of the graph for `batch`, with attention padded to `width`."""
        return list(self._session.run(None, pack_batch(batch, width)))

    def compute_logits(
        self, batch: Sequence[Sequence[int]], shape: tuple[int, int]
    ) -> list[np.ndarray]:
        """See `Engine.compute_logits`."""
        rows = self.compute_outputs(batch, shape[1])[0]
        ends = np.cumsum([len(ids) if self._per_token else 1 for ids in batch])
        return np.split(rows, ends)[:-1]


def create_session(path: Path) -> Any:
    """Return a single-threaded ONNX Runtime session for the graph at `path`."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, at import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # It would cache a memory plan for every input shape.
    return onnxruntime.InferenceSession(
        path,
        options,
        providers=["CPUExecutionProvider"],
        # The fused kernels are slower than the operators that they replace.
        disabled_optimizers=["SkipLayerNormFusion", "BiasGeluFusion"],
    )
