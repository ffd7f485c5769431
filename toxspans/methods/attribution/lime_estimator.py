"""Estimates LIME's coefficients from tens of model calls instead of thousands.

The coefficients are a fixed linear function of the probabilities over a large population of masks.
A surrogate predicts those probabilities, and thereby the coefficients and their errors (Bayesian
quadrature). Each round evaluates the masks that reduce the errors most per token, until more
samples are unlikely to change which words are marked.
"""

import math
from collections.abc import Callable

import numpy as np

from toxspans.decoding.thresholds import Thresholds
from toxspans.methods.attribution.deletion import FeatureScores
from toxspans.methods.attribution.lime_population import sample_population
from toxspans.methods.attribution.lime_surrogate import Surrogate
from toxspans.models.labels import sigmoid

_SAMPLE_COUNTS = (16, 24, 32, 48, 64, 88, 120, 160, 216, 288, 384)
"""The cumulative number of samples after each round."""
_POPULATION_SIZE = 4096
_MAX_EXHAUSTIVE_MASKS = 32
_CANDIDATE_COUNT_RANGE = (512, 2048)
_MAX_STDERR = 0.022
_MAX_STDERR_FOR_ANY_THRESHOLD = 0.013
_MAX_DICE_LOSS = 0.02


def estimate_coefficients(
    compute_log_odds: Callable[[np.ndarray], np.ndarray],
    occurrence_counts: np.ndarray,
    thresholds: Thresholds | None,
    seed: int,
) -> FeatureScores:
    """Return the LIME coefficient of each feature, with its standard error.

    Args:
        compute_log_odds: Returns the classifier's log odds for each row of a matrix of masks.
        occurrence_counts: The number of words in each feature, which determines a mask's cost.
        thresholds: The thresholds near which precision matters, or None if it matters everywhere.
        seed: The seed of the population of masks.
    """
    feature_count = len(occurrence_counts)
    population = sample_population(feature_count, _POPULATION_SIZE, np.random.default_rng(seed))
    masks, regression = population.masks, population.compute_regression_matrix()
    if len(masks) <= _MAX_EXHAUSTIVE_MASKS:
        return FeatureScores(regression @ sigmoid(compute_log_odds(masks)), np.zeros(feature_count))

    # Errors need the covariance of every pair of masks, so they use a subset of the population.
    candidates = masks[: np.clip(6 * feature_count, *_CANDIDATE_COUNT_RANGE)]
    candidate_regression = population.compute_regression_matrix(len(candidates))
    costs = (4 + candidates @ occurrence_counts) ** 0.75
    sampled = np.arange(_SAMPLE_COUNTS[0])
    observed = sigmoid(compute_log_odds(masks[sampled]))
    for next_count in (*_SAMPLE_COUNTS[1:], None):
        surrogate = Surrogate(masks[sampled], observed)
        predicted = surrogate.compute_probabilities(masks)
        predicted[sampled] = observed
        covariance, slopes = surrogate.compute_uncertainty(candidates)
        slopes[sampled] = 0
        sensitivity = candidate_regression * slopes
        influence = sensitivity @ covariance
        stderr = np.sqrt(np.einsum("ij,ij->i", influence, sensitivity))
        scores = FeatureScores(regression @ predicted, stderr)
        sample_count = len(sampled)
        if (
            next_count is None
            or sample_count == len(masks)
            or _has_converged(scores, thresholds, sample_count)
        ):
            break
        costs[sampled] = np.inf
        batch_size = min(next_count, len(candidates)) - sample_count
        influence = influence * np.sqrt(_compute_error_weights(scores, thresholds))[:, None]
        selected = _select_masks(influence, covariance, costs, batch_size)
        sampled = np.append(sampled, selected)
        observed = np.append(observed, sigmoid(compute_log_odds(masks[selected])))
    return scores


def _compute_margins(
    scores: FeatureScores, thresholds: Thresholds
) -> tuple[np.ndarray, np.ndarray]:
    """Return each score's margin over its binding threshold, and the margin's standard error."""
    values, stderr, ratio = scores.values, scores.stderr, thresholds.relative_threshold
    absolute_margins = values - thresholds.threshold
    if not ratio:
        return absolute_margins, stderr
    second_index, best_index = np.argsort(values)[-2:]
    best_other_indices = np.where(np.arange(len(values)) == best_index, second_index, best_index)
    relative_margins = values - ratio * values[best_other_indices]
    relative_errors = np.hypot(stderr, ratio * stderr[best_other_indices])
    errors = np.where(relative_margins < absolute_margins, relative_errors, stderr)
    return np.minimum(absolute_margins, relative_margins), errors


def _has_converged(scores: FeatureScores, thresholds: Thresholds | None, sample_count: int) -> bool:
    if sample_count == _SAMPLE_COUNTS[0]:
        return False  # So few samples can all miss an important word and underestimate the error.
    rms_stderr = np.sqrt(np.mean(scores.stderr**2))
    if thresholds is None:
        return bool(rms_stderr <= _MAX_STDERR_FOR_ANY_THRESHOLD)
    margins, errors = _compute_margins(scores, thresholds)
    expected_flips = sum(math.erfc(z / math.sqrt(2)) / 2 for z in np.abs(margins) / (errors + 1e-9))
    dice_loss = expected_flips / max(2 * int(np.sum(margins > 0)), 1)
    # Scores near a threshold never converge, in the lime package either, so the tolerance grows
    # with `sample_count`.
    tolerance = _MAX_DICE_LOSS * max(1, sample_count / 64) ** 2
    return bool(rms_stderr <= _MAX_STDERR and dice_loss <= tolerance)


def _compute_error_weights(scores: FeatureScores, thresholds: Thresholds | None) -> np.ndarray:
    """Return the weight of each score's error, which is highest near a threshold."""
    if thresholds is None:
        return np.asarray(0.1 + np.abs(scores.values))
    margins, errors = _compute_margins(scores, thresholds)
    return np.asarray(0.1 + np.exp(-0.5 * (margins / (1.5 * errors + 0.01)) ** 2))


def _select_masks(
    influence: np.ndarray, covariance: np.ndarray, costs: np.ndarray, count: int
) -> list[int]:
    """Greedily select the `count` masks that reduce the scores' variance most per unit of cost.

    `influence` is the covariance of the scores with each mask's log odds. An observation's effect
    on the covariances does not depend on its value, so a whole batch is selected before any mask
    is evaluated. `influence` is updated in place, and selected masks get infinite `costs`.
    """
    variances = covariance.diagonal().copy()
    cholesky_rows = np.zeros((count, len(costs)))
    selected: list[int] = []
    for step in range(count):
        gains = np.einsum("ij,ij->j", influence, influence) / variances / costs
        gains[np.isinf(costs)] = -1
        best_index = int(gains.argmax())
        deviation = np.sqrt(variances[best_index])
        explained = cholesky_rows[:step, best_index] @ cholesky_rows[:step]
        cholesky_rows[step] = (covariance[best_index] - explained) / deviation
        influence -= np.outer(influence[:, best_index] / deviation, cholesky_rows[step])
        variances = np.maximum(variances - cholesky_rows[step] ** 2, 1e-6)
        costs[best_index] = np.inf
        selected.append(best_index)
    return selected
