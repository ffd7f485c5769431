"""A Gaussian process that predicts the classifier's output from a mask of kept words.

It models log odds, where the effects of words are nearly additive. Its kernel is linear plus
exponential in the Hamming distance. Both terms weight a word by its relevance in a sparse linear
fit. The constants were fitted on 100 comments of CivilAnn's training split.
"""

import numpy as np

from toxspans.models.labels import sigmoid

_SMOOTHING = 0.02
"""Probabilities are kept this far from 0 and 1, where changes in log odds move no coefficient."""
_MEAN_KEPT_FRACTION = 0.7
_LINEAR_SCALE = 0.1
_DECAY = 1.8
_OFFSET_VARIANCE = 10.0


class Surrogate:
    """A Gaussian process fitted to the classifier's `probabilities` at `masks`."""

    def __init__(self, masks: np.ndarray, probabilities: np.ndarray) -> None:
        self._masks = masks.astype(np.float64)
        smoothed = _SMOOTHING + (1 - 2 * _SMOOTHING) * probabilities
        targets = np.log(smoothed / (1 - smoothed))
        relevance = _estimate_relevance(self._masks, targets)
        self._slopes = _LINEAR_SCALE * relevance
        self._decays = _DECAY * relevance**0.7 / np.sum(relevance**0.7)
        self._amplitude = targets.var() + 1e-3
        self._noise = 0.02 * self._amplitude + 0.004
        gram = self._compute_kernel(self._masks, self._masks) + self._noise * np.eye(len(masks))
        self._inverse_gram = np.linalg.inv(gram)
        self._mean = targets.mean()
        self._dual = self._inverse_gram @ (targets - self._mean)
        # The kernel's variance is conservative, which suits error bars but would bias expected
        # probabilities towards 0.5 and shrink the top score. They use half of the variance's
        # maximum-likelihood scale instead, which left no bias on dev data.
        self._variance_scale = 0.5 * self._dual @ (targets - self._mean) / len(masks)

    def _compute_kernel(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        # Each term is one matrix product: the extra columns replace passes over the result.
        left_ones, right_ones = np.ones(len(left)), np.ones(len(right))
        right_offsets = np.log(self._amplitude) - right @ self._decays
        kernel = (
            np.column_stack([2 * left * self._decays, left @ -self._decays, left_ones])
            @ np.column_stack([right, right_ones, right_offsets]).T
        )
        np.exp(kernel, out=kernel)
        scaled_left = (left - _MEAN_KEPT_FRACTION) * self._slopes
        kernel += (
            np.column_stack([scaled_left, _OFFSET_VARIANCE * left_ones])
            @ np.column_stack([right - _MEAN_KEPT_FRACTION, right_ones]).T
        )
        return np.asarray(kernel)

    def compute_probabilities(self, masks: np.ndarray) -> np.ndarray:
        """Return the expected probability at each of `masks`."""
        cross_kernel = self._compute_kernel(masks, self._masks)
        linear_variance = (masks - _MEAN_KEPT_FRACTION) ** 2 @ self._slopes
        prior_variance = linear_variance + self._amplitude + _OFFSET_VARIANCE
        explained = np.einsum("ij,ij->i", cross_kernel @ self._inverse_gram, cross_kernel)
        variance = self._variance_scale * (prior_variance + self._noise - explained)
        smoothed, _ = _compute_expected_sigmoid(self._mean + cross_kernel @ self._dual, variance)
        return np.asarray((smoothed - _SMOOTHING) / (1 - 2 * _SMOOTHING))

    def compute_uncertainty(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the covariance of the log odds at `masks`, and each probability's derivative."""
        cross_kernel = self._compute_kernel(masks, self._masks)
        covariance = self._compute_kernel(masks, masks)
        covariance -= cross_kernel @ self._inverse_gram @ cross_kernel.T
        covariance[np.diag_indices(len(masks))] += self._noise
        means = self._mean + cross_kernel @ self._dual
        _, slopes = _compute_expected_sigmoid(means, covariance.diagonal())
        return covariance, slopes


def _compute_expected_sigmoid(
    mean: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean sigmoid of a normal variable (MacKay, 1992), and its derivative in `mean`."""
    shrinkage = (1 + np.pi / 8 * variance) ** -0.5
    value = sigmoid(mean * shrinkage)
    return value, value * (1 - value) * shrinkage


def _estimate_relevance(masks: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return each word's prior variance, after three damped steps of sparse Bayesian regression."""
    sample_count, feature_count = masks.shape
    x, y = masks - masks.mean(axis=0), targets - targets.mean()
    gram, moment = x.T @ x, x.T @ y
    variances = np.full(feature_count, 5 * y.var() / feature_count + 1e-4)
    noise = 0.2 * y.var() + 1e-4
    for _ in range(3):
        covariance = np.linalg.inv(gram / noise + np.diag(1 / variances))
        effects = covariance @ moment / noise
        degrees_of_freedom = sample_count - 1 - np.sum(1 - covariance.diagonal() / variances)
        noise = np.sum((y - x @ effects) ** 2) / max(degrees_of_freedom, 1) + 1e-4
        squares = effects**2 + covariance.diagonal()
        variances = squares**0.8 * (squares.sum() / np.sum(squares**0.8))
        variances += 0.06 * variances.mean()
    return variances
