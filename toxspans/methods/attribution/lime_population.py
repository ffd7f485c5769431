"""The regression that the lime package runs, without its sampling noise.

With d features, the package keeps k of them, k uniform on 0..d-1, and weights that sample by
exp(-D^2 / 1250), where D = 100 (1 - sqrt(k / d)). It adds the whole text once, and fits a ridge
regression (alpha 1) to the probabilities. So its coefficients are linear in the probabilities.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

STOCK_SAMPLE_COUNT = 5000
_MAX_ENUMERATED_FEATURES = 9


@dataclass(frozen=True)
class Population:
    """Weighted masks that represent the lime package's sampling distribution."""

    masks: np.ndarray
    """True where a feature is kept. The whole text is first; the rest are in random order."""
    weights: np.ndarray
    """Their sum is the expected total weight of the package's samples."""

    def compute_regression_matrix(self, count: int | None = None) -> np.ndarray:
        """Return the linear map from the first `count` masks' probabilities to coefficients."""
        weights = self.weights[:count] * (self.weights.sum() / self.weights[:count].sum())
        centered = self.masks[:count] - np.average(self.masks[:count], axis=0, weights=weights)
        weighted = centered.T * weights
        return np.asarray(np.linalg.inv(weighted @ centered + np.eye(len(weighted))) @ weighted)


def sample_population(feature_count: int, size: int, rng: np.random.Generator) -> Population:
    """Return all masks if `feature_count` is small, else `size` masks sampled by their weight."""
    distances = 100 * (1 - np.sqrt(np.arange(feature_count) / feature_count))
    weight_by_count = np.exp(-(distances**2) / 1250) * (STOCK_SAMPLE_COUNT - 1) / feature_count
    if feature_count <= _MAX_ENUMERATED_FEATURES:
        masks = np.array(list(itertools.product((True, False), repeat=feature_count))[1:])
        mask_counts = np.array([math.comb(feature_count, count) for count in range(feature_count)])
        weights = (weight_by_count / mask_counts)[masks.sum(axis=1)]
        order = np.argsort(rng.exponential(size=len(masks)) / weights)
        masks, weights = masks[order], weights[order]
    else:
        kept_counts = rng.choice(feature_count, size, p=weight_by_count / weight_by_count.sum())
        masks = rng.permuted(np.arange(feature_count) < kept_counts[:, None], axis=1)
        weights = np.full(size, weight_by_count.sum() / size)
    return Population(np.vstack([np.ones(feature_count, bool), masks]), np.append(1.0, weights))
