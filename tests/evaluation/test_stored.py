import csv
from dataclasses import asdict

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.exports import run_evaluate
from toxspans import Detection, Word
from toxspans.decoding.thresholds import Thresholds
from toxspans.evaluation.stored import rethreshold_table
from toxspans.readers.comments import Comment
from toxspans.results.store import RESULT_SCHEMA, Results, make_result_row, serialize_detection
from toxspans.storage.location import Location

GOLD_ROWS = [("aa bb, cc", [0, 1, 7, 8]), ("dd", [])]
SCORES = st.sampled_from([-0.5, 0.0, 0.3, 0.6, 0.9])


@pytest.fixture
def gold_file(tmp_path):
    with (tmp_path / "gold.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("text", "spans"), *GOLD_ROWS])
    return tmp_path / "gold.csv"


def write_scored_results(directory, *, answers_any_threshold=True, text=GOLD_ROWS[0][0]):
    thresholds = Thresholds(0.3, 0.5, 0)
    words = [Word(0, 2, 0.9), Word(3, 5, 0.4), Word(7, 9, 0.2)]
    detections = [
        Detection(text=text, toxicity=0.9, words=words),
        Detection(text="dd", toxicity=0.1),
    ]
    rows = [
        make_result_row(
            Comment(str(i), i, "a", detection.text, None), thresholds.apply(detection, raw=False)
        )
        for i, detection in enumerate(detections)
    ]
    results = Results(Location.parse(directory))
    results.write_part("part-0000000.parquet", rows)
    settings = {"raw": False, "method": "erasure", "model": "a", "revision": None}
    results.finish(
        {
            "settings": asdict(thresholds) | settings,
            "answers_any_threshold": answers_any_threshold,
            "counts": {"comments": 2},
        }
    )
    return directory


def test_metrics_match_manual_calculation(gold_file, tmp_path):
    directory = write_scored_results(tmp_path / "out")
    metrics = run_evaluate(directory, gold_file)
    assert metrics["f1"] == pytest.approx((2 / 3 + 1) / 2)
    assert metrics["f1_interval"] == pytest.approx([2 / 3, 1])
    assert (metrics["micro_precision"], metrics["micro_recall"]) == (1, 0.5)
    assert metrics["micro_f1"] == pytest.approx(2 / 3)
    # Half of the gold offsets rank first, and the rest after "bb" and the space before it.
    assert metrics["pr_auc"] == pytest.approx(0.5 * 1 + 0.5 * 4 / 7)
    assert run_evaluate(directory, gold_file, "--threshold=0.1")["micro_precision"] == 4 / 7


def test_unsupported_thresholds_are_rejected(gold_file, tmp_path):
    directory = write_scored_results(tmp_path / "out", answers_any_threshold=False)
    assert run_evaluate(directory, gold_file)["pr_auc"] is None
    assert "--all-thresholds" in run_evaluate(directory, gold_file, "--threshold=0.1", status=2)
    message = run_evaluate(directory, gold_file, "--min-toxicity=0.1", status=2)
    assert "--min-toxicity 0.1" in message
    assert run_evaluate(directory, gold_file, "--min-toxicity=0.95")["micro_recall"] == 0


def test_mismatched_or_damaged_results_are_rejected(gold_file, tmp_path):
    mismatched = write_scored_results(tmp_path / "mismatched", text="xx yy, zz")
    assert "row 0" in run_evaluate(mismatched, gold_file, status=2)
    assert "not a finished" in run_evaluate(tmp_path, gold_file, status=2)
    damaged = write_scored_results(tmp_path / "damaged")
    (damaged / "spans" / "part-0000000.parquet").unlink()
    assert "holds 0 rows" in run_evaluate(damaged, gold_file, status=2)
    (damaged / "manifest.json").write_text('{"format_version": 99}')
    assert "upgrade" in run_evaluate(damaged, gold_file, status=2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0\t[0]\n", "1 predictions for 2"),
        ("0\t[0]\n0\t[]\n", "line 2: index 0 is repeated"),
        ("0\t[0]\n1\t[[0, 2]]\n", "line 2: expected a list"),
        ("0 [0]\n", "line 1: expected an index"),
    ],
)
def test_invalid_predictions_error_names_the_line(gold_file, tmp_path, content, message):
    (tmp_path / "predictions.txt").write_text(content)
    assert message in run_evaluate(tmp_path / "predictions.txt", gold_file, status=2)


@pytest.mark.parametrize(
    ("system", "expected_f1"), [("attention", 0.60996), ("bert", 0.67215), ("intersect", 0.68426)]
)
def test_published_scores_are_reproduced(shared, system, expected_f1):
    predictions = shared / "data" / "predictions" / f"utnlp_{system}.txt"
    metrics = run_evaluate(predictions, shared / "data" / "civilann" / "tsd_test.csv")
    assert round(metrics["f1"], 5) == expected_f1


@given(st.lists(st.none() | st.lists(SCORES, max_size=4)), SCORES, st.sampled_from([0, 0.5]))
def test_rethreshold_table_equals_decoding_each_row(score_lists, threshold, relative_threshold):
    def make_table(thresholds):
        rows = []
        for scores in score_lists:
            words = scores and [Word(3 * i, 3 * i + 2, score) for i, score in enumerate(scores)]
            detection = thresholds.apply(Detection(text="ab cd\n>e fg", words=words), raw=False)
            rows.append({"text": detection.text} | serialize_detection(detection))
        return pa.Table.from_pylist(rows, RESULT_SCHEMA)

    table, thresholds = (
        make_table(Thresholds(0, 0.4, 0)),
        Thresholds(0, threshold, relative_threshold),
    )
    assert rethreshold_table(table, thresholds, raw=False) == make_table(thresholds)
