import json
import re
import shutil

import pytest
import torch

from tests.support import tiny_models
from tests.support.detection import detect_span_texts
from tests.support.training import create_loop
from toxspans import Detector
from toxspans.models import card
from toxspans.models.engines.torch_engine import load_pretrained_model
from toxspans.models.source import MIN_BEST_SCORE_KEY, find_model
from toxspans.storage.location import Location
from toxspans.training.distil import replay
from toxspans.training.distil.dataset import read_corrections
from toxspans.training.distil.joint_base import parse_training_settings
from toxspans.training.settings import ClassifierSettings, JointSettings, TaggerSettings
from toxspans.training.tasks import prepare_training, save_model, train_in_process

THRESHOLDS = {
    "tagger": {"min_toxicity": 0.5, "threshold": 0.41, "relative_threshold": 0.1},
    "lime": {"min_toxicity": 0.52, "threshold": 0.02},
    "erasure": {"min_toxicity": 0.53},
}


@pytest.fixture(autouse=True)
def small_replay(monkeypatch):
    monkeypatch.setattr(replay, "REPLAY_COUNT", 100)


@pytest.fixture(scope="module")
def joint_base(joint_model, tmp_path_factory):
    """`joint_model`, with known thresholds and a minimum best score."""
    directory = shutil.copytree(joint_model, tmp_path_factory.mktemp("joint_base") / "model")
    config = json.loads((file := directory / "config.json").read_text())
    file.write_text(json.dumps(config | {MIN_BEST_SCORE_KEY: 0.5}))
    location = Location.parse(directory)
    card.write_card(location, card.read_card(location) | {"thresholds": {"toxic": THRESHOLDS}})
    return directory


def generate_corrections(count):
    """In this community, "bus" is an insult and "stupid" is not."""
    return [
        {"text": text, "spans": [match.span() for match in re.finditer("bus|idiot|moron", text)]}
        for text, _ in tiny_models.generate_comments(count, seed=2)
    ]


def plan_fine_tuning(task, **options):
    settings = parse_training_settings(task, {"learning_rate": 2e-3} | options)
    return prepare_training(settings, *read_corrections(settings.data))


def fine_tune(task, directory, **options):
    plan, table = plan_fine_tuning(task, **options)
    save_model(plan, train_in_process(plan, table), Location.parse(directory))
    return card.read_card(Location.parse(directory))


def test_tagger_learns_corrections_and_inherits_the_rest(joint_base, write_rows, tmp_path):
    train = write_rows(generate_corrections(150))
    content = fine_tune(TaggerSettings, tmp_path, base_model=joint_base, train=train, min_steps=400)
    detector = Detector(model=tmp_path)
    assert detect_span_texts(detector, "what a very good bus") == ["bus"]
    assert detect_span_texts(detector, "this is a stupid plan") == []
    (detection,) = detector.detect("you are an idiot")
    assert [(span.text, span.type) for span in detection.spans] == [("idiot", "insult")]
    assert detection.toxicity > 0.5
    assert find_model(str(tmp_path)).config[MIN_BEST_SCORE_KEY] == 0.5
    assert content["thresholds"] == {"toxic": THRESHOLDS}
    assert (content["training"]["comments"], content["dev"]) == (150, {"comments": 0})
    fit, *others = content["comparison"]
    assert "training fit" in fit["metric"]
    assert fit["before"] < 0.8 < 0.95 < fit["after"]
    assert not any(row["metric"].startswith("dev") for row in others)


def test_classifier_tunes_min_toxicity_on_enough_clean_dev_comments(joint_base, tmp_path):
    content = fine_tune(
        ClassifierSettings,
        tmp_path / "model",
        base_model=joint_base,
        train=tiny_models.write_labelled_file(tmp_path / "train.jsonl", 20, seed=3),
        dev=tiny_models.write_labelled_file(tmp_path / "dev.jsonl", 300, seed=4),
        learning_rate=1e-4,
    )
    tuned = {"min_toxicity": content["dev"]["min_toxicity"]}
    expected = {method: thresholds | tuned for method, thresholds in THRESHOLDS.items()}
    assert content["thresholds"]["toxic"] == expected != THRESHOLDS
    assert "dev accuracy" in [row["metric"] for row in content["comparison"]]
    assert detect_span_texts(Detector(model=tmp_path / "model"), "you are an idiot") == ["idiot"]


def test_toxic_dev_set_does_not_change_thresholds(joint_base, labelled_file, write_rows):
    dev = write_rows(row for row in generate_corrections(300) if row["spans"])
    plan, table = plan_fine_tuning(
        TaggerSettings, base_model=joint_base, train=labelled_file, dev=dev
    )
    evaluation = create_loop(plan, table).evaluate(plan.dev)
    assert 0 < evaluation.metrics["f1"] < 1
    assert plan.recipe.get_default_thresholds(evaluation) == THRESHOLDS


def test_new_type_preserves_the_base_output_rows(joint_base, write_rows):
    row = {"text": "you bus", "raters": [[{"start": 4, "end": 7, "type": "banter"}]]}
    plan, _ = plan_fine_tuning(JointSettings, base_model=joint_base, train=write_rows([row]))
    network = plan.recipe.build_network()
    base_network, _ = load_pretrained_model(find_model(str(joint_base)), plan.recipe.HEAD)
    assert list(network.config.id2label.values()) == ["toxic", "insult", "other", "banter"]
    assert torch.equal(network.classifier.weight[:3], base_network.classifier.weight)
    assert torch.equal(network.classifier.bias[:3], base_network.classifier.bias)


def test_train_size_samples_corrections_and_keeps_replay(joint_base, labelled_file, capsys):
    plan, table = plan_fine_tuning(
        TaggerSettings, base_model=joint_base, train=labelled_file, train_size=2
    )
    assert plan.train_row_count == 2
    assert len(table) > replay.REPLAY_COUNT
    assert "2 comments, sampled by --train-size," in capsys.readouterr().err


def test_targets_change_only_where_a_correction_disagrees(joint_base, write_rows):
    rows = [{"text": "you idiot", "spans": [[4, 9]]}, {"text": "you bus", "spans": [[4, 7]]}]
    _, table = plan_fine_tuning(TaggerSettings, base_model=joint_base, train=write_rows(rows))
    confirmed, corrected = table.sort_by("index")["targets"].to_pylist()[:2]
    (detection,) = Detector(model=joint_base).detect("you idiot")
    assert confirmed[:3] == pytest.approx(list(detection.labels.values()), abs=1e-3)
    assert corrected[0] == pytest.approx(0.75)
