"""The SVM baseline. A word's terms are the word, its character n-grams and its two neighbours."""

import functools
import itertools
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from toxspans.methods.baselines.baseline import Baseline
from toxspans.models.labels import sigmoid
from toxspans.spans import WORD, Word

FEATURE_COUNT = 2**19
_NGRAM_LENGTHS = (3, 4, 5)
_MAX_WORD_LENGTH = 30


def _hash_term(term: str) -> int:
    return zlib.crc32(term.encode()) % FEATURE_COUNT


@functools.lru_cache(maxsize=2**16)
def _hash_word_terms(word: str) -> tuple[int, ...]:
    padded = f"<{word[:_MAX_WORD_LENGTH]}>"
    ngrams = (padded[i : i + n] for n in _NGRAM_LENGTHS for i in range(len(padded) - n + 1))
    return tuple(map(_hash_term, (f"= {word}", *ngrams)))


def hash_features(words: Sequence[str]) -> list[tuple[int, ...]]:
    """Return the column indices of the terms of each of `words`. Saved models depend on these."""
    padded = ["", *map(str.casefold, words), ""]
    return [
        (*_hash_word_terms(word), _hash_term(f"< {previous_word}"), _hash_term(f"> {next_word}"))
        for previous_word, word, next_word in zip(padded, padded[1:], padded[2:], strict=False)
    ]


def _compute_csr_arrays(
    rows: Sequence[tuple[int, ...]], idf: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the values, column indices and row offsets of the TF-IDF matrix of `rows`."""
    columns = np.fromiter(itertools.chain.from_iterable(rows), np.int32)
    row_sizes = np.fromiter(map(len, rows), np.int32)
    offsets, values = np.append(0, np.cumsum(row_sizes)), idf[columns].astype(float)
    if rows:
        values /= np.repeat(np.sqrt(np.add.reduceat(values**2, offsets[:-1])), row_sizes)
    return values, columns, offsets


def compute_tf_idf(rows: Sequence[tuple[int, ...]], idf: np.ndarray) -> Any:
    """Return the `rows` of `hash_features` as an L2-normalized scipy matrix, for training."""
    from scipy.sparse import csr_matrix

    return csr_matrix(_compute_csr_arrays(rows, idf), (len(rows), FEATURE_COUNT))


class Svm(Baseline):
    """Scores a word with a linear SVM over its TF-IDF vector."""

    def _load_model(self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> None:
        self._idf, self._bias = weights["idf"], config["bias"]
        self._coefficients = weights["coefficients"].astype(float)

    def _score_words(self, text: str) -> list[Word]:
        matches = list(WORD.finditer(text))
        rows = hash_features([match[0] for match in matches])
        values, columns, offsets = _compute_csr_arrays(rows, self._idf)
        # A sparse matrix-vector product, without scipy, which the core install lacks.
        row_indices = np.repeat(np.arange(len(rows)), np.diff(offsets))
        margins = np.bincount(row_indices, values * self._coefficients[columns]) + self._bias
        pairs = zip(matches, sigmoid(margins).tolist(), strict=True)
        return [Word(match.start(), match.end(), score) for match, score in pairs]
