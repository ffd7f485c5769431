"""The ensemble's options: its components, the settings of each, and the search space."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from toxspans.errors import ToxspansError
from toxspans.settings import Settings, flatten_settings, setting
from toxspans.training.settings import (
    SpanDataSettings,
    StackSettings,
    TaggerSettings,
    TaskSettings,
    parse_assignment,
    parse_task_settings,
)

STACK = "stack"
PAPER_COMPONENTS: dict[str, dict[str, Any]] = {
    "albert": {"base_model": "albert/albert-base-v2", "learning_rate": 3e-5},
    "roberta": {"base_model": "FacebookAI/roberta-base"},
    "electra": {"base_model": "google/electra-base-discriminator"},
    "siamese": {"architecture": "siamese"},
    "bert-lstm": {"architecture": "bert-lstm"},
}
_ALL_COMPONENTS = ""
"""The target of a `--set` item that has no `NAME.` prefix."""
_SEARCH_RANGES = {
    "dropout": (0.0, 0.5),
    "head_layers": (1, 3),
    "head_size": (4, 128),
    "hidden_size": (8, 128),
    "context": (1, 12),
    "toxic_weight": (0.5, 6.0),
}
_LEARNING_RATE_FACTOR = 4


@dataclass(frozen=True, kw_only=True)
class StackingSettings(Settings):
    """The options of `train-ensemble`, other than its data and workers."""

    components: str | None = setting(
        None,
        "comma-separated names (default: those in --probabilities, "
        f"else {','.join(PAPER_COMPONENTS)})",
    )
    set: str | None = setting(
        None,
        "train-tagger's options for all components, for one, or for the stack, such as "
        "'epochs=1 roberta.frozen-layers=6 mine.base-model=models/mine stack.epochs=8'",
    )
    folds: int = setting(5, "cross-validation folds; each component has a model per fold", low=2)
    trials: int = setting(
        0, "trials of a Bayesian hyperparameter search, for each component and the stack", low=0
    )
    search_size: int = setting(2000, "training comments in each trial of a component", low=1)
    min_f1: float = setting(0.0, "exclude a component with a lower out-of-fold F1", low=0, high=1)
    max_agreement: float = setting(
        1.0, "exclude a component with a higher F1 against a better component", low=0, high=1
    )
    probabilities: str | None = setting(
        None, "a directory of NAME/fold-N.parquet files of earlier runs, to use without retraining"
    )
    unanimous_raters: str | None = setting(
        None,
        "a file with text and raters columns: train and tune the stack only on the comments "
        "in which every rater marked a span",
    )
    stack: bool = setting(True, "train the stack after the components")
    test: str | None = setting(None, "a labelled file to evaluate the components and the stack on")


@dataclass(frozen=True)
class Member:
    """A component or the stack.

    Attributes:
        settings: Its training settings.
        fixed_options: The names that `--set` assigned, which a search does not vary.
    """

    settings: TaskSettings
    fixed_options: frozenset[str]

    def get_search_ranges(self) -> dict[str, tuple[float, float]]:
        """Return the bounds of each hyperparameter that a search may vary."""
        rate, factor = self.settings.training.learning_rate, _LEARNING_RATE_FACTOR
        ranges = _SEARCH_RANGES | {"learning_rate": (rate / factor, rate * factor)}
        variable_names = self.settings.describe().keys() - self.fixed_options
        return {name: bounds for name, bounds in ranges.items() if name in variable_names}


def parse_members(
    component_names: Sequence[str], assignments: str | None, data: SpanDataSettings
) -> dict[str, Member]:
    """Return the components by name, followed by the stack, with `--set` `assignments` applied.

    Raises:
        ToxspansError: A name or an assignment is invalid.
    """
    for name in component_names:
        if name == STACK or not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name):
            raise ToxspansError(
                f"a component cannot be called {name!r}: use lower-case letters, digits and "
                f"hyphens, and a name other than {STACK}"
            )
    member_names = [*component_names, STACK]
    overrides_by_target = _parse_overrides(assignments or "", member_names)
    members = {}
    for name in member_names:
        options, overrides = flatten_settings(data), overrides_by_target[name]
        settings_type: type[TaskSettings] = StackSettings
        if name != STACK:
            settings_type = TaggerSettings
            options |= {"architecture": "span"} | PAPER_COMPONENTS.get(name, {})
            overrides = overrides_by_target[_ALL_COMPONENTS] | overrides
        try:
            settings = parse_task_settings(settings_type, options | overrides)
        except ToxspansError as error:
            raise ToxspansError(f"{name}: {error}") from None
        members[name] = Member(settings, frozenset(overrides))
    return members


def _parse_overrides(assignments: str, member_names: Sequence[str]) -> dict[str, dict[str, Any]]:
    overrides: dict[str, dict[str, Any]] = {name: {} for name in (_ALL_COMPONENTS, *member_names)}
    try:
        items = shlex.split(assignments)
    except ValueError as error:
        raise ToxspansError(f"--set: {error}") from None
    for item in items:
        qualified_key, _, text = item.partition("=")
        target, _, key = qualified_key.rpartition(".")
        if target not in overrides:
            raise ToxspansError(
                f"--set names {target}, which is not among {', '.join(member_names)}"
            )
        if "," in text:
            raise ToxspansError(f"--set takes one value for {qualified_key}, not {text!r}")
        usage = "--set takes [NAME.]SETTING=VALUE, where SETTING"
        name, (value,) = parse_assignment(key, text, usage)
        overrides[target][name] = value
    return overrides
