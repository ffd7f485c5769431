"""A classifier's outputs: their names, their activation, and which of them means toxicity."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from toxspans.errors import ToxspansError

_TOXIC_NAMES = {"toxic", "toxicity"}
_FALLBACK_NAMES = {"hate", "hateful", "offensive", "abusive"}


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    """Convert `log_odds` to probabilities, without overflow."""
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


@dataclass(frozen=True)
class Labels:
    """The output labels of a model, of which one is selected for explanation."""

    names: list[str]
    activation: str
    index: int
    """The index of the selected label."""

    @classmethod
    def from_config(cls, config: dict[str, Any], label: str | None, activation: str | None) -> Self:
        """Read the labels of a model.

        Args:
            config: The content of the model's config.json.
            label: The name of the label to select, or None for the toxic one.
            activation: "sigmoid", "softmax", or None for the one that `config` implies.

        Raises:
            ToxspansError: `label` is unknown, or it is None and the toxic label is ambiguous.
        """
        # transformers omits the names from a config when they are its two default names.
        id_to_label = config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        names = [str(id_to_label[key]) for key in sorted(id_to_label, key=int)]
        is_multi_label = (
            config.get("problem_type") == "multi_label_classification"
            or config.get("function_to_apply") == "sigmoid"
        )
        activation = activation or ("sigmoid" if is_multi_label else "softmax")
        if len(names) == 1:
            activation = "sigmoid"
        return cls(names, activation, _select_label(names, label, activation))

    @property
    def name(self) -> str:
        """The name of the selected label."""
        return self.names[self.index]

    def compute_probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Apply the activation to `logits`, of shape (texts, labels)."""
        if self.activation == "sigmoid":
            return sigmoid(logits)
        return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))

    def compute_log_odds(self, logits: np.ndarray) -> np.ndarray:
        """Return the selected label's log odds, exact even where its probability rounds to 1."""
        selected_logits = logits[:, self.index]
        if self.activation == "sigmoid":
            return selected_logits
        other_logits = np.delete(logits, self.index, axis=1)
        return np.asarray(selected_logits - np.logaddexp.reduce(other_logits, axis=1))


def _select_label(names: list[str], label: str | None, activation: str) -> int:
    if label in names:
        return names.index(label)
    if label is not None:
        candidate_sets = [{label.casefold()}]
    elif len(names) == 1:
        return 0
    elif activation == "softmax" and len(names) > 2:
        # Among exclusive classes such as hatespeech, normal and offensive, a hateful comment has a
        # low probability of "offensive", so that label is not a measure of toxicity.
        candidate_sets = [_TOXIC_NAMES]
    else:
        candidate_sets = [_TOXIC_NAMES, _FALLBACK_NAMES]
    for candidates in candidate_sets:
        matches = [index for index, name in enumerate(names) if name.casefold() in candidates]
        if len(matches) == 1:
            return matches[0]
    reason = "the model's toxic label is ambiguous" if label is None else f"no label is {label!r}"
    raise ToxspansError(f"{reason}: set --label to one of {', '.join(names)}")
