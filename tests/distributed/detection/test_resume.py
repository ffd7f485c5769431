"""The detection job after a failure, and on an output directory that already has results."""

import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from tests.support import tiny_models
from tests.support.faults import FaultTiming, run_with_faults
from tests.support.jobs import ROOT, read_rows, run_command
from toxspans.storage.location import Location
from toxspans.storage.lock import lock_directory


def run_fault_injector(directory, texts, **environment):
    input_file = directory / "in.csv"
    input_file.write_text("\n".join(["text", *texts]))
    return subprocess.run(
        [sys.executable, "-m", "tests.support.fault_injector", input_file, directory / "out"],
        cwd=ROOT,
        env=os.environ | {"SCORED_TEXTS_LOG": str(directory / "log")} | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )


@pytest.mark.slow
def test_comment_that_crashes_its_worker_gets_an_error_row(tmp_path):
    process = run_fault_injector(tmp_path, ["an idiot", "before", "fatal", "after", "idiot too"])
    assert process.returncode == 0, process.stderr
    rows = read_rows(tmp_path / "out")
    assert [bool(row["error"]) for row in rows] == [False, False, True, False, False]
    assert "killed its worker" in rows[2]["error"]
    assert [len(row["spans"]) for row in rows] == [1, 0, 0, 0, 1]


def test_failed_job_resumes_within_its_shard_and_rejects_changed_input(tmp_path):
    texts = [f"idiot number {i}" for i in range(200)]
    texts[100] = "disk"
    texts += texts[80:120] + ["idiot number 99"] * 200
    error = run_fault_injector(tmp_path, texts, INJECT_DISK_FULL="1").stderr.splitlines()[-1]
    assert error.endswith("No space left on device (the same command resumes the job)")
    assert not (tmp_path / "out" / "manifest.json").exists()
    assert "results of another input" in run_fault_injector(tmp_path, [*texts, "more"]).stderr

    assert run_fault_injector(tmp_path, texts).returncode == 0
    assert [row["text"] for row in read_rows(tmp_path / "out")] == texts
    score_counts = Counter((tmp_path / "log").read_text().splitlines())
    assert score_counts["idiot number 99"] == 1
    # The other worker may have been stopped between a comment and its checkpoint.
    assert sum(count > 1 for count in score_counts.values()) <= 2
    assert max(score_counts.values()) == 2


def test_rerun_of_finished_job_is_a_no_op_and_rejects_changes(model, ray_session, tmp_path):
    (tmp_path / "in.csv").write_text("text\nyou idiot\n")
    model_copy = shutil.copytree(model, tmp_path / "model")
    output = tmp_path / "out"
    command = ["detect", f"--input={tmp_path}/in.csv", f"--output={output}", "--model", model_copy]
    run_command(*command, "--seed=1")

    def read_modification_times():
        return {path: path.stat().st_mtime_ns for path in output.rglob("*")}

    def read_error(*flags):
        return run_command(*command, *flags, status=2).stderr

    original_times = read_modification_times()
    assert run_command(*command, "--seed=1", "--workers=5", "--label=toxic").stderr == ""
    assert "another --seed" in read_error()
    assert "another --threshold" in read_error("--seed=1", "--threshold=0.3")
    with lock_directory(Location.parse(output)):
        assert "another job is writing" in read_error("--seed=1")
    tiny_models.save_classifier(model_copy)
    assert "the model's files" in read_error("--seed=1")
    assert read_modification_times() == original_times


@pytest.mark.slow
def test_faults_lose_repeat_and_change_no_row(s3, model, tmp_path, monkeypatch):
    monkeypatch.setenv("AUTOSCALER_UPDATE_INTERVAL_S", "1")
    texts = [" ".join([*tiny_models.HARMLESS[i % 7 :], str(i), "idiot"]) for i in range(600)]
    texts += texts[::3]
    fault_types = ["driver", "worker", "node", "s3"]
    timing = FaultTiming(max_delay=0.5, s3_outage=3, lease_expiry=1)
    metrics = run_with_faults(texts, model, fault_types, s3, tmp_path, timing)
    assert metrics["faults"] == Counter(fault_types), (tmp_path / "driver.log").read_text()
    assert (metrics["lost"], metrics["repeated"], metrics["changed"]) == (0, 0, 0)
