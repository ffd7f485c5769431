"""The base class of every method, and the settings that all methods share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

from toxspans.decoding.thresholds import ThresholdSettings
from toxspans.methods.coverage import Coverage
from toxspans.methods.default_thresholds import resolve_thresholds
from toxspans.methods.model_lookup import EXPLAINERS, find_method_model
from toxspans.models import card
from toxspans.models.labels import Labels
from toxspans.models.settings import ModelSettings, SourceSettings
from toxspans.models.source import ModelSource
from toxspans.settings import Settings, parse_settings, setting
from toxspans.spans import Detection
from toxspans.text.languages import parse_languages


@dataclass(frozen=True, kw_only=True)
class MethodSettings(Settings):
    """The options of every method. A subclass adds those of one method."""

    method: str = setting("tagger", "how words are scored")
    raw: bool = setting(
        False, "give the model the text unchanged, and neither expand nor merge marked words"
    )
    languages: str | None = setting(
        None,
        "the expected languages, such as en,vi, or any; comments in others are flagged "
        "(default: the model's, or en)",
    )
    seed: int = setting(0, "random seed, for methods that sample", low=0, high=2**32 - 1)
    thresholds: ThresholdSettings
    scorer: SourceSettings

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.languages is not None:
            parse_languages(self.languages)

    @property
    def device(self) -> str | None:
        """The device that the options require, or None if any will do."""
        return "cpu"


@dataclass(frozen=True, kw_only=True)
class NetworkMethodSettings(MethodSettings):
    """The options of a method that runs a neural network."""

    scorer: ModelSettings

    @property
    def device(self) -> str | None:
        return self.scorer.device or ("cpu" if self.scorer.precision == "int8" else None)


class Method[S: MethodSettings](ABC):
    """Scores the words of comments.

    Attributes:
        settings: The resolved value of every option. Given these, another process scores
            exactly as this one does.
        thresholds: The thresholds in `settings`.
        coverage: Flags the comments that the model cannot score reliably.
        scores_comments: Whether its detections have a toxicity.
    """

    SETTINGS_TYPE: ClassVar[type[MethodSettings]] = MethodSettings
    MIN_SHARD_CHARACTERS: ClassVar[int]
    """In a smaller shard, task overhead and padding would dominate."""

    @abstractmethod
    def __init__(self, settings: S, thread_count: int) -> None:
        """Load the model, to run on `thread_count` CPUs, and call `_resolve_settings`."""

    def _resolve_settings(
        self, settings: S, source: ModelSource, label: str = "toxic", tokenizer: Any = None
    ) -> None:
        """Set the attributes, with the defaults of `source` where `settings` has None."""

        self.coverage = Coverage.from_model(source, tokenizer)
        if settings.languages is None:
            settings = replace(settings, languages=",".join(self.coverage.languages))
        else:
            self.coverage = replace(self.coverage, languages=parse_languages(settings.languages))
        self.scores_comments = source.is_joint or settings.method in EXPLAINERS
        self.thresholds = resolve_thresholds(
            settings.method, source, label, settings.thresholds, self.coverage.languages
        )
        self.settings = replace(
            settings,
            thresholds=ThresholdSettings(**asdict(self.thresholds)),
            scorer=replace(settings.scorer, model=source.name, revision=source.revision),
        )

    @classmethod  # noqa: B027
    def check_dependencies(cls, settings: S) -> None:
        """Raise a ToxspansError if `settings` needs an extra that is not installed."""

    @classmethod
    def pin_model(cls, settings: S) -> S:
        """Return `settings` with the model's revision and saved thresholds, without loading it.

        Raises:
            ToxspansError: The model is missing or does not fit `settings`, or an extra is missing.
        """
        cls.check_dependencies(settings)
        scorer = settings.scorer
        source = find_method_model(settings.method, scorer, weights=False)
        model = scorer if isinstance(scorer, ModelSettings) else ModelSettings()
        label = Labels.from_config(source.config, model.label, model.activation).name
        thresholds = card.get_saved_thresholds(source.card, label, settings.method)
        overrides = asdict(settings.thresholds)
        thresholds |= {name: value for name, value in overrides.items() if value is not None}
        return replace(
            settings,
            thresholds=parse_settings(ThresholdSettings, thresholds),
            scorer=replace(scorer, model=source.name, revision=source.revision),
        )

    @property
    def answers_any_threshold(self) -> bool:
        """False if the word scores are only precise enough for `thresholds`."""
        return True

    @abstractmethod
    def score(self, texts: Sequence[str]) -> Iterator[Detection]:
        """Yield the toxicity, labels and words of each of `texts`, as soon as they are ready."""
