"""BERT's forward pass as an ONNX graph that skips padding and unused outputs.

The texts of a batch are concatenated, and are padded only inside attention. After the attention of
its last layer, a sequence classifier computes only the first token.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from toxspans.models.engines.bert_weights import Affine, BertWeights, Layer
from toxspans.models.engines.onnx_engine import pack_batch
from toxspans.models.engines.onnx_graph import GraphBuilder

type LinearRole = Literal["query_key_value", "attention_output", "up", "down"]


class LinearId(NamedTuple):
    """Identifies a linear layer of the encoder."""

    layer_index: int
    role: LinearRole


type LinearBuilder = Callable[[GraphBuilder, str, Affine, LinearId], str]
"""Adds a linear layer to a graph, given the name of its input, and returns that of its output."""


def add_float_linear(
    graph: GraphBuilder, inputs: str, layer: Affine, _linear_id: LinearId | None = None
) -> str:
    """Add `layer` to `graph` in float32. This is the default `LinearBuilder`."""
    return graph("Add", graph("MatMul", inputs, layer.weight.T), layer.bias)


def write_graph(
    weights: BertWeights,
    path: Path,
    build_linear: LinearBuilder = add_float_linear,
    *,
    output_activations: bool = False,
) -> list[LinearId]:
    """Write the graph of a model. Its inputs are those of `pack_batch`.

    Args:
        weights: The model's parameters.
        path: The file to write. Large constants go to a `.data` file beside it.
        build_linear: Adds each linear layer of the encoder.
        output_activations: Whether the inputs of those layers follow the logits as outputs.

    Returns:
        The ids of the encoder's linear layers, in the order of those outputs.
    """
    graph, config = GraphBuilder(path), weights.config
    activations: dict[LinearId, str] = {}

    def add_linear(inputs: str, layer: Affine, index: int, role: LinearRole) -> str:
        linear_id = LinearId(index, role)
        activations[linear_id] = inputs
        return build_linear(graph, inputs, layer, linear_id)

    def add_norm(inputs: str, residual: str, norm: Affine) -> str:
        total = graph("Add", inputs, residual)
        return graph("LayerNormalization", total, *norm, epsilon=config.epsilon)

    tokens = graph("Gather", weights.token_embeddings, "ids")
    positions = graph("Gather", weights.position_embeddings, "positions")
    states = add_norm(tokens, positions, weights.embedding_norm)
    if weights.embedding_projection:
        states = add_float_linear(graph, states, weights.embedding_projection)
    for index, layer in enumerate(weights.layers):
        fused = _fuse_projections(layer, config.head_count)
        projected = add_linear(states, fused, index, "query_key_value")
        context = _add_attention(graph, projected, config.head_count, config.hidden_size)
        if weights.pooler and index == len(weights.layers) - 1:
            context, states = graph("Gather", context, "first"), graph("Gather", states, "first")
        update = add_linear(context, layer.attention_output, index, "attention_output")
        states = add_norm(update, states, layer.attention_norm)
        intermediate = add_linear(states, layer.up_projection, index, "up")
        intermediate = graph("Gelu", intermediate, approximate=config.gelu_approximation)
        update = add_linear(intermediate, layer.down_projection, index, "down")
        states = add_norm(update, states, layer.output_norm)
    if weights.pooler:
        pooled = add_float_linear(graph, states, weights.pooler)
        pooled = graph(config.family.pooler_operator, pooled)
        logits = add_float_linear(graph, pooled, weights.head[0])
    else:
        logits = _add_token_head(graph, states, weights.head)
    outputs = [logits, *activations.values()] if output_activations else [logits]
    graph.save(pack_batch([[0]], 1), outputs)
    return list(activations)


def _add_token_head(graph: GraphBuilder, states: str, layers: list[Affine]) -> str:
    # If a MatMul has few columns, or not a multiple of 16, a token's rounding depends on its index
    # in the batch. So hidden layers are zero-padded, and the output layer uses ReduceSum.
    input_padding = 0
    for weight, bias in layers[:-1]:
        output_padding = -len(bias) % 16
        padded = Affine(
            np.pad(weight, ((0, output_padding), (0, input_padding))),
            np.pad(bias, (0, output_padding)),
        )
        states = graph("Gelu", add_float_linear(graph, states, padded))
        input_padding = output_padding
    weight, bias = layers[-1]
    weight = np.pad(weight, ((0, 0), (0, input_padding)))
    terms = graph("Mul", graph("Unsqueeze", states, [1]), weight)
    return graph("Add", graph("ReduceSum", terms, [2], keepdims=0), bias)


def _fuse_projections(layer: Layer, head_count: int) -> Affine:
    """Return query, key and value as one linear layer, with the attention scale in the query."""
    scale = np.float32(len(layer.query.bias) / head_count) ** -0.5
    query = Affine(layer.query.weight * scale, layer.query.bias * scale)
    return Affine(*map(np.concatenate, zip(query, layer.key, layer.value, strict=True)))


def _add_attention(graph: GraphBuilder, projected: str, head_count: int, hidden_size: int) -> str:
    # One Gather each for query, key and value both pads the texts and groups the rows by head.
    rows = graph("Reshape", projected, [-1, hidden_size // head_count])
    starts = graph("Unsqueeze", graph("Mul", "padded", 3 * head_count), [1])
    head_indices = np.arange(head_count)[:, None]
    query, key, value = (
        graph("Gather", rows, graph("Add", starts, index * head_count + head_indices))
        for index in range(3)
    )
    scores = graph("MatMul", query, graph("Transpose", key, perm=[0, 1, 3, 2]))
    context = graph("MatMul", graph("Softmax", graph("Add", scores, "mask")), value)
    by_token = graph("Reshape", graph("Transpose", context, perm=[0, 2, 1, 3]), [-1, hidden_size])
    return graph("Gather", by_token, "unpadded")
