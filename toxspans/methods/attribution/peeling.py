"""Peeling (`--peel`): rescores toxic words that mask each other.

A classifier saturates: with several insults, deleting any one changes nothing, so both LIME and
erasure score them all low. Peeling deletes all words that are toxic in isolation, then restores
each in turn and credits it with the increase in toxicity.
"""

import numpy as np

from toxspans.methods.attribution.deletion import FeatureScores, MaskableText
from toxspans.models.labels import sigmoid
from toxspans.severity import TOXIC_THRESHOLD


def apply_peeling(text: MaskableText, scores: FeatureScores) -> FeatureScores:
    """Return `scores`, raised by peeling if `text` is still toxic without its top feature."""
    indices = np.arange(text.feature_count)
    mask_without_top = indices != scores.values.argmax()
    if sigmoid(text.compute_log_odds(mask_without_top[None]))[0] < TOXIC_THRESHOLD:
        return scores
    isolated_toxicity = sigmoid(text.compute_isolated_log_odds())
    toxic_indices = np.flatnonzero(isolated_toxicity >= TOXIC_THRESHOLD)
    base_mask = isolated_toxicity < TOXIC_THRESHOLD
    masks = np.vstack([base_mask, base_mask | (indices == toxic_indices[:, None])])
    non_toxicity = sigmoid(-text.compute_log_odds(masks))
    # The fraction of the non-toxic probability that a word removes, as in a noisy-or model. Unlike
    # a difference, it does not shrink when the remaining text ("shut up you") is toxic too.
    fractions = 1 - non_toxicity[1:] / non_toxicity[0]
    gains = np.full(text.feature_count, -np.inf)
    gains[toxic_indices] = fractions * isolated_toxicity[toxic_indices]
    is_raised = gains > scores.values
    return FeatureScores(
        np.where(is_raised, gains, scores.values), np.where(is_raised, 0, scores.stderr)
    )
