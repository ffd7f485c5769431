"""Input erasure (Li et al., 2017): a word's score is the probability lost by deleting it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toxspans.methods.attribution.deletion import FeatureScores, MaskableText, Range
from toxspans.methods.attribution.explainer import Explainer, ExplainerSettings
from toxspans.models.labels import sigmoid
from toxspans.settings import setting
from toxspans.spans import Word, trim_tokens


@dataclass(frozen=True, kw_only=True)
class ErasureSettings(ExplainerSettings):
    """The options of `Erasure`."""

    erase: str = setting(
        "words",
        "erasure: delete whitespace-separated words, or the model's tokens",
        choices=("words", "tokens"),
    )


class Erasure(Explainer[ErasureSettings]):
    """Deletes one word or token at a time."""

    SETTINGS_TYPE = ErasureSettings

    def __init__(self, settings: ErasureSettings, thread_count: int) -> None:
        super().__init__(settings, thread_count)
        self._find_features("probe")  # Fails early if the tokenizer provides no offsets.

    def _find_features(self, text: str) -> tuple[Sequence[Range], Sequence[int]]:
        if self.settings.erase == "words":
            ranges = [match.span() for match in re.finditer(r"\S+", text)]
        else:
            tokens = [
                Word(start, end, 0)
                for start, end in self.classifier.tokenizer.find_token_ranges(text)
            ]
            ranges = [(token.start, token.end) for token in trim_tokens(text, tokens)]
        return ranges, range(len(ranges))

    def _score_features(self, text: MaskableText) -> FeatureScores:
        # Row 0 keeps every feature, and row i + 1 deletes feature i.
        masks = ~np.eye(text.feature_count + 1, text.feature_count, -1, bool)
        probabilities = sigmoid(text.compute_log_odds(masks))
        return FeatureScores(probabilities[0] - probabilities[1:], np.zeros(text.feature_count))
