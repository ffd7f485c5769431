"""Typed settings of training. This module imports no model library, so `--help` needs none."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from toxspans.errors import ToxspansError
from toxspans.settings import (
    REQUIRED,
    Settings,
    flatten_settings,
    format_flag,
    list_options,
    parse_settings,
    setting,
)
from toxspans.training.architectures import ARCHITECTURE_DEFAULTS

MAX_SEED = 2**32 - 1
_DETECTED = "(default: detected from the column names)"
_BY_ARCHITECTURE = "(default: depends on the architecture)"
_METHOD_BY_OPTION = {
    "smoothing": "lexicon",
    "drop_stop_words": "lexicon",
    "svm_c": "svm",
    "epochs": "spacy",
}


@dataclass(frozen=True, kw_only=True)
class DataSettings(Settings):
    """The labelled files of a run, and how to read them."""

    train: str | None = setting(None, "a file of labelled training comments, local or s3://")
    dev: str | None = setting(
        None, "a labelled file to select weights and thresholds on (default: held out of --train)"
    )
    text_column: str | None = setting(None, f"the column with the text {_DETECTED}")
    encoding: str | None = setting(
        None, "the files' encoding, if it is not UTF-8, UTF-16 or Windows-1252"
    )
    skip_bad_rows: bool = setting(False, "skip rows with invalid labels, instead of failing")


@dataclass(frozen=True, kw_only=True)
class SpanDataSettings(DataSettings):
    """Files whose labels are spans."""

    spans_column: str | None = setting(None, f"the column with the spans {_DETECTED}")


@dataclass(frozen=True, kw_only=True)
class ScoreDataSettings(DataSettings):
    """Files whose labels are comment-level toxicity scores."""

    label_column: str | None = setting(None, f"the column with the comment's label {_DETECTED}")
    weight_column: str | None = setting(
        None, "the column with each comment's weight in the loss (default: equal weights)"
    )


@dataclass(frozen=True, kw_only=True)
class DistilDataSettings(SpanDataSettings, ScoreDataSettings):
    """The label sources and data augmentation of distillation."""

    teacher: str | None = setting(
        None, "comma-separated output directories of detection jobs to train on"
    )
    comments: str | None = setting(None, "a training file with comment-level labels")
    dev_comments: str | None = setting(
        None, "a file with comment-level labels to select --min-toxicity on"
    )
    clean_share: float = setting(
        0.0125, "the false positive rate of --min-toxicity on --dev-comments", low=0, high=1
    )
    disguised: float = setting(
        0.3, "copies with obfuscated spellings, per comment with a span", low=0, high=10
    )
    paired: float = setting(
        0.15,
        "copies joined to a non-toxic comment that has the same word, per comment with a span",
        low=0,
        high=10,
    )


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(Settings):
    """The base model and the optimization schedule."""

    base_model: str | None = setting(
        None, f"the pretrained model: a Hugging Face name or a directory {_BY_ARCHITECTURE}"
    )
    epochs: int = setting(REQUIRED, f"passes over the training set {_BY_ARCHITECTURE}", low=1)
    min_steps: int = setting(100, "the minimum step count; a small file gets more epochs", low=0)
    learning_rate: float = setting(
        REQUIRED, f"the peak learning rate {_BY_ARCHITECTURE}", low=0, high=1
    )
    batch_tokens: int = setting(
        REQUIRED, f"tokens per step, summed over all workers {_BY_ARCHITECTURE}", low=1
    )
    frozen_layers: int = setting(
        0, "lower layers to freeze; above 0, the embeddings are frozen too", low=0
    )
    train_size: int | None = setting(None, "train on a random sample of this many comments", low=1)
    seed: int = setting(
        0, "the random seed for sampling, batch order and initialization", low=0, high=MAX_SEED
    )
    full_precision: bool = setting(False, "train in float32, without mixed precision")


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    """The network's hyperparameters. One that does not apply to the architecture is None."""

    vectors: str | None = setting(
        None, "word vectors in GloVe's text format (default: computed with --base-model)"
    )
    hidden_size: int | None = setting(None, f"the LSTM's hidden size {_BY_ARCHITECTURE}", low=1)
    lstm_layers: int | None = setting(None, "the LSTM's layer count (default: 1)", low=1)
    dropout: float | None = setting(
        None, f"the dropout rate of the added layers {_BY_ARCHITECTURE}", low=0, high=1
    )
    pooling: str | None = setting(
        None,
        "bilstm: pool by each direction's last state (the default), or by each unit's maximum",
        choices=("last", "max"),
    )
    context: int | None = setting(None, "context tokens on each side of a word (default: 6)", low=0)
    head_layers: int | None = setting(None, "linear layers in the token head (default: 2)", low=1)
    head_size: int | None = setting(None, "the token head's hidden size (default: 32)", low=1)
    toxic_weight: float | None = setting(
        None, "the loss weight of a toxic token (default: 1)", low=1e-3
    )
    other_weight: float | None = setting(
        None, "the loss weight of a non-toxic token (default: 1)", low=1e-3
    )


