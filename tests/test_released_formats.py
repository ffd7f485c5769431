"""Results, model directories and fold probabilities of format 1 still open.

Commit 56eb587 wrote the files in fixtures/format-1, and computed the values in expected.json there.
They must never be regenerated.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

from tests.support.jobs import run_command
from toxspans import Detector
from toxspans.datasets.probabilities import FoldProbabilities
from toxspans.results.store import Results
from toxspans.storage.location import Location

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
SCORE_TOLERANCE = 0.02
"""Quantized inference differs between CPUs."""


@pytest.fixture
def fixtures(tmp_path):
    """A copy of the fixtures, which a test may write to."""
    return shutil.copytree(FIXTURES, tmp_path / "format-1")


def read_csv(file):
    with file.open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def test_results_load(fixtures):
    detections = list(Results(Location.parse(fixtures / "results")).iter_detections())
    assert len(detections) == 6
    assert [span.text for span in detections[0].spans] == ["idiot"]
    assert detections[4].flags == ["removed"]
    assert detections[5].error


def test_results_count_zero_for_a_flag_that_they_predate(fixtures):
    assert Results(Location.parse(fixtures / "results")).manifest.counts["hidden"] == 0


def test_results_export(fixtures):
    run_command("export", fixtures / "results", "--format=masked", "--output", fixtures / "masked")
    assert "Only an ***** would close the bridge." in (fixtures / "masked").read_text()
    run_command("export", fixtures / "results", "--output", fixtures / "queue.csv")
    assert {"007", "3", "4"} <= {row["id"] for row in read_csv(fixtures / "queue.csv")}


def test_results_report(fixtures):
    run_command("report", fixtures / "results", "--output", fixtures / "report.html")
    report = (fixtures / "report.html").read_text()
    assert all(word in report for word in ("007", "idiot", "bridge", "moron"))


def test_results_evaluate(fixtures):
    gold_file = fixtures / "gold.csv"
    gold_file.write_text(
        "text,spans\n"
        'Only an idiot would close the bridge.,"[8, 9, 10, 11, 12]"\n'
        'Thanks for the article.,"[0, 1, 2, 3, 4, 5]"\n'
    )
    flags = ["--predictions", fixtures / "results", "--gold", gold_file, "--json"]
    assert json.loads(run_command("evaluate", *flags).stdout)["f1"] == 0.5


def test_rerun_of_the_finished_job_is_a_no_op(fixtures):
    output = fixtures / "results"
    manifest_file = output / "manifest.json"
    # A retrained built-in model is rightly a change, and is no part of the format.
    manifest, current = json.loads(manifest_file.read_text()), Detector().settings
    for name in ("revision", "min_toxicity", "threshold", "relative_threshold"):
        manifest["settings"][name] = current[name]
    manifest_file.write_text(json.dumps(manifest))
    contents = {file: file.read_bytes() for file in output.rglob("*") if file.is_file()}

    flags = ["--input", fixtures / "comments.csv", "--keep-columns", "--output", output]
    process = run_command("detect", *flags)
    assert process.stdout.startswith("6 comments")
    assert process.stderr == ""
    assert {file: file.read_bytes() for file in contents} == contents


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_model_gives_the_recorded_scores(fixtures, name):
    texts = [row["text"] for row in read_csv(fixtures / "comments.csv")]
    detections = Detector(model=fixtures / name, min_toxicity=0).detect(texts)
    for detection, expected in zip(detections, EXPECTED["models"][name], strict=True):
        assert detection.toxicity == pytest.approx(expected["toxicity"], abs=SCORE_TOLERANCE)
        if expected["word_scores"] is not None:  # None below the classifier's default threshold.
            scores = [word.score for word in detection.words]
            assert scores == pytest.approx(expected["word_scores"], abs=SCORE_TOLERANCE)


@pytest.mark.parametrize("name", EXPECTED["folds"])
def test_fold_probabilities_load_with_their_values(fixtures, name):
    expected = EXPECTED["folds"][name]
    fold = FoldProbabilities.read(Location.parse(fixtures / "ensemble" / "components" / name))
    assert (len(fold.scores), len(fold.held_out)) == (expected["comments"], expected["held_out"])
    assert fold.scores[bytes.fromhex(expected["first_key"])].tolist() == expected["first_scores"]
    score_sum = sum(scores.sum() for scores in fold.scores.values())
    assert score_sum == pytest.approx(expected["score_sum"])
    assert fold.model["revision"]
