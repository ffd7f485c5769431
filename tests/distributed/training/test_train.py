import os
import sys

import numpy as np
import psutil
import pytest
from safetensors.numpy import load_file

from cluster.local import kill_tree
from tests.support.detection import detect_span_texts
from tests.support.jobs import ROOT, run_command, run_job
from tests.support.servers import wait_until
from tests.support.training import QUICK_FLAGS, plan_training
from toxspans import Detector
from toxspans.models import card
from toxspans.storage.location import Location
from toxspans.training.tasks import train_in_process


def test_job_prints_only_progress_and_results(base_model, labelled_file, tmp_path):
    flags = [
        f"--train={labelled_file}",
        f"--base-model={base_model}",
        f"--output={tmp_path}",
        *QUICK_FLAGS,
    ]
    process = run_job("train_tagger.py", *flags)
    assert [line for line in process.stderr.splitlines() if " steps after " not in line] == []
    assert [line for line in process.stdout.splitlines() if line and line[0] != "|"] == [
        f"Results are in {tmp_path}"
    ]
    assert card.read_card(Location.parse(tmp_path))["dev"]["f1"] > 0.95
    assert run_command("train-tagger", *flags).stdout == process.stdout
    assert "another --seed" in run_command("train-tagger", *flags, "--seed=1", status=2).stderr


@pytest.mark.slow
def test_training_on_s3_resumes_after_kills_with_more_workers(
    s3, ray_session, base_model, labelled_file, tmp_path
):
    """The run starts on one worker and ends on two, with the weights of an uninterrupted one."""
    output, step_count = Location.parse(f"s3://{s3.BUCKET}/tagger"), 100
    log_directory = output / "tensorboard"
    flags = [
        f"--train={labelled_file}",
        f"--base-model={base_model}",
        f"--output={output}",
        *QUICK_FLAGS,
    ]
    flags += [f"--min-steps={step_count}", "--epochs=1", "--full-precision"]
    # With a checkpoint after every step, the run is too slow to finish before it is killed.
    environment = os.environ | {"TOXSPANS_CHECKPOINT_SECONDS": "0"}
    driver = psutil.Popen(
        [sys.executable, ROOT / "jobs" / "train_tagger.py", *flags], env=environment
    )
    try:
        wait_until(lambda: len(log_directory.list_files()) >= 4)
        for process in driver.children(recursive=True):
            if "".join(process.cmdline()).startswith("ray::RayTrainWorker"):
                process.kill()
        log_count = len(log_directory.list_files())
        wait_until(lambda: len(log_directory.list_files()) > log_count)
    finally:
        kill_tree(driver)
    assert not (output / "config.json").exists()
    first_fingerprint = (log_directory / log_directory.list_files()[0]).compute_fingerprint()
    (output / ".toxspans-lock").delete()  # Otherwise the lease takes 15 seconds to expire.
    run_command("train-tagger", *flags, "--workers=2")

    first_log, *_, last_log = (log_directory / name for name in log_directory.list_files())
    assert first_log.compute_fingerprint() == first_fingerprint
    assert b"dev/f1" in last_log.read()
    assert card.read_card(output)["training"]["workers"] == 2
    assert not (output / ".toxspans-training").list_files(hidden=True)
    options = {"min_steps": step_count, "epochs": 1, "full_precision": True}
    reference = train_in_process(
        *plan_training("tagger", base_model=base_model, train=labelled_file, **options)
    )
    (output / "model.safetensors").copy_to(tmp_path / "weights")
    weights = load_file(tmp_path / "weights")
    for name, expected in reference.network.state_dict().items():
        if "key.bias" not in name:  # Its gradient is only rounding error, which Adam amplifies.
            np.testing.assert_allclose(weights[name], expected, atol=2e-3, err_msg=name)
    assert detect_span_texts(Detector(model=str(output)), "you idiot") == ["idiot"]
    run_command("train-tagger", *flags)
    assert "another --seed" in run_command("train-tagger", *flags, "--seed=1", status=2).stderr


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--overwrite", "has a config.json that this job did not write"),
        ("--base-model={output}", "the base model's own directory"),
        ("--hidden-size=4", "--hidden-size needs --architecture bilstm"),
        ("--dev=missing.csv", "there is no file"),
    ],
)
def test_invalid_request_leaves_output_unchanged(
    base_model, labelled_file, tmp_path, flag, message
):
    (tmp_path / "config.json").write_text("unrelated")
    flags = [f"--train={labelled_file}", f"--base-model={base_model}", f"--output={tmp_path}"]
    process = run_command("train-classifier", *flags, flag.format(output=tmp_path), status=2)
    assert message in process.stderr
    assert (tmp_path / "config.json").read_text() == "unrelated"
