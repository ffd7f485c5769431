"""Sequence labelling: a network trained on marked spans scores every token in one pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from toxspans.methods.base import Method, NetworkMethodSettings
from toxspans.methods.joint_decoding import decode_joint_logits
from toxspans.methods.model_lookup import find_method_model
from toxspans.methods.token_windows import aggregate_token_scores, split_token_windows
from toxspans.models.scorer import Scorer
from toxspans.models.source import MIN_BEST_SCORE_KEY
from toxspans.models.tokenizer import TokenizedText
from toxspans.spans import Detection, Word

_BATCH_CHARACTERS = 30_000
"""A few seconds of work, so that a job can write checkpoints between batches."""


class Tagger(Method[NetworkMethodSettings]):
    """Runs a token classifier. A joint model also scores the comment and the types of toxicity."""

    SETTINGS_TYPE = NetworkMethodSettings
    MIN_SHARD_CHARACTERS = 15_000

    def __init__(self, settings: NetworkMethodSettings, thread_count: int) -> None:
        source = find_method_model(settings.method, settings.scorer)
        self._scorer = scorer = Scorer(settings.scorer, thread_count, source)
        settings = replace(settings, scorer=scorer.settings)
        self._resolve_settings(settings, source, scorer.labels.name, scorer.tokenizer)

    def score(self, texts: Sequence[str]) -> Iterator[Detection]:
        scorer, min_toxicity, raw = self._scorer, self.thresholds.min_toxicity, self.settings.raw
        for batch in batch_texts(texts):
            if scorer.source.is_joint:
                for text, windows, logits in _compute_window_logits(scorer, batch):
                    yield decode_joint_logits(
                        text,
                        windows,
                        logits,
                        scorer.labels,
                        min_toxicity,
                        raw=raw,
                        min_best_score=scorer.source.config.get(MIN_BEST_SCORE_KEY),
                    )
            else:
                for text, words in zip(batch, score_words(scorer, batch, raw=raw), strict=True):
                    yield Detection(text=text, words=words)


def batch_texts(texts: Sequence[str], model_count: int = 1) -> Iterator[list[str]]:
    """Yield consecutive batches of `texts` that take `model_count` models a few seconds each."""
    # Any smaller, and the batches inside each model would be half padding.
    batch_characters = _BATCH_CHARACTERS // min(model_count, 4)
    batch_indices = np.cumsum([len(text) for text in texts]) // batch_characters
    for batch_index in np.unique(batch_indices):
        yield [texts[index] for index in np.flatnonzero(batch_indices == batch_index).tolist()]


def _compute_window_logits(
    scorer: Scorer, texts: Sequence[str]
) -> Iterator[tuple[str, list[TokenizedText], list[np.ndarray]]]:
    """Yield each of `texts` with its windows and their logits."""
    windows_by_text = split_token_windows(scorer.tokenizer, texts, scorer.max_tokens)
    encoded = [window.ids for windows in windows_by_text for window in windows]
    logits = iter(scorer.score_texts(encoded))
    for text, windows in zip(texts, windows_by_text, strict=True):
        yield text, windows, [next(logits).astype(float) for _ in windows]


def score_words(scorer: Scorer, texts: Sequence[str], *, raw: bool) -> Iterator[list[Word]]:
    """Yield the words of each of `texts`, or with `raw` its tokens, as `scorer` scores them."""
    for text, windows, logits in _compute_window_logits(scorer, texts):
        log_odds = list(map(scorer.labels.compute_log_odds, logits))
        yield aggregate_token_scores(text, windows, log_odds, raw=raw)
