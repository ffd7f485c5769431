"""Reads the weights of every BERT-family architecture into one structure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from toxspans.errors import ToxspansError
from toxspans.models.engines.bert_config import BertConfig
from toxspans.models.source import CUSTOM_HEAD_KEY, ModelMetadata

_ENCODER_MODULES = re.compile(r"(embeddings(_project)?|encoder|transformer|pooler)\.")


class Affine(NamedTuple):
    """A linear layer, whose `weight` has the shape (outputs, inputs), or a layer norm."""

    weight: np.ndarray
    bias: np.ndarray


class Layer(NamedTuple):
    """One transformer layer: self-attention, then the feed-forward up and down projections."""

    query: Affine
    key: Affine
    value: Affine
    attention_output: Affine
    attention_norm: Affine
    up_projection: Affine
    down_projection: Affine
    output_norm: Affine


@dataclass(frozen=True, kw_only=True)
class BertWeights:
    """The float32 parameters of a sequence classifier or a token classifier."""

    config: BertConfig
    token_embeddings: np.ndarray
    position_embeddings: np.ndarray
    """One row per usable position, with the embedding of token type 0 added."""
    embedding_norm: Affine
    embedding_projection: Affine | None
    layers: list[Layer]
    pooler: Affine | None
    """None in a token classifier, whose head reads every token."""
    head: list[Affine]
    """The last linear layers, with GELU between them."""


class _Checkpoint:
    """Looks up parameters under their current transformers names, and validates their shapes."""

    def __init__(self, arrays: Mapping[str, np.ndarray], encoder_prefix: str, name: str) -> None:
        self._model_name = name
        self._arrays = {}
        self.missing_keys: list[str] = []
        for key, array in arrays.items():
            # Checkpoints converted from TensorFlow use gamma and beta.
            key = key.replace("LayerNorm.gamma", "LayerNorm.weight")
            key = key.replace("LayerNorm.beta", "LayerNorm.bias")
            # An encoder that was saved without its head has no prefix.
            self._arrays[encoder_prefix + key if _ENCODER_MODULES.match(key) else key] = array

    def get_array(self, key: str, *shape: int) -> np.ndarray:
        if key not in self._arrays:
            self.missing_keys.append(key)
            return np.zeros(shape, np.float32)
        array = self._arrays[key]
        if array.shape != shape:
            raise ToxspansError(
                f"cannot load the model in {self._model_name}: {key} has the shape {array.shape}, "
                f"but config.json implies {shape}"
            )
        return array.astype(np.float32, copy=False)

    def get_affine(self, module: str, *shape: int) -> Affine:
        weight = self.get_array(f"{module}.weight", *shape)
        return Affine(weight, self.get_array(f"{module}.bias", shape[0]))


def read_weights(
    arrays: Mapping[str, np.ndarray], config: BertConfig, model: ModelMetadata
) -> BertWeights:
    """Arrange the checkpoint `arrays` of `model`, whose hyperparameters are `config`.

    Raises:
        ToxspansError: A parameter is missing, or its shape does not match `config`.
    """
    family, hidden_size = config.family, config.hidden_size
    prefix = family.encoder_prefix
    checkpoint = _Checkpoint(arrays, prefix, str(model.directory))

    def get_embeddings(name: str, row_count: int) -> np.ndarray:
        key = f"{prefix}embeddings.{name}_embeddings.weight"
        return checkpoint.get_array(key, row_count, config.embedding_size)

    positions = get_embeddings("position", config.position_count)[config.first_position :]
    if config.token_type_count:
        positions = positions + get_embeddings("token_type", config.token_type_count)[0]
    projection = pooler = None
    if config.embedding_projection:
        module = prefix + config.embedding_projection
        projection = checkpoint.get_affine(module, hidden_size, config.embedding_size)
    if not model.is_tagger:
        pooler = checkpoint.get_affine(family.pooler, hidden_size, hidden_size)
    weights = BertWeights(
        config=config,
        token_embeddings=get_embeddings("word", config.vocabulary_size),
        position_embeddings=positions,
        embedding_norm=checkpoint.get_affine(
            f"{prefix}embeddings.LayerNorm", config.embedding_size
        ),
        embedding_projection=projection,
        layers=[_read_layer(checkpoint, config, index) for index in range(config.layer_count)],
        pooler=pooler,
        head=_read_head(checkpoint, config, model),
    )
    if checkpoint.missing_keys:
        raise ToxspansError(
            f"the model is not a trained classifier: it lacks {min(checkpoint.missing_keys)}"
        )
    return weights


def _read_layer(checkpoint: _Checkpoint, config: BertConfig, index: int) -> Layer:
    family, hidden, intermediate = config.family, config.hidden_size, config.intermediate_size
    prefix = family.encoder_prefix + family.layer_prefix.format(index)
    shapes: list[tuple[int, ...]] = [(hidden, hidden)] * 4
    shapes += [(hidden,), (intermediate, hidden), (hidden, intermediate), (hidden,)]
    modules = zip(family.layer_modules.split(), shapes, strict=True)
    return Layer(*(checkpoint.get_affine(prefix + module, *shape) for module, shape in modules))


def _read_head(checkpoint: _Checkpoint, config: BertConfig, model: ModelMetadata) -> list[Affine]:
    if model.method != "span":
        module = "classifier" if model.is_tagger else config.family.output
        return [checkpoint.get_affine(module, config.label_count, config.hidden_size)]
    # In `networks.layers.TokenHead`, the linear layers are at the odd indices.
    head_config = model.config[CUSTOM_HEAD_KEY]
    sizes = [config.hidden_size, *[head_config["head_size"]] * (head_config["head_layers"] - 1), 1]
    return [
        checkpoint.get_affine(f"classifier.{2 * index + 1}", output_size, input_size)
        for index, (input_size, output_size) in enumerate(pairwise(sizes))
    ]
