import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_curve

from toxspans.evaluation.ranking import compute_precision_recall_curve

TIED_SCORES = st.sampled_from([-1e9, -0.0, 0.0, 0.25, 1.0])


@pytest.mark.filterwarnings("ignore:No positive class")
@given(
    st.lists(st.tuples(TIED_SCORES | st.floats(-1, 1), st.booleans()), min_size=1, max_size=200),
    st.sampled_from([np.float32, np.float64]),
)
@example([(0.5, False), (0.25, False)], np.float64)
@example([(0.5, True), (0.5, True)], np.float32)
def test_precision_recall_curve_equals_sklearn(examples, dtype):
    scores = np.array([score for score, _ in examples], dtype)
    labels = np.array([label for _, label in examples])
    curve = compute_precision_recall_curve(scores, labels)
    for actual, expected in zip(curve, precision_recall_curve(labels, scores), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("scores", [[], [0.5, np.nan], [np.inf]])
def test_precision_recall_curve_rejects_empty_or_non_finite_scores(scores):
    with pytest.raises(ValueError, match="non-empty and finite"):
        compute_precision_recall_curve(np.array(scores), np.ones(len(scores), bool))
