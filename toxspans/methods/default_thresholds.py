"""Default thresholds, which depend on both the model and the method."""

from collections.abc import Sequence
from dataclasses import replace

from toxspans.decoding.thresholds import Thresholds, ThresholdSettings
from toxspans.methods.model_lookup import EXPLAINERS
from toxspans.models import card
from toxspans.models.source import ModelSource
from toxspans.settings import parse_settings

_TOXIC_BERT_WEIGHTS_HASH = "2c272885d24138df70bff1b3cd944a999bd6b41dad33209730aa8ba074f6ad09"
_FILTER_MIN_TOXICITY = 0.5
"""The built-in model's own `min_toxicity`: see `CommentFilter`."""
# From benchmarks/tune_thresholds.py.
TOXIC_BERT_THRESHOLDS = {
    "lime": Thresholds(min_toxicity=0.22, threshold=0.01, relative_threshold=0.4),
    "erasure": Thresholds(min_toxicity=0.22, threshold=0.01, relative_threshold=0.6),
}


def resolve_thresholds(
    method: str,
    source: ModelSource,
    label: str,
    overrides: ThresholdSettings,
    languages: Sequence[str],
) -> Thresholds:
    """Take each threshold from `overrides`, else the card of `source`, else `method`'s default.

    `languages` are those that the model covers, or empty for any.
    """
    if method not in EXPLAINERS:
        is_filtered = not source.is_joint and (not languages or "en" in languages)
        defaults = Thresholds(_FILTER_MIN_TOXICITY if is_filtered else 0, 0.5, 0)
    elif (source.weights_hash, label) == (_TOXIC_BERT_WEIGHTS_HASH, "toxic"):
        defaults = TOXIC_BERT_THRESHOLDS[method]
    else:
        # The word thresholds are mostly relative, so they transfer to other classifiers.
        # `min_toxicity` depends on a classifier's calibration, so it does not.
        defaults = replace(TOXIC_BERT_THRESHOLDS[method], min_toxicity=0.5)
    saved = parse_settings(ThresholdSettings, card.get_saved_thresholds(source.card, label, method))
    return defaults.override(saved).override(overrides)
