"""Finds the model for a method, and checks that they are compatible."""

from toxspans.errors import ToxspansError
from toxspans.models.settings import BUILT_IN, SourceSettings
from toxspans.models.source import ModelSource, find_model

EXPLAINERS = ("lime", "erasure")
"""The methods that explain a classifier. Every other method needs a model trained for it."""
_TRAINING_COMMANDS = {
    **dict.fromkeys(EXPLAINERS, "train-classifier"),
    **dict.fromkeys(("lexicon", "svm", "spacy"), "train-baseline"),
    "ensemble": "train-ensemble",
}


def find_method_model(
    method: str, settings: SourceSettings, *, weights: bool = True
) -> ModelSource:
    """Return the model that `settings` names. `weights` is passed to `find_model`.

    Raises:
        ToxspansError: The model is unavailable, or `method` cannot use it.
    """
    source = find_model(settings.model, settings.revision, weights=weights)
    is_classifier = source.method is None
    if source.method == method or (method in EXPLAINERS and (is_classifier or source.is_joint)):
        return source
    remedy = f"give a --model from toxspans {_TRAINING_COMMANDS.get(method, 'train-tagger')}"
    if is_classifier:
        raise ToxspansError(f"{source.name} is a classifier, which {method} cannot use: {remedy}")
    if source.name != BUILT_IN:
        remedy = f"use --method {source.method}"
    raise ToxspansError(f"{source.name} is not a model for --method {method}: {remedy}")
