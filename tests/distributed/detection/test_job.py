"""The detection job as a user runs it, on a real Ray."""

import csv
import json
import re
import shutil
from dataclasses import asdict

import pytest

from tests.support import tiny_models
from tests.support.jobs import read_rows, run_command, run_job
from toxspans import Detector


@pytest.fixture
def input_directory(tmp_path):
    directory = tmp_path / "in put"
    directory.mkdir()
    endings = ["", tiny_models.INSULTS[0]]
    texts = [
        f"thanks for the article {i % 60}, you are a very kind {endings[i % 2]}" for i in range(90)
    ]
    with (directory / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *(("007", text) for text in texts)])
    edge_cases = [{"text": None}, {"text": "x" * 100_000}, {"text": "😂 moron"}]
    (directory / "b.jsonl").write_text("\n".join([*map(json.dumps, edge_cases), "{broken"]))
    return directory


@pytest.fixture
def flags(model, input_directory, tmp_path):
    return ["--input", input_directory, "--output", tmp_path / "out", "--model", model]


def test_rows_match_the_detector_for_any_worker_count(
    model, input_directory, ray_session, tmp_path
):
    output = tmp_path / "out 100%"
    flags = ["--input", input_directory, "--output", output, "--model", model]
    process = run_job("lime_spans.py", *flags)
    assert "94/94" in process.stderr
    for line in process.stderr.splitlines():
        assert re.fullmatch(r"\d+/\d+ (comments|repeated texts) after [\d:]+", line)
    assert "3 with errors" in process.stdout
    assert {path.name for path in output.iterdir()} == {
        "manifest.json",
        "report.html",
        "spans",
        ".toxspans-lock",
    }
    manifest = json.loads((output / "manifest.json").read_text())
    assert manifest["format_version"] == 1
    counts = {"comments": 94, "explained": 46, "with_spans": 46, "errors": 3}
    counts["files"] = len(list((output / "spans").iterdir()))
    assert counts.items() <= manifest["counts"].items()
    assert manifest["settings"]["precision"] in ("int8", "float16")

    rows = read_rows(output)
    positions = [("a.csv", i) for i in range(90)] + [("b.jsonl", i) for i in range(4)]
    assert [(row["source"], row["row"]) for row in rows] == positions
    assert (rows[0]["id"], rows[-1]["id"]) == ("007", "b.jsonl:3")
    assert "line 4 is not JSON" in rows[-1]["error"]
    detections = Detector(**manifest["settings"]).detect(row["text"] for row in rows[:-1])
    for row, expected in zip(rows[:-1], map(asdict, detections), strict=True):
        assert {name: row[name] for name in expected} | {"labels": dict(row["labels"])} == expected

    (output / "spans" / ".notes").write_text("mine")
    (output / "spans" / "part-0000001.parquet").unlink()
    process = run_command("detect", "--method=lime", *flags, "--workers=1")
    assert "part-0000001.parquet is missing: rebuilding it" in process.stderr
    assert (output / "spans" / ".notes").read_text() == "mine"
    assert read_rows(output) == rows


def test_task_error_is_one_line(model, flags, tmp_path):
    damaged_model = shutil.copytree(model, tmp_path / "model")
    (damaged_model / "model.safetensors").write_text("truncated")
    # In a new process, so that anything that Ray itself prints is captured too.
    process = run_job("lime_spans.py", *flags, "--model", damaged_model, status=2)
    (line,) = process.stderr.splitlines()
    assert line.startswith("toxspans: cannot load the model")


@pytest.mark.parametrize(
    ("invalid_flags", "pattern"),
    [
        (["--input", "absent.csv"], "no file or (folder|directory)"),
        (["--text-column", "words"], "no column 'words'"),
        (["--model", "./absent"], "neither a (folder|directory)"),
        (["--label", "rude"], "one of toxic, threat"),
        (["--workers", "0"], "--workers must be"),
        (["--threshold", "high"], "invalid float"),
    ],
)
def test_invalid_flags_fail_in_one_line_before_any_output(flags, tmp_path, invalid_flags, pattern):
    (line,) = run_command("detect", *flags, *invalid_flags, status=2).stderr.splitlines()
    assert re.search(pattern, line)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["manifest.json", "report.html", "spans/mine.parquet"])
def test_foreign_files_are_never_overwritten(flags, tmp_path, name):
    foreign_file = tmp_path / "out" / name
    foreign_file.parent.mkdir(parents=True)
    foreign_file.write_text("{}")
    assert "did not write" in run_command("detect", *flags, "--overwrite", status=2).stderr
    assert foreign_file.read_text() == "{}"
