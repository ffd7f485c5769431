import numpy as np
import pytest

from tests.models.reference import TEXTS, compute_logits, compute_reference_logits
from toxspans.models.classifier import Classifier
from toxspans.models.labels import sigmoid
from toxspans.models.settings import ModelSettings


@pytest.mark.parametrize("precision", ["int8", "float32", "bfloat16"])
def test_scores_are_close_to_float32_and_independent_of_the_batch(model, precision):
    classifier = Classifier(ModelSettings(model=model, precision=precision, device="cpu"), 2)
    batched = compute_logits(classifier)
    expected = compute_reference_logits(model)
    np.testing.assert_allclose(sigmoid(batched), sigmoid(expected), atol=0.01)
    unbatched = [compute_logits(classifier, [text])[0] for text in TEXTS]
    np.testing.assert_array_equal(batched, unbatched)
    np.testing.assert_allclose(classifier.compute_log_odds(TEXTS), batched[:, 0], atol=0.1)
