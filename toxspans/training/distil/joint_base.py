"""Decides whether a training command fine-tunes a joint model, and with which settings."""

from collections.abc import Mapping
from typing import Any

from toxspans.models.source import read_model_metadata
from toxspans.training.settings import (
    ClassifierSettings,
    JointSettings,
    TaskSettings,
    parse_task_settings,
)

_SCHEDULE = {"epochs": 1, "learning_rate": 1e-4, "batch_tokens": 512}
_CLASSIFIER_OPTION_NAMES = {"train": "comments", "dev": "dev_comments"}


def has_joint_base(settings: TaskSettings) -> bool:
    """Return whether `settings` fine-tune a joint model, rather than only reuse its encoder."""
    name = settings.training.base_model
    if not name or settings.architecture != "bert":
        return False
    return read_model_metadata(name, None, weights=False).is_joint


def parse_training_settings(task: type[TaskSettings], options: Mapping[str, Any]) -> TaskSettings:
    """Parse flat `options` for `task`. With a joint base model, the result is a `JointSettings`.

    A plain tagger or classifier would discard the base model's other outputs.

    Raises:
        ToxspansError: An option is invalid, or the base model is unavailable.
    """
    settings = parse_task_settings(task, options)
    values = {name: value for name, value in options.items() if value is not None}
    # A run without training data keeps its task, so that its error names that task's flags.
    has_data = task is JointSettings or "train" in values
    if not (has_data and "base_model" in values and has_joint_base(settings)):
        return settings
    if task is ClassifierSettings:
        values = {_CLASSIFIER_OPTION_NAMES.get(name, name): value for name, value in values.items()}
    config = read_model_metadata(str(values["base_model"]), None, weights=False).config
    # Frozen lower layers make a step faster, and limit what the model can forget.
    frozen_layers = config["num_hidden_layers"] // 3 if config["model_type"] == "bert" else 0
    return parse_task_settings(JointSettings, _SCHEDULE | {"frozen_layers": frozen_layers} | values)
