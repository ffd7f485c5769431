"""Converts the logits of a joint model to a comment's scores and its scored, typed words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from toxspans.methods.token_windows import aggregate_token_scores
from toxspans.models.labels import Labels
from toxspans.models.tokenizer import TokenizedText
from toxspans.severity import TOXIC_THRESHOLD
from toxspans.spans import Detection, Word


def decode_joint_logits(
    text: str,
    windows: Sequence[TokenizedText],
    logits: Sequence[np.ndarray],
    labels: Labels,
    min_toxicity: float,
    *,
    raw: bool,
    min_best_score: float | None = None,
) -> Detection:
    """Convert the output of a joint model for `text` to a detection without spans.

    Args:
        text: The comment.
        windows: Its windows, from `split_token_windows`.
        logits: An array of shape (tokens, labels) for each window. Row 0 scores the whole window.
        labels: The model's labels. Those after the first are the types of toxicity.
        min_toxicity: The toxicity below which the detection has no words.
        raw: Whether to return tokens instead of words.
        min_best_score: Set for a model that learned word scores on toxic text only. The best word
            of a toxic window then scores at least this, so that a toxic comment has a span.
    """
    window_scores = labels.compute_probabilities(np.array([rows[0] for rows in logits]))
    label_scores = dict(zip(labels.names, window_scores.max(axis=0).tolist(), strict=True))
    toxicity = label_scores[labels.name]
    if toxicity < min_toxicity:
        return Detection(text=text, toxicity=toxicity, labels=label_scores)
    type_names, words = labels.names[1:], list[Word]()
    for window, rows, score in zip(windows, logits, window_scores[:, labels.index], strict=True):
        types = [type_names[index] for index in rows[:, 1:].argmax(axis=1)] if type_names else []
        log_odds = labels.compute_log_odds(rows)
        window_words = aggregate_token_scores(text, [window], [log_odds], types, raw=raw)
        if min_best_score is not None and score >= TOXIC_THRESHOLD:
            window_words = raise_best_score(window_words, min_best_score)
        elif min_best_score is not None and score < toxicity:
            window_words = _scale_scores(window_words, float(score))
        words += window_words
    return Detection(text=text, toxicity=toxicity, labels=label_scores, words=words)


def raise_best_score(words: Sequence[Word], minimum: float) -> list[Word]:
    """Scale the scores of `words` so that the best is at least `minimum`."""
    best = max((word.score for word in words), default=0)
    return _scale_scores(words, minimum / best) if 0 < best < minimum else list(words)


def _scale_scores(words: Sequence[Word], factor: float) -> list[Word]:
    return [replace(word, score=word.score * factor) for word in words]
