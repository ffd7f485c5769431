"""Gives comment scores to a method that has none, so that it leaves clean comments unmarked.

A tagger that was trained on toxic comments marks the worst word of any text.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from toxspans.decoding.thresholds import ThresholdSettings
from toxspans.methods.base import Method, NetworkMethodSettings
from toxspans.methods.tagger import Tagger, batch_texts
from toxspans.models.settings import ModelSettings
from toxspans.spans import Detection


class CommentFilter:
    """Runs `method` on the comments that the built-in model finds toxic or cannot read."""

    def __init__(self, method: Method[Any], thread_count: int) -> None:
        self._method = method
        settings = NetworkMethodSettings(
            thresholds=ThresholdSettings(min_toxicity=1),
            scorer=ModelSettings(device=method.settings.device),
        )
        self._classifier = Tagger(settings, thread_count)

    def score(self, texts: Sequence[str]) -> Iterator[Detection]:
        """Like `Method.score`. A text in another language has no toxicity, and is not filtered."""
        is_selected = self._method.thresholds.passes_min_toxicity
        for batch in batch_texts(texts):
            comments = [
                Detection(text=text) if self._is_foreign(text) else replace(comment, words=None)
                for text, comment in zip(batch, self._classifier.score(batch), strict=True)
            ]
            selected = [comment.text or "" for comment in comments if is_selected(comment)]
            results = self._method.score(selected)
            for comment in comments:
                yield (
                    replace(comment, words=next(results).words) if is_selected(comment) else comment
                )

    def _is_foreign(self, text: str) -> bool:
        return "language" in self._classifier.coverage.compute_flags(text, text)
