"""Splits texts into windows of tokens, and combines token scores into word scores."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter
from statistics import fmean

import numpy as np

from toxspans.methods.windows import Window, split_window
from toxspans.models.labels import sigmoid
from toxspans.models.tokenizer import TokenizedText, Tokenizer
from toxspans.models.word_tokenizer import WordTokenizer
from toxspans.spans import WORD, Word, trim_tokens

_WINDOW_TOKENS = 256
_get_score = attrgetter("score")


def split_token_windows(
    tokenizer: Tokenizer | WordTokenizer, texts: Sequence[str], max_tokens: int
) -> list[list[TokenizedText]]:
    """Split each of `texts` into windows of at most `max_tokens`, for inference and training.

    The token ranges of a window are offsets in its whole text. Empty windows are omitted.
    """

    def encode_texts(substrings: Sequence[str]) -> list[list[int]]:
        return [tokenized.ids for tokenized in tokenizer.tokenize(substrings)]

    def tokenize_window(window: Window) -> TokenizedText:
        ((ids, ranges),) = tokenizer.tokenize([window.text])
        ranges = [(start + window.start, end + window.start) for start, end in ranges]
        # A single character cannot be split, and can have any number of tokens.
        return TokenizedText(ids[:max_tokens], ranges[:max_tokens])

    window_tokens = min(max_tokens, _WINDOW_TOKENS)
    windows_by_text = []
    for text, tokenized in zip(texts, tokenizer.tokenize(texts), strict=True):
        windows = split_window(Window(0, text, tokenized.ids), window_tokens, encode_texts)
        is_unsplit = len(windows) == 1 and len(tokenized.ids) <= max_tokens
        tokenized_windows = [tokenized] if is_unsplit else map(tokenize_window, windows)
        windows_by_text.append([window for window in tokenized_windows if window.ids])
    return windows_by_text


def aggregate_token_scores(
    text: str,
    windows: Sequence[TokenizedText],
    log_odds: Sequence[np.ndarray],
    token_types: Sequence[str] = (),
    *,
    raw: bool,
) -> list[Word]:
    """Return the words of `text`, each with its tokens' mean probability and its top token's type.

    Args:
        text: The comment.
        windows: Its windows, from `split_token_windows`.
        log_odds: For each window, the log odds of its tokens.
        token_types: The type of toxicity of every token in `windows`, if the model predicts it.
        raw: Whether to return the tokens themselves, as the thesis does.
    """
    types = iter(token_types)
    tokens = trim_tokens(
        text,
        (
            Word(start, end, score, None, next(types, None))
            for window, scores in zip(windows, map(sigmoid, log_odds), strict=True)
            for (start, end), score in zip(window.ranges, scores.tolist(), strict=True)
        ),
    )
    if raw:
        return tokens
    starts, ends = [token.start for token in tokens], [token.end for token in tokens]
    words = []
    # Only the part of the text that the windows cover is searched, which keeps the cost linear.
    for match in WORD.finditer(text, min(starts, default=0), max(ends, default=0)):
        start, end = match.span()
        if word_tokens := tokens[bisect_right(ends, start) : bisect_left(starts, end)]:
            score = fmean(map(_get_score, word_tokens))
            words.append(Word(start, end, score, None, max(word_tokens, key=_get_score).type))
    return words
