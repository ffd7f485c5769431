"""Converts a model to an artifact, with the fastest graph that is within the error tolerances."""

import random
import re
import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np

from toxspans.models import arrays
from toxspans.models.engines.artifact import GRAPH_FILE, MAX_TOKENS, ArtifactInfo
from toxspans.models.engines.bert_config import parse_bert_config
from toxspans.models.engines.bert_graph import LinearId, write_graph
from toxspans.models.engines.bert_weights import BertWeights, read_weights
from toxspans.models.engines.onnx_engine import OnnxEngine
from toxspans.models.engines.quantize import ChannelStatistics, Int8Linear
from toxspans.models.source import ModelSource
from toxspans.models.tokenizer import Tokenizer, load_pretrained_tokenizer
from toxspans.models.tokenizer_files import read_max_length

_MEAN_LOGIT_TOLERANCE = 0.08
_MAX_LOGIT_TOLERANCE = 0.5
_TAGGER_LOGIT_BOUND = 3
_WORD_DELETION_RATE = 0.4


def convert_model(source: ModelSource, precision: str | None, directory: Path) -> ArtifactInfo:
    """Write the tokenizer of `source` to `directory`, and its graph if the model supports one.

    `precision` is the lowest precision to try for the graph, or None for no graph.

    Raises:
        ToxspansError: The model's files are invalid, or reading them needs a missing extra.
    """
    if source.custom_network:
        return ArtifactInfo(MAX_TOKENS, None)
    tokenizer = Tokenizer(source.directory)
    tokenizer.save_compiled(directory)
    config = parse_bert_config(source)
    if precision is None or config is None:
        from toxspans.models.engines.torch_engine import get_token_limit, load_network

        network = load_network(source, "float32")
        max_tokens = get_token_limit(network, load_pretrained_tokenizer(source.directory))
        return ArtifactInfo(max_tokens, None)
    weights = read_weights(_load_checkpoint(source), config, source)
    limits = len(weights.position_embeddings), read_max_length(source.directory), MAX_TOKENS
    max_tokens = min(limit for limit in limits if limit)
    path = directory / GRAPH_FILE
    if precision == "int8":
        samples = [ids[:max_tokens] for ids in tokenizer.encode(_build_calibration_texts())]
        expected_logits, statistics = _calibrate_model(weights, samples, directory / "calibration")
        write_graph(weights, path, Int8Linear(statistics))
        if _is_within_tolerance(path, samples, expected_logits, per_token=source.is_tagger):
            return ArtifactInfo(max_tokens, "int8")
    write_graph(weights, path)
    return ArtifactInfo(max_tokens, "float32")


def _load_checkpoint(source: ModelSource) -> dict[str, np.ndarray]:
    if arrays.has_safetensors(source):
        return arrays.load_arrays(source)
    from toxspans.models.engines.torch_engine import load_network

    state = load_network(source, "float32").state_dict()
    return {key: tensor.numpy() for key, tensor in state.items()}


def _build_calibration_texts() -> list[str]:
    """Return comments, variants with deleted words as LIME makes, a long and an empty text."""
    comments = files(__package__).joinpath("calibration.txt").read_text("utf-8").splitlines()
    rng = random.Random(0)

    def sample_word(match: re.Match[str]) -> str:
        return match[0] if rng.random() > _WORD_DELETION_RATE else ""

    variants = [re.sub(r"\w+", sample_word, comment) for comment in comments]
    return [*comments, *variants, " ".join(comments[::4]), ""]


def _calibrate_model(
    weights: BertWeights, samples: list[list[int]], scratch_directory: Path
) -> tuple[np.ndarray, dict[LinearId, ChannelStatistics]]:
    """Return the float32 logits of `samples`, and the input statistics of each linear layer."""
    per_token = weights.pooler is None
    scratch_directory.mkdir()
    linear_ids = write_graph(weights, scratch_directory / GRAPH_FILE, output_activations=True)
    engine = OnnxEngine(scratch_directory / GRAPH_FILE, per_token=per_token)
    logits: list[np.ndarray] = []
    totals: list[ChannelStatistics] = []
    for ids in samples:
        output, *activations = engine.compute_outputs([ids], len(ids))
        logits.append(output if per_token else output[:1])
        statistics = list(map(ChannelStatistics.from_activations, activations))
        if totals:
            statistics = list(map(ChannelStatistics.merge, totals, statistics, strict=True))
        totals = statistics
    del engine  # It memory-maps a file that is deleted next.
    shutil.rmtree(scratch_directory)
    return np.concatenate(logits), dict(zip(linear_ids, totals, strict=True))


def _is_within_tolerance(
    path: Path, samples: list[list[int]], expected_logits: np.ndarray, *, per_token: bool
) -> bool:
    engine = OnnxEngine(path, per_token=per_token)
    logits = np.concatenate([engine.compute_logits([ids], (1, len(ids)))[0] for ids in samples])
    # A tagger has thousands of logits, and their error matters only near a threshold.
    bound = _TAGGER_LOGIT_BOUND if per_token else np.inf
    error = np.abs(logits.clip(-bound, bound) - expected_logits.clip(-bound, bound))
    return bool(error.mean() <= _MEAN_LOGIT_TOLERANCE and error.max() <= _MAX_LOGIT_TOLERANCE)
