"""LIME (Ribeiro et al., 2016): a word's score is its weight in a local linear model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toxspans.extras import require_extra
from toxspans.methods.attribution.deletion import FeatureScores, MaskableText, Range
from toxspans.methods.attribution.explainer import Explainer, ExplainerSettings
from toxspans.methods.attribution.lime_estimator import estimate_coefficients
from toxspans.methods.attribution.lime_population import STOCK_SAMPLE_COUNT
from toxspans.models.labels import sigmoid
from toxspans.settings import setting
from toxspans.spans import WORD

_STOCK_WORD = re.compile(r"\w+")
"""The lime package's pattern. It splits "f*cking" in two, and divides the score between them."""


@dataclass(frozen=True, kw_only=True)
class LimeSettings(ExplainerSettings):
    """The options of `Lime`."""

    estimator: str = setting(
        "fast",
        "lime: adaptive sampling (fast), or the lime package with 5,000 samples (stock)",
        choices=("fast", "stock"),
    )
    all_thresholds: bool = setting(
        False, "lime: make the scores precise enough for any threshold, as sweeps and PR-AUC need"
    )


class Lime(Explainer[LimeSettings]):
    """Fits a linear model to the classifier's output on random subsets of a comment's words."""

    SETTINGS_TYPE = LimeSettings

    @classmethod
    def check_dependencies(cls, settings: LimeSettings) -> None:
        if settings.estimator == "stock":
            require_extra("training", "--estimator stock")

    @property
    def answers_any_threshold(self) -> bool:
        return self.settings.all_thresholds or self.settings.estimator == "stock"

    def _find_features(self, text: str) -> tuple[Sequence[Range], Sequence[int]]:
        # As in the lime package, all occurrences of a word form one feature.
        pattern = _STOCK_WORD if self.settings.raw else WORD
        ranges = [match.span() for match in pattern.finditer(text)]
        indices: dict[str, int] = {}
        return ranges, [indices.setdefault(text[start:end], len(indices)) for start, end in ranges]

    def _score_features(self, text: MaskableText) -> FeatureScores:
        if self.settings.estimator == "stock":
            return _run_stock_lime(text, self.settings.seed)
        thresholds = None if self.settings.all_thresholds else self.thresholds
        return estimate_coefficients(
            text.compute_log_odds, text.occurrence_counts, thresholds, self.settings.seed
        )


def _run_stock_lime(text: MaskableText, seed: int) -> FeatureScores:
    from lime.lime_text import LimeTextExplainer

    # An explainer keeps its random state between calls, so each text needs a new one.
    explainer = LimeTextExplainer(
        split_expression=lambda _: text.range_texts, feature_selection="none", random_state=seed
    )
    explanation = explainer.explain_instance(
        text.text,
        lambda variants: sigmoid(text.classify(variants))[:, None],
        labels=(0,),
        num_samples=STOCK_SAMPLE_COUNT,
    )
    values = np.array([score for _, score in sorted(explanation.as_map()[0])])
    return FeatureScores(values, np.zeros(text.feature_count))
