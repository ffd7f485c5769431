"""The base class of the three baselines of Burtenshaw and Kestemont (2021)."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from toxspans.methods.base import Method, MethodSettings
from toxspans.methods.model_lookup import find_method_model
from toxspans.models import arrays
from toxspans.models.validation import wrap_model_errors
from toxspans.spans import Detection, Word


class Baseline(Method[MethodSettings]):
    """A small, deterministic model that is stored as a config and named arrays."""

    MIN_SHARD_CHARACTERS = 50_000

    def __init__(self, settings: MethodSettings, thread_count: int) -> None:
        source = find_method_model(settings.method, settings.scorer)
        self._resolve_settings(settings, source)
        with wrap_model_errors(source.directory):
            self._load_model(source.config, arrays.load_arrays(source))

    def score(self, texts: Sequence[str]) -> Iterator[Detection]:
        for text in texts:
            yield Detection(text=text, words=self._score_words(text))

    @abstractmethod
    def _load_model(self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> None: ...

    @abstractmethod
    def _score_words(self, text: str) -> list[Word]: ...
