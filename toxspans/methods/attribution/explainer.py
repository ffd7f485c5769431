"""The base class of LIME and erasure: a classifier, `min_toxicity`, windows and peeling."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress

from toxspans.methods.attribution.deletion import FeatureScores, MaskableText, Range
from toxspans.methods.attribution.peeling import apply_peeling
from toxspans.methods.attribution.worker_pool import WorkerPool
from toxspans.methods.base import Method, NetworkMethodSettings
from toxspans.methods.model_lookup import find_method_model
from toxspans.methods.windows import Window, split_window
from toxspans.models.classifier import Classifier
from toxspans.settings import setting
from toxspans.spans import Detection, Word

_WINDOW_TOKENS = 96
"""The cost of explaining is quadratic in a window's length, so this is far below model limits."""


@dataclass(frozen=True, kw_only=True)
class ExplainerSettings(NetworkMethodSettings):
    """The options that LIME and erasure share."""

    peel: bool | None = setting(
        None,
        "lime, erasure: rescore toxic words that mask each other by saturating the classifier "
        "(default: yes, unless --raw)",
    )


class Explainer[S: ExplainerSettings](Method[S]):
    """Scores the words of a comment by the effect of their deletion on a classifier's output."""

    MIN_SHARD_CHARACTERS = 1_500

    def __init__(self, settings: S, thread_count: int) -> None:
        # An extra worker keeps the model busy while another worker runs the estimator.
        self._worker_count = thread_count + 1 if thread_count > 1 else 1
        source = find_method_model(settings.method, settings.scorer)
        self.classifier = classifier = Classifier(settings.scorer, thread_count, source)
        peel = not settings.raw if settings.peel is None else settings.peel
        settings = replace(settings, scorer=classifier.settings, peel=peel)
        self._resolve_settings(settings, source, classifier.labels.name, classifier.tokenizer)

    @abstractmethod
    def _find_features(self, text: str) -> tuple[Sequence[Range], Sequence[int]]:
        """Return the deletable ranges of `text`, and the feature index of each."""

    @abstractmethod
    def _score_features(self, text: MaskableText) -> FeatureScores: ...

    def score(self, texts: Sequence[str]) -> Iterator[Detection]:
        labels = self.classifier.labels
        windows_by_text = self._split_windows(texts)
        windows = [window for text_windows in windows_by_text for window in text_windows]
        logits = self.classifier.compute_logits([window.ids for window in windows])
        probabilities = labels.compute_probabilities(logits)
        is_toxic = probabilities[:, labels.index] >= self.thresholds.min_toxicity
        pool = WorkerPool(self._worker_count)
        explanations = pool.map(partial(self._explain_window, pool), compress(windows, is_toxic))
        end = 0
        for text, text_windows in zip(texts, windows_by_text, strict=True):
            start, end = end, end + len(text_windows)
            scores = probabilities[start:end].max(axis=0).tolist()
            explained = [next(explanations) for _ in range(is_toxic[start:end].sum())]
            yield Detection(
                text=text,
                toxicity=scores[labels.index],
                labels=dict(zip(labels.names, scores, strict=True)),
                words=list(chain.from_iterable(explained)) if explained else None,
            )

    def _split_windows(self, texts: Sequence[str]) -> list[list[Window]]:
        encode, max_tokens = self.classifier.tokenizer.encode, self.classifier.max_tokens
        windows = [Window(0, text, ids) for text, ids in zip(texts, encode(texts), strict=True)]
        window_tokens = min(max_tokens, _WINDOW_TOKENS)
        return [
            [window] if window.size <= max_tokens else split_window(window, window_tokens, encode)
            for window in windows
        ]

    def _explain_window(self, pool: WorkerPool, window: Window) -> list[Word]:
        ranges, feature_indices = self._find_features(window.text)
        if not ranges:
            return []
        classify = partial(pool.run_without_limit, self.classifier.compute_log_odds)
        text = MaskableText(window.text, ranges, feature_indices, classify)
        scores = self._score_features(text)
        if self.settings.peel:
            scores = apply_peeling(text, scores)
        return text.build_words(scores, window.start)
