import csv
import json

import pytest

from tests.support import forum
from tests.support.exports import TOXIC_IDS, read_csv, run_evaluate, run_export
from tests.support.jobs import run_command


def write_audit(file, rows, delimiter=";"):
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return file


def label_with_one_false_negative(rows):
    false_negative = next(row for row in rows if row["id"] not in TOXIC_IDS)
    return [row | {"label": int(row["id"] in TOXIC_IDS or row is false_negative)} for row in rows]


def test_comment_labels_give_precision_recall_and_false_negatives(forum_results, tmp_path):
    labels = {"tagalog": "yes", "emoji": "1", "formula": "TRUE", "whole": "0", "clean": "no"}
    records = [{"text": forum.TEXTS[name], "toxic": label} for name, label in labels.items()]
    file = tmp_path / "labels.json"
    file.write_text(json.dumps(records))
    metrics = run_evaluate(forum_results, file)
    assert metrics["flagged"]["precision"] == metrics["flagged"]["recall"] == pytest.approx(2 / 3)
    assert metrics["flagged"]["recall_interval"] == pytest.approx([0.161, 0.961], abs=0.02)
    assert [miss["id"] for miss in metrics["misses"]] == ["tagalog"]
    output = run_command("evaluate", f"--predictions={forum_results}", f"--gold={file}").stdout
    assert "tagalog  Napakatanga" in output


def test_audit_is_stratified_and_estimates_the_whole_run(forum_results, tmp_path):
    file = run_export(forum_results, tmp_path / "audit.csv", "--audit=12")
    rows = read_csv(file)
    assert sum(row["id"] in TOXIC_IDS for row in rows) == 6
    assert sum(float(row["audit_weight"]) for row in rows) == pytest.approx(len(forum.TEXTS))
    assert not {"priority", "marked"} & rows[0].keys()
    assert "row 0: expected a label" in run_evaluate(forum_results, file, status=2)
    write_audit(file, label_with_one_false_negative(rows))
    assert run_evaluate(forum_results, file)["flagged"]["recall"] == pytest.approx(9 / (9 + 65 / 6))


@pytest.mark.parametrize("delimiter", [";", ","])
@pytest.mark.parametrize(("size", "weight"), [(12, "1,5"), (16, "8,125")])
def test_audit_accepts_exported_weights_with_decimal_commas(
    forum_results, tmp_path, size, weight, delimiter
):
    file = run_export(forum_results, tmp_path / "audit.csv", f"--audit={size}")
    rows = label_with_one_false_negative(read_csv(file))
    expected = run_evaluate(forum_results, write_audit(file, rows))
    rows = [row | {"audit_weight": row["audit_weight"].replace(".", ",")} for row in rows]
    assert weight in {row["audit_weight"] for row in rows}
    assert run_evaluate(forum_results, write_audit(file, rows, delimiter)) == expected


@pytest.mark.parametrize("weight", ["1,000", "-1", "nan", ""])
def test_audit_rejects_ambiguous_or_invalid_weight(forum_results, tmp_path, weight):
    file = run_export(forum_results, tmp_path / "audit.csv", "--audit=12")
    rows = label_with_one_false_negative(read_csv(file))
    rows[3]["audit_weight"] = weight
    message = run_evaluate(forum_results, write_audit(file, rows), status=2)
    assert "row 3: " in message
    assert repr(weight) in message


def test_audit_rejects_comma_that_may_separate_thousands(tmp_path):
    directory, file = tmp_path / "out", tmp_path / "audit.csv"
    directory.mkdir()
    settings = {"method": "erasure", "model": "a", "revision": None, "raw": False}
    thresholds = {"min_toxicity": 0, "threshold": 0.5, "relative_threshold": 0}
    manifest = {
        "format_version": 1,
        "settings": settings | thresholds,
        "answers_any_threshold": True,
        "counts": {"comments": 2250},
    }
    (directory / "manifest.json").write_text(json.dumps(manifest))
    row = {"text": "a", "source": "a.csv", "row": 0, "label": 1, "audit_weight": "1,125"}
    write_audit(file, [row, row | {"row": 1}])
    assert "'1,125'" in run_evaluate(directory, file, status=2)
