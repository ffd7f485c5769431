"""The stacked ensemble of Burtenshaw and Kestemont (2021)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from toxspans.errors import ToxspansError
from toxspans.extras import require_extra
from toxspans.methods.base import Method, NetworkMethodSettings
from toxspans.methods.model_lookup import find_method_model
from toxspans.methods.tagger import batch_texts, score_words
from toxspans.models.labels import sigmoid
from toxspans.models.scorer import Scorer
from toxspans.models.settings import ModelSettings
from toxspans.models.source import ModelSource
from toxspans.models.word_tokenizer import WordTokenizer
from toxspans.settings import setting
from toxspans.spans import WORD, Detection, Word
from toxspans.storage.location import Location


@dataclass(frozen=True, kw_only=True)
class EnsembleSettings(NetworkMethodSettings):
    """The options of `Ensemble`."""

    precisions: str | None = setting(
        None, "ensemble: a comma-separated --precision for each fold of each component"
    )


def get_component_directory(ensemble: Location, name: str) -> Location:
    """Return the directory of the component `name` in the model directory `ensemble`."""
    return ensemble / "components" / name


def get_fold_directory(component: Location, fold: int) -> Location:
    """Return the model directory of fold number `fold` in the directory `component`."""
    return component / f"fold-{fold}"


class Ensemble(Method[EnsembleSettings]):
    """Runs a Bi-LSTM, the stack, over each component's word scores, averaged over its folds."""

    SETTINGS_TYPE = EnsembleSettings
    MIN_SHARD_CHARACTERS = 7_500

    def __init__(self, settings: EnsembleSettings, thread_count: int) -> None:
        from toxspans.models.networks.word_networks import Stack

        source = find_method_model(settings.method, settings.scorer)
        self._stack, self._tokenizer = Stack.load(source), WordTokenizer.load(source.directory)
        folds = _list_fold_settings(source, settings)
        self._scorers = [Scorer(fold, thread_count) for fold in folds]
        scorer = self._scorers[0]
        settings = replace(
            settings,
            scorer=replace(
                settings.scorer, device=scorer.settings.device, label=scorer.labels.name
            ),
            precisions=",".join(str(scorer.settings.precision) for scorer in self._scorers),
        )
        self._resolve_settings(settings, source, tokenizer=scorer.tokenizer)

    @classmethod
    def check_dependencies(cls, settings: EnsembleSettings) -> None:
        require_extra("torch", "--method ensemble")

    @classmethod
    def pin_model(cls, settings: EnsembleSettings) -> EnsembleSettings:
        settings = super().pin_model(settings)
        # Reports a missing fold or invalid --precisions before a job starts.
        _list_fold_settings(find_method_model(settings.method, settings.scorer), settings)
        return settings

    def score(self, texts: Sequence[str]) -> Iterator[Detection]:
        for batch in batch_texts(texts, len(self._scorers)):
            scores_by_fold = [compute_word_scores(scorer, batch) for scorer in self._scorers]
            for text, *fold_scores in zip(batch, *scores_by_fold, strict=True):
                yield Detection(text=text, words=self._run_stack(text, np.array(fold_scores)))

    def _run_stack(self, text: str, fold_scores: np.ndarray) -> list[Word]:
        import torch

        if not fold_scores.size:
            return []
        shape = len(self._stack.config.components), -1, fold_scores.shape[1]
        features = build_stack_features(text, fold_scores.reshape(shape).mean(1).T)
        ids = torch.tensor([self._tokenizer.convert_words_to_ids(casefold_words(text))])
        with torch.inference_mode():
            logits = self._stack(ids, torch.ones_like(ids), torch.tensor(features[None])).logits
        return attach_scores(text, sigmoid(logits.ravel().double().numpy()))


def _list_fold_settings(source: ModelSource, settings: EnsembleSettings) -> list[ModelSettings]:
    """Return the settings of every fold, at the revision that the stack was trained on."""
    folds = []
    for name, revisions in source.config["components"].items():
        component_directory = get_component_directory(Location.parse(source.name), name)
        for fold, revision in enumerate(revisions):
            directory = get_fold_directory(component_directory, fold)
            if not (directory / "config.json").is_file():
                raise ToxspansError(
                    f"there is no model in {directory}: if the stack was trained from "
                    "--probabilities, copy the model that computed them to that directory"
                )
            folds.append(replace(settings.scorer, model=str(directory), revision=revision))
    if settings.precisions is None:
        return folds
    precisions = settings.precisions.split(",")
    if len(precisions) != len(folds):
        raise ToxspansError(
            f"--precisions needs {len(folds)} values for this model, not {settings.precisions!r}"
        )
    pairs = zip(folds, precisions, strict=True)
    return [replace(fold, precision=precision.strip()) for fold, precision in pairs]


def compute_word_scores(scorer: Scorer, texts: Sequence[str]) -> list[np.ndarray]:
    """Return the word scores of each of `texts`, to 3 decimals. A word without tokens scores 0."""
    scores_by_text = []
    for text, words in zip(texts, score_words(scorer, texts, raw=False), strict=True):
        score_by_start = {word.start: word.score for word in words}
        scores = [score_by_start.get(match.start(), 0.0) for match in WORD.finditer(text)]
        scores_by_text.append(np.round(scores, 3))
    return scores_by_text


def casefold_words(text: str) -> list[str]:
    """Return the words of `text` in the form that the stack's vocabulary has."""
    return [match[0].casefold() for match in WORD.finditer(text)]


def build_stack_features(text: str, scores: np.ndarray) -> np.ndarray:
    """Return the stack's input for `text`, from `scores` of shape (words, components).

    The stack has no punctuation tokens, so an extra first column is 1 for a word that is preceded
    by anything other than a single space.
    """
    matches = list(WORD.finditer(text))
    pairs = zip([0, *(match.end() for match in matches)], matches, strict=False)
    has_separator = [text[previous_end : match.start()] != " " for previous_end, match in pairs]
    return np.column_stack([has_separator, scores]).astype(np.float32)


def attach_scores(text: str, scores: np.ndarray) -> list[Word]:
    """Return the words of `text`, each with its value in `scores`."""
    pairs = zip(WORD.finditer(text), scores.tolist(), strict=True)
    return [Word(match.start(), match.end(), score) for match, score in pairs]
