"""Linear layers in int8, accurate enough for attribution.

Plain quantization fails on BERT because a few outlier channels have values a hundred times larger
than the rest, so channel ranges are equalized first. Each token is then scaled by its own maximum:
a score does not depend on the rest of the batch, and inputs outside the calibration range are never
clipped.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from toxspans.models.engines.bert_graph import LinearId
from toxspans.models.engines.bert_weights import Affine
from toxspans.models.engines.onnx_graph import GraphBuilder

_SMOOTHING_ALPHA = 0.5
_GELU_MINIMUM = -0.17
_GELU_ZERO_POINT = 16


@dataclass(frozen=True)
class ChannelStatistics:
    """Per-channel statistics of one layer's input on the calibration texts."""

    minimum: np.ndarray
    maximum: np.ndarray
    total: np.ndarray
    row_count: int

    @classmethod
    def from_activations(cls, rows: np.ndarray) -> Self:
        """Summarize `rows`, of shape (tokens, channels)."""
        return cls(rows.min(axis=0), rows.max(axis=0), rows.sum(axis=0), len(rows))

    def merge(self, other: ChannelStatistics) -> ChannelStatistics:
        """Return the statistics of these rows and those of `other` together."""
        return ChannelStatistics(
            np.minimum(self.minimum, other.minimum),
            np.maximum(self.maximum, other.maximum),
            self.total + other.total,
            self.row_count + other.row_count,
        )

    @property
    def mean(self) -> np.ndarray:
        """The mean of each channel."""
        return np.asarray(self.total / self.row_count)


@dataclass(frozen=True)
class Int8Linear:
    """A `LinearBuilder` that quantizes each layer, given the `statistics` of its input."""

    statistics: Mapping[LinearId, ChannelStatistics]

    def __call__(self, graph: GraphBuilder, inputs: str, layer: Affine, linear_id: LinearId) -> str:
        statistics = self.statistics[linear_id]
        if linear_id.role == "down":
            # GELU's outputs are barely negative, so nearly all 256 levels go to the positive side.
            weight, mean, zero_point = layer.weight, statistics.mean, np.uint8(_GELU_ZERO_POINT)
            peak = graph("ReduceMax", inputs, [1], keepdims=0)
            level_count, min_scale = 255 - _GELU_ZERO_POINT, -_GELU_MINIMUM / _GELU_ZERO_POINT
        else:
            factors = _compute_smoothing_factors(layer, statistics)
            inputs = graph("Mul", graph("Sub", inputs, statistics.mean), 1 / factors)
            weight, mean, zero_point = layer.weight * factors, np.zeros_like(factors), np.uint8(128)
            peak = graph("ReduceMax", graph("Abs", inputs), [1], keepdims=0)
            level_count, min_scale = 127, 1e-12

        input_scales = graph("Mul", peak, np.float32(1 / level_count))
        input_scales = graph("Max", input_scales, np.float32(min_scale))
        zero_points = graph("Expand", zero_point, graph("Shape", input_scales))
        quantized_inputs = graph("QuantizeLinear", inputs, input_scales, zero_points, axis=0)
        weight_scales = compute_weight_scales(weight)
        quantized_weight = np.rint(weight / weight_scales[:, None]).astype(np.int8)
        operands = quantized_inputs, quantized_weight.T, np.float32(1), weight_scales, zero_point
        outputs = graph("MatMulIntegerToFloat", *operands, domain="com.microsoft")
        # With this bias correction, the rounded weights give the exact output for the mean input.
        error = layer.weight * statistics.mean - quantized_weight * weight_scales[:, None] * mean
        outputs = graph("Mul", outputs, graph("Unsqueeze", input_scales, [1]))
        return graph("Add", outputs, layer.bias + error.sum(axis=1))


def compute_weight_scales(weight: np.ndarray) -> np.ndarray:
    """Return the quantization scale of each row of `weight`.

    Without VNNI, x86 adds each pair of adjacent products in 16 bits, and saturates the sum. So the
    sum of each pair of weights is also scaled to 127. Rounding adds at most 1, and 128 * 255 fits.
    """
    pair_sums = weight[:, :-1:2] + weight[:, 1::2]
    return np.asarray(np.abs(np.hstack([weight, pair_sums])).max(axis=1).clip(1e-12) / 127)


def _compute_smoothing_factors(layer: Affine, statistics: ChannelStatistics) -> np.ndarray:
    """Return the factor of each channel's range that moves from the input into the weights.

    This is SmoothQuant (Xiao et al., 2023), on mean-centered inputs.
    """
    mean = statistics.mean
    input_range = np.maximum(statistics.maximum - mean, mean - statistics.minimum)
    input_range = np.maximum(input_range, np.median(input_range) + 1e-6)
    weight_rms = np.sqrt(np.mean(layer.weight**2, axis=0)) + 1e-6
    return np.asarray(input_range**_SMOOTHING_ALPHA / weight_rms ** (1 - _SMOOTHING_ALPHA))
