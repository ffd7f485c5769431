import pytest

from toxspans import ToxspansError
from toxspans.training.distil.joint_base import parse_training_settings
from toxspans.training.settings import ClassifierSettings, JointSettings, TaggerSettings


def test_classifier_files_become_comment_labels(joint_model):
    options = {
        "base_model": joint_model,
        "train": "a.csv",
        "dev": "b.csv",
        "epochs": 3,
        "seed": None,
    }
    settings = parse_training_settings(ClassifierSettings, options)
    assert isinstance(settings, JointSettings)
    data = settings.data
    assert (data.train, data.dev, data.comments, data.dev_comments) == (
        None,
        None,
        "a.csv",
        "b.csv",
    )
    assert settings.training.epochs == 3


def test_other_base_models_and_architectures_keep_their_task(joint_model, base_model):
    for options in (
        {"base_model": base_model},
        {"base_model": joint_model, "architecture": "span"},
        {},
    ):
        settings = parse_training_settings(TaggerSettings, options | {"train": "a.csv"})
        assert isinstance(settings, TaggerSettings)


def test_options_are_validated_for_the_requested_task(joint_model):
    with pytest.raises(ToxspansError, match="--dropout needs --architecture span"):
        parse_training_settings(
            TaggerSettings, {"base_model": joint_model, "train": "a", "dropout": 0}
        )
