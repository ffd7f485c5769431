import sys

import numpy as np
import pytest

from toxspans.methods.baselines.svm import FEATURE_COUNT, Svm, compute_tf_idf, hash_features
from toxspans.models.labels import sigmoid


@pytest.mark.parametrize("words", [[], ["a"], ["You", "banananana", "idiot", "x" * 50]])
def test_inference_without_scipy_matches_the_training_matrix(words, monkeypatch):
    idf, coefficients = np.random.default_rng(0).normal(size=(2, FEATURE_COUNT)).astype(np.float32)
    expected = sigmoid(compute_tf_idf(hash_features(words), idf) @ coefficients + 0.25)
    monkeypatch.setitem(sys.modules, "scipy.sparse", None)  # Makes importing it fail.
    svm = Svm.__new__(Svm)
    svm._load_model({"bias": 0.25}, {"idf": idf, "coefficients": coefficients})
    (detection,) = svm.score([" ".join(words)])
    assert [word.score for word in detection.words] == pytest.approx(expected, abs=1e-12)
