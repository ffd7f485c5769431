"""A transformers encoder with a custom head: two models of Burtenshaw and Kestemont (2021).

The model directory holds the plain encoder. The head's hyperparameters are in the encoder's config,
and its weights are in a separate file.
"""

import threading
from collections.abc import Hashable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

import torch
from cachetools import LRUCache
from safetensors.torch import load_file
from torch import nn

from toxspans.models.arrays import HEAD_WEIGHTS_FILE
from toxspans.models.networks.layers import ContextHead, TokenHead
from toxspans.models.networks.word_networks import save_weights
from toxspans.models.source import CUSTOM_HEAD_KEY, ModelSource
from toxspans.models.transformers_context import silence_transformers
from toxspans.models.validation import wrap_model_errors

_TRAINING_CACHE_BYTES = 2**31
_INFERENCE_CACHE_BYTES = 2**26


def _create_feature_cache(max_bytes: int) -> LRUCache[Hashable, torch.Tensor]:
    return LRUCache(max_bytes, getsizeof=lambda tensor: tensor.nbytes)


class EncoderNetwork(nn.Module):
    """A transformers `encoder` with a head of type `HEAD_CLASS`."""

    HEAD_CLASS: ClassVar[type[TokenHead | ContextHead]]

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.base_model, self.config = encoder, encoder.config
        self._head_config = SimpleNamespace(**getattr(self.config, CUSTOM_HEAD_KEY))
        self.classifier = self.HEAD_CLASS(self.config.hidden_size, self._head_config)

    def set_attn_implementation(self, name: str) -> None:
        """Select the encoder's attention implementation by its transformers `name`."""
        self.base_model.set_attn_implementation(name)

    def save_pretrained(self, directory: Path) -> None:
        """Write the encoder and the head to `directory`."""
        with silence_transformers():
            self.base_model.save_pretrained(directory)
        save_weights(self.classifier, directory / HEAD_WEIGHTS_FILE)

    def load_head(self, source: ModelSource) -> None:
        """Load the head's weights from `source`, or raise `ToxspansError`."""
        with wrap_model_errors(source.directory):
            self.classifier.load_state_dict(load_file(source.directory / HEAD_WEIGHTS_FILE))


class SpanNetwork(EncoderNetwork):
    """Section 3.2.1: a tagger with extra linear layers."""

    HEAD_CLASS = TokenHead

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> SimpleNamespace:
        states = self.base_model(input_ids=input_ids, attention_mask=attention_mask)[0]
        return SimpleNamespace(logits=self.classifier(states))


class BertLstm(EncoderNetwork):
    """Section 3.2.2: an LSTM on a frozen encoder, whose features are cached per text."""

    HEAD_CLASS = ContextHead
    # All networks of a process share the cache, because every fold reads the same texts.
    _feature_cache: ClassVar = _create_feature_cache(_INFERENCE_CACHE_BYTES)
    _cache_lock: ClassVar = threading.Lock()

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> SimpleNamespace:
        features = self._compute_features(input_ids, attention_mask)
        features = features.to(next(self.classifier.parameters()))
        return SimpleNamespace(logits=self.classifier(features, attention_mask))

    @torch.no_grad()
    def _compute_features(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Return the mean of all layers, which identifies a word better than the last layer."""
        autocast = torch.is_autocast_enabled(ids.device.type)
        encoder_key = self._head_config.base_revision, ids.device, self.base_model.dtype, autocast
        lengths = mask.sum(1).tolist()
        keys = [
            (encoder_key, *row[:length]) for row, length in zip(ids.tolist(), lengths, strict=True)
        ]
        with self._cache_lock:
            cache = self._get_feature_cache()
            # The batch is collected outside the cache, which may be too small to hold all of it.
            features = {key: cache[key] for key in keys if key in cache}
            if missing := {key: index for index, key in enumerate(keys) if key not in features}:
                # In inference the batch keeps its shape, so that rounding is reproducible.
                rows = list(missing.values()) if self.training else list(range(len(keys)))
                layers = self.base_model(
                    input_ids=ids[rows], attention_mask=mask[rows], output_hidden_states=True
                ).hidden_states
                means = torch.stack(layers).mean(0).to("cpu", torch.float16)
                for key, index in missing.items():
                    features[key] = means[rows.index(index), : lengths[index]].clone()
                    if features[key].nbytes <= cache.maxsize:
                        cache[key] = features[key]
        padded = nn.utils.rnn.pad_sequence([features[key] for key in keys], batch_first=True)
        return nn.functional.pad(padded, (0, 0, 0, ids.shape[1] - padded.shape[1]))

    def _get_feature_cache(self) -> LRUCache[Hashable, torch.Tensor]:
        """Return the cache, which the first training step enlarges."""
        if self.training and BertLstm._feature_cache.maxsize < _TRAINING_CACHE_BYTES:
            larger_cache = _create_feature_cache(_TRAINING_CACHE_BYTES)
            larger_cache.update(BertLstm._feature_cache)
            BertLstm._feature_cache = larger_cache
        return BertLstm._feature_cache


ENCODER_NETWORKS: dict[str, type[EncoderNetwork]] = {"span": SpanNetwork, "bert-lstm": BertLstm}