@dataclass(frozen=True, kw_only=True)
class BaselineSettings(Settings):
    """The options of `train-baseline`. `parse_baseline_settings` creates them."""

    data: SpanDataSettings
    method: str = setting("lexicon", "the baseline to train", choices=("lexicon", "svm", "spacy"))
    smoothing: float = setting(
        1.0, "lexicon: unmarked occurrences added to each word, so rare words score lower", low=0
    )
    drop_stop_words: bool = setting(False, "lexicon: exclude English stop words")
    svm_c: float = setting(0.1, "svm: the penalty C; a lower value regularizes more", low=1e-9)
    epochs: int = setting(4, "spacy: passes over the training set", low=1)
    seed: int = setting(
        0, "spacy: the random seed for example order and initialization", low=0, high=MAX_SEED
    )


@dataclass(frozen=True, kw_only=True)
class TaskSettings(Settings):
    """The options of one training run. `parse_task_settings` creates them."""

    TASK: ClassVar[str]
    architecture: str = setting(
        "bert",
        "bert is any transformer encoder; a classifier may also be bilstm, "
        "and a tagger span, siamese or bert-lstm",
        choices=("bert", "bilstm", "span", "siamese", "bert-lstm"),
    )
    data: DataSettings
    training: TrainingSettings
    network: NetworkSettings

    def describe(self) -> dict[str, Any]:
        """Return the options that apply to `architecture`, for a model card or a resume record."""
        options = flatten_settings(self)
        return {name: options[name] for name in _list_applicable(type(self), self.architecture)}

    def describe_network(self) -> dict[str, Any]:
        """Return the options that determine the network's layers, for its config.json."""
        names = list_options(NetworkSettings).keys() - {"vectors", "toxic_weight", "other_weight"}
        return {name: value for name, value in self.describe().items() if name in names}


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(TaskSettings):
    """Trains a comment classifier."""

    TASK = "classifier"
    data: ScoreDataSettings


@dataclass(frozen=True, kw_only=True)
class TaggerSettings(TaskSettings):
    """Trains a token or word tagger."""

    TASK = "tagger"
    data: SpanDataSettings


@dataclass(frozen=True, kw_only=True)
class JointSettings(TaskSettings):
    """Distils a model that scores both the comment and its tokens."""

    TASK = "joint"
    data: DistilDataSettings


@dataclass(frozen=True, kw_only=True)
class GeneratorSettings(TaskSettings):
    """Fine-tunes a language model to generate comments with spans."""

    TASK = "generator"
    architecture: str = setting("gpt", "a causal language model")
    data: SpanDataSettings


@dataclass(frozen=True, kw_only=True)
class StackSettings(TaskSettings):
    """Trains an ensemble's stack."""

    TASK = "stack"
    architecture: str = setting("ensemble", "a Bi-LSTM over the components' word scores")
    data: SpanDataSettings


TASKS: dict[str, type[TaskSettings]] = {"classifier": ClassifierSettings, "tagger": TaggerSettings}
"""The tasks that a sweep can train."""


def _list_applicable(settings_type: type[TaskSettings], architecture: str) -> list[str]:
    defaults = ARCHITECTURE_DEFAULTS[settings_type.TASK][architecture]
    inapplicable = list_options(NetworkSettings).keys() - defaults.keys()
    return [name for name in list_options(settings_type) if name not in inapplicable]


def parse_task_settings[S: TaskSettings](settings_type: type[S], options: Mapping[str, Any]) -> S:
    """Parse flat `options` into a `settings_type`, with the defaults of their architecture.

    Raises:
        ToxspansError: An option is invalid, or does not apply to the task or architecture.
    """
    task = settings_type.TASK
    defaults = ARCHITECTURE_DEFAULTS[task]
    values = {name: value for name, value in options.items() if value is not None}
    architecture = values.get("architecture", next(iter(defaults)))
    if architecture not in defaults:
        raise ToxspansError(
            f"a {task}'s --architecture must be one of {', '.join(defaults)}, not {architecture!r}"
        )
    if invalid_names := values.keys() - _list_applicable(settings_type, architecture):
        name = min(invalid_names)
        if architectures := " or ".join(key for key in defaults if name in defaults[key]):
            raise ToxspansError(f"{format_flag(name)} needs --architecture {architectures}")
        raise ToxspansError(f"a {task} has no option {format_flag(name)}")
    return parse_settings(settings_type, defaults[architecture] | values)


def parse_baseline_settings(options: Mapping[str, Any]) -> BaselineSettings:
    """Parse flat `options`. Raises ToxspansError if one belongs to another `--method`."""
    settings = parse_settings(BaselineSettings, options)
    for name, method in _METHOD_BY_OPTION.items():
        if options.get(name) is not None and settings.method != method:
            raise ToxspansError(f"{format_flag(name)} needs --method {method}")
    return settings


def parse_assignment(key: str, values: str, usage: str) -> tuple[str, list[Any]]:
    """Parse one `key=values` item of `--vary` or `--set`.

    Args:
        key: A training or network option, spelled with hyphens or underscores.
        values: Its comma-separated values.
        usage: The start of the error message, which "is one of ..." completes.

    Returns:
        The option's name and its validated values.

    Raises:
        ToxspansError: `key` is unknown, or `values` is empty or invalid.
    """
    options = list_options(TaskSettings)
    names = [name for name in options if name not in list_options(DataSettings)]
    name = key.lstrip("-").replace("-", "_")
    if name not in names or not values:
        raise ToxspansError(f"{usage} is one of {', '.join(names).replace('_', '-')}")
    return name, options[name].parse_values(values)
