"""Caches the outputs of frozen layers. Batches are fixed, so later epochs can reuse them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only

_MAX_CACHE_BYTES = 2**31


class FrozenOutputCache:
    """Wraps the forward pass of `layers`, which are consecutive and follow no trained module.

    Attributes:
        batch: The index of the current batch. With None, the layers run without the cache.
    """

    def __init__(self, layers: Sequence[nn.Module]) -> None:
        self.batch_number: int | None = None
        self._outputs: dict[int, Any] = {}
        self._byte_count = 0
        for layer in layers:
            layer.forward = partial(self._run_layer, layer.forward, layer is layers[-1])

    def _run_layer(
        self, forward: Callable[..., Any], is_last: bool, /, *args: Any, **kwargs: Any
    ) -> Any:
        if self.batch_number in self._outputs:
            # Lower layers also return the last layer's output: it has the right shape, and only
            # the next frozen layer receives it.
            return tree_map_only(torch.Tensor, torch.clone, self._outputs[self.batch_number])
        output = forward(*args, **kwargs)
        if is_last and self.batch_number is not None and self._byte_count < _MAX_CACHE_BYTES:
            tensors = [leaf for leaf in tree_leaves(output) if isinstance(leaf, torch.Tensor)]
            # Some models pass trained position weights to every layer.
            if not any(tensor.requires_grad for tensor in tensors):
                self._outputs[self.batch_number] = tree_map_only(torch.Tensor, torch.clone, output)
                self._byte_count += sum(tensor.nbytes for tensor in tensors)
        return output
