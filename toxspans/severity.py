"""Ranks toxic comments by type: threats and identity attacks, then insults, then swearing."""

from collections.abc import Iterable, Mapping

TOXIC_THRESHOLD = 0.5
"""The minimum toxicity of a comment that counts as toxic, with or without a span."""
_SEVERITIES = {
    **dict.fromkeys(("profanity", "obscene"), 0),
    **dict.fromkeys(("insult", "other"), 1),
    **dict.fromkeys(("threat", "identity_attack", "identity_hate"), 2),
}
"""By the names of the built-in model's types, and of Jigsaw's labels."""
_LEVEL_COUNT = 3


def select_types(labels: Mapping[str, float]) -> list[str]:
    """Return the types that a comment has by its `labels`, or else its most probable type.

    The result is empty for a model that does not score every level of severity.
    """
    scores = {name: score for name, score in labels.items() if name in _SEVERITIES}
    if len({_SEVERITIES[name] for name in scores}) < _LEVEL_COUNT:
        return []
    cutoff = min(TOXIC_THRESHOLD, max(scores.values()))
    return [name for name, score in scores.items() if score >= cutoff]


def weigh_by_severity(toxicity: float, types: Iterable[str | None]) -> float:
    """Map a `toxicity` from 0.5 to 1 into the third of that range for the worst of `types`.

    A lower toxicity, or one with no known type, is returned unchanged.
    """
    severities = [_SEVERITIES[name] for name in types if name in _SEVERITIES]
    if toxicity < TOXIC_THRESHOLD or not severities:
        return toxicity
    width = (1 - TOXIC_THRESHOLD) / _LEVEL_COUNT
    return TOXIC_THRESHOLD + max(severities) * width + (toxicity - TOXIC_THRESHOLD) / _LEVEL_COUNT
