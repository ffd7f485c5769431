import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toxspans import ToxspansError
from toxspans.datasets.labelled import SpanRow, canonicalize_text
from toxspans.datasets.probabilities import FoldProbabilities, make_text_key
from toxspans.storage.location import Location
from toxspans.training.ensemble.folds import Folds, assign_folds, select_components


@given(st.lists(st.tuples(st.integers(0, 40), st.booleans()), max_size=80), st.integers(2, 5))
def test_folds_are_stratified_and_keep_duplicates_together(items, fold_count):
    items += [(number, False) for number in range(1, 2 * fold_count, 2)]
    rows = [
        SpanRow(f"{'w' if is_lower else 'W'} {number}", frozenset(range(number % 2)))
        for number, is_lower in items
    ]
    assignments = assign_folds(rows, fold_count)
    assert assign_folds(rows[::-1], fold_count) == assignments[::-1]
    distinct = {
        (canonicalize_text(row.text), bool(row.offsets), fold)
        for row, fold in zip(rows, assignments, strict=True)
    }
    assert len(distinct) == len({number for number, _ in items})
    for labels in ({True}, {False}, {True, False}):
        folds = [fold for _, label, fold in distinct if label in labels]
        assert np.ptp(np.bincount(folds, minlength=fold_count)) <= 1


def test_train_scores_are_out_of_fold_and_dev_scores_are_averaged(tmp_path):
    train = [SpanRow(text, frozenset({0})) for text in ("a", "b b")]
    folds = Folds(2, {"train": train, "dev": [SpanRow("c", frozenset())], "test": []}, [0, 1])
    files = [Location.parse(tmp_path / name) for name in "01"]
    for fold, file in enumerate(files):
        texts = folds.get_unseen_texts(fold)
        scores = {text: np.full(len(text.split()), 0.2 + fold / 2) for text in texts}
        FoldProbabilities.from_scores(scores, folds.get_held_out_texts(fold), {}).write(file)
    joined = folds.join_probabilities(
        [folds.read_probabilities(file, fold) for fold, file in enumerate(files)]
    )
    assert [scores.tolist() for scores in joined["train"]] == [[0.2], [0.7, 0.7]]
    assert joined["dev"] == [pytest.approx([0.45])]
    assert FoldProbabilities.read(files[1]).held_out == {make_text_key("b b")}
    with pytest.raises(ToxspansError, match="made with another --train"):
        folds.read_probabilities(files[0], 1)
    with pytest.raises(ToxspansError, match="lacks the scores"):
        Folds(2, folds.splits | {"test": train}, [0, 1]).read_probabilities(files[0], 0)
    files[0].write(b"{}")
    with pytest.raises(ToxspansError, match="not a file of a fold's probabilities"):
        folds.read_probabilities(files[0], 0)


def test_components_are_selected_by_f1_and_agreement():
    gold = [frozenset(range(10))]
    spans = {"similar": (0, 8), "best": (0, 9), "distinct": (5, 10), "weak": (9, 20)}
    predictions = {name: [frozenset(range(*span))] for name, span in spans.items()}
    all_kept = dict.fromkeys(predictions)
    exclusions = {"similar": "agrees with best", "weak": "under --min-f1"}
    assert select_components(predictions, gold, 0.5, 0.9) == all_kept | exclusions
    assert select_components(predictions, gold, 0, 1) == all_kept
    with pytest.raises(ToxspansError, match=r"the best has 0\.947"):
        select_components(predictions, gold, 1, 1)
