import pytest

from tests.support.detection import get_span_texts
from tests.support.training import QUICK_OPTIONS
from toxspans import Detector
from toxspans.models import built_in
from toxspans.training.distil.dataset import read_examples
from toxspans.training.settings import JointSettings, parse_task_settings
from toxspans.training.tasks import prepare_training, train_in_process


def test_single_pass_gives_toxicity_words_and_types(joint_model):
    detector = Detector(model=joint_model)
    toxic, clean, long = detector.detect(["you idiot", "nice day", "nice day. " * 90 + "so stupid"])
    assert [(span.text, span.type) for span in (*toxic.spans, *long.spans)] == [
        ("idiot", "insult"),
        ("stupid", "other"),
    ]
    assert list(toxic.labels) == ["toxic", "insult", "other"]
    assert clean.toxicity < 0.5 < min(toxic.toxicity, long.toxicity)
    assert Detector(model=joint_model, min_toxicity=0.5).detect("nice day")[0].words is None
    for method in ("lime", "erasure"):
        (explained,) = Detector(method, joint_model).detect("you idiot")
        assert explained.toxicity == pytest.approx(toxic.toxicity)
        assert get_span_texts(explained) == ["idiot"]
    (on_pytorch,) = Detector(model=joint_model, precision="bfloat16").detect("you idiot")
    assert on_pytorch.toxicity == pytest.approx(toxic.toxicity, abs=0.03)


def test_explainers_get_min_toxicity_when_dev_has_no_clean_comment(
    base_model, labelled_file, write_rows
):
    dev = write_rows([{"text": "nice day", "toxic": 0.1}])
    options = {"base_model": base_model, "train": labelled_file, "dev_comments": dev, "epochs": 1}
    settings = parse_task_settings(JointSettings, QUICK_OPTIONS | options)
    plan, table = prepare_training(settings, *read_examples(settings.data, seed=0))
    thresholds = plan.recipe.get_default_thresholds(train_in_process(plan, table).best)
    assert thresholds["lime"] == {"min_toxicity": 0.5}


def test_packing_preserves_detections(joint_model, tmp_path):
    built_in.pack_model(joint_model, tmp_path)
    packed_size = sum(file.stat().st_size for file in tmp_path.iterdir())
    assert packed_size < (joint_model / "model.safetensors").stat().st_size / 3
    before, after = (
        Detector(model=model).detect("what a stupid plan")[0]
        for model in (joint_model, built_in.unpack_model(tmp_path))
    )
    assert after.toxicity == pytest.approx(before.toxicity, abs=0.02)
    assert get_span_texts(after) == ["stupid"]
