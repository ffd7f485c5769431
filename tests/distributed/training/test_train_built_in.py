import shutil

import pytest

from tests.support.jobs import run_command
from tests.support.public_data import write_public_data
from toxspans import Detector
from toxspans.models.built_in import unpack_model


@pytest.mark.slow
def test_job_builds_a_calibrated_model_and_resumes(ray_session, model, tmp_path):
    write_public_data(tmp_path / "data")
    output = tmp_path / "out"
    command = ["train-built-in", f"--data={tmp_path}/data", f"--base-model={model}"]
    command += [f"--output={output}", "--train-size=300", "--cores-per-worker=1"]
    command += ["--epochs=5", "--teacher-epochs=12"]
    command += ["--learning-rate=2e-3", "--teacher-learning-rate=2e-3", "--batch-tokens=512"]
    assert "dev tagger_f1" in run_command(*command).stdout

    assert unpack_model(output / "packed").joinpath("model.safetensors").read_bytes() == (
        (output / "model/model.safetensors").read_bytes()
    )
    for method in ("tagger", "lime", "erasure"):
        detector = Detector(method, output / "model")
        assert detector.settings["min_toxicity"] == 0.5
        (detection,) = detector.detect("what a moron")
        assert max(detection.words, key=lambda word: word.score).start == len("what a ")
        assert detection.spans[-1].text.endswith("moron")

    thresholds = (output / "model/toxspans.json").read_text()
    for stage in ("teacher", "model"):
        shutil.rmtree(output / stage)
    assert "Training the" not in run_command(*command).stderr.replace("Training without", "")
    assert (output / "model/toxspans.json").read_text() == thresholds
    assert "another --seed" in run_command(*command, "--seed=1", status=2).stderr
