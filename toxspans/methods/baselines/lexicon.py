"""The lexical lookup baseline."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from toxspans.methods.baselines.baseline import Baseline
from toxspans.spans import WORD, Word


class Lexicon(Baseline):
    """Scores a word by how often it was marked in the training data."""

    def _load_model(self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> None:
        self._scores = dict(zip(config["words"], weights["scores"].tolist(), strict=True))

    def _score_words(self, text: str) -> list[Word]:
        return [
            Word(match.start(), match.end(), self._scores.get(match[0].casefold(), 0.0))
            for match in WORD.finditer(text)
        ]
