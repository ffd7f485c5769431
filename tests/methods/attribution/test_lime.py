"""Compares LIME's scores with those of the lime package."""

import numpy as np
import pytest
from lime.lime_text import LimeTextExplainer

from toxspans import Detector
from toxspans.decoding.thresholds import Thresholds
from toxspans.methods.attribution.lime_estimator import estimate_coefficients
from toxspans.models.labels import sigmoid


def compute_reference_scores(text, compute_log_odds):
    explanation = LimeTextExplainer(random_state=0).explain_instance(
        text, lambda texts: sigmoid(compute_log_odds(texts))[:, None], labels=(0,), num_features=100
    )
    return {str(word): score for word, score in explanation.as_list(0)}


def compute_interacting_log_odds(masks):
    """Features 0 and 1 are redundant, and feature 2 has an effect only with the last feature."""
    x = masks.astype(float)
    linear_weights = np.sin(np.arange(x.shape[1])) * 0.15
    return -3 + 4.5 * np.maximum(x[:, 0], x[:, 1]) + 2 * x[:, 2] * x[:, -1] + x @ linear_weights


@pytest.fixture(scope="module")
def fast_detector(model):
    return Detector("lime", model, raw=True, min_toxicity=0)


@pytest.mark.parametrize(
    ("feature_count", "thresholds", "max_samples"),
    [(4, None, 16), (8, None, 120), (30, None, 220), (30, Thresholds(0, 0.2, 0), 220)],
)
def test_estimate_matches_the_package_with_few_samples(feature_count, thresholds, max_samples):
    words = [f"w{index}" for index in range(feature_count)]
    sampled_masks = []

    def classify_texts(texts):
        masks = np.array([np.isin(words, text.split()) for text in texts])
        return compute_interacting_log_odds(masks)

    def classify_masks(masks):
        sampled_masks.extend(masks)
        return compute_interacting_log_odds(masks)

    expected = compute_reference_scores(" ".join(words), classify_texts)
    scores = estimate_coefficients(classify_masks, np.ones(feature_count), thresholds, seed=0)
    errors = scores.values - [expected[word] for word in words]
    assert np.sqrt(np.mean(errors**2)) < 0.02
    assert np.all(np.abs(errors) < 4 * scores.stderr + 0.02)
    assert len(sampled_masks) <= max_samples


@pytest.mark.parametrize(
    "text",
    [
        "idiot",
        "you moron",
        "what a stupid, stupid plan",
        "thanks for the article, you are a very kind person and an idiot, so read it all",
        "this town is stupid and we like the good road, so what a moron of a bus",
    ],
)
def test_both_estimators_match_the_package(fast_detector, text):
    stock_detector = Detector(**fast_detector.settings | {"estimator": "stock"})
    expected = compute_reference_scores(text, fast_detector._method.classifier.compute_log_odds)
    for detector, tolerance in ((stock_detector, 1e-6), (fast_detector, 0.04)):
        words = detector.detect(text)[0].words
        scores = {text[word.start : word.end]: word.score for word in words}
        assert scores == pytest.approx(expected, abs=tolerance)


def test_only_sampled_scores_have_a_stderr_and_depend_on_the_seed(model):
    texts = ["you idiot", "this is a very good plan for all of them you idiot"]
    exact, sampled = Detector("lime", model).detect(texts)
    assert all(word.stderr is None for word in exact.words)
    assert all(word.stderr > 0 for word in sampled.words)
    reseeded_exact, reseeded_sampled = Detector("lime", model, seed=1).detect(texts)
    assert reseeded_exact.words[1].score == pytest.approx(exact.words[1].score)
    assert reseeded_sampled.words != sampled.words
