import json

from tests.support import tiny_models
from tests.support.detection import detect_span_texts
from tests.support.jobs import ROOT, run_command
from tests.support.results import write_results
from tests.support.training import QUICK_FLAGS
from toxspans import Detector
from toxspans.training.distil import replay


def test_job_distils_lime_results_into_a_tagger(ray_session, model, base_model, tmp_path):
    texts = [text for text, _ in tiny_models.generate_comments(200)]
    teacher = write_results(Detector("lime", model), texts, tmp_path / "lime")
    flags = [f"--teacher={teacher}", f"--base-model={base_model}", f"--output={tmp_path}/model"]
    output = run_command("distil", *flags, *QUICK_FLAGS).stdout
    detector = Detector(model=tmp_path / "model")
    assert detect_span_texts(detector, "the moron and the bus") == ["moron"]
    assert str(tmp_path) not in (tmp_path / "model" / "toxspans.json").read_text()
    assert "too few comments" in output
    assert "dev f1" not in output


def test_job_fine_tunes_a_joint_model_and_prints_the_comparison(ray_session, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "REPLAY_COUNT", 100)
    train = tmp_path / "doccano.jsonl"
    train.write_text(json.dumps({"text": "you bus", "label": [[4, 7, "toxic"]]}) + "\n")
    joint_model = ROOT / "tests" / "fixtures" / "format-1" / "joint"
    flags = [f"--train={train}", f"--base-model={joint_model}", f"--output={tmp_path}/model"]
    flags += ["--min-steps=400", *QUICK_FLAGS]
    output = run_command("train-tagger", *flags).stdout
    for expected in ("before", "after", "training fit", "threats marked", "too few comments"):
        assert expected in output
    before, after = (
        Detector(model=model).detect("you bus")[0] for model in (joint_model, tmp_path / "model")
    )
    assert after.toxicity > max(before.toxicity, 0.5)
    assert run_command("train-tagger", *flags).stdout == output
