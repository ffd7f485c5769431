"""The error analysis of Burtenshaw and Kestemont (2021), section 5, for any systems' spans."""

from collections.abc import Mapping, Sequence, Set
from importlib.resources import files
from typing import Any

import numpy as np

from toxspans.datasets.labelled import SpanRow
from toxspans.evaluation.metrics import bootstrap_means, compute_f1, compute_interval
from toxspans.evaluation.ranking import compute_binary_metrics
from toxspans.spans import WORD

type Table = list[dict[str, Any]]

_BIN_STARTS = (0, 1, 2, 3, 4, 6, 11, 21)


def read_stop_words() -> frozenset[str]:
    """Return spaCy's English stop words, from a copy, because the core install has no spaCy."""
    return frozenset(files(__package__).joinpath("stop_words.txt").read_text("utf-8").split())


class Analysis:
    """Computes the paper's tables and figures, each as a list of rows.

    Args:
        gold: The comments with their gold spans.
        systems: For each system name, the predicted character offsets of each gold comment.
    """

    def __init__(self, gold: Sequence[SpanRow], systems: Mapping[str, Sequence[Set[int]]]) -> None:
        self._gold, self._systems = [row.offsets for row in gold], systems
        self._words = [(i, word) for i, row in enumerate(gold) for word in WORD.finditer(row.text)]
        self._comment_indices = np.array([i for i, _ in self._words], int)
        stop_words = read_stop_words()
        self._is_stop_word = np.array(
            [word[0].casefold() in stop_words for _, word in self._words], bool
        )
        self._is_toxic = self._make_word_mask(self._gold)
        self._f1_scores = {
            name: _compute_f1_scores(predicted, self._gold) for name, predicted in systems.items()
        }

    def count_gold_words(self) -> Table:
        """Return the numbers of toxic words, other words and stop words (table 1)."""
        rows = []
        for name, mask in (("toxic", self._is_toxic), ("other", ~self._is_toxic)):
            for suffix, subset in (("", mask), (" stop words", mask & self._is_stop_word)):
                counts = self._count_words(subset)
                statistics = {"total": int(counts.sum()), "mean": counts.mean(), "sd": counts.std()}
                rows.append({"words": name + suffix} | statistics)
        return rows

    def compute_scores(self) -> Table:
        """Return means over comments, and paired differences from the first system (table 3)."""
        rows, first_scores = [], next(iter(self._f1_scores.values()))
        for name, predicted in self._systems.items():
            scores = self._f1_scores[name]
            difference = None if scores is first_scores else _format_interval(scores - first_scores)
            rows.append(
                {
                    "system": name,
                    "f1": scores.mean(),
                    "95% interval": _format_interval(scores),
                    "precision": _compute_mean_overlap(predicted, self._gold),
                    "recall": _compute_mean_overlap(self._gold, predicted),
                    "f1 less the first's": difference,
                }
            )
        return rows

    def compute_agreement(self) -> Table:
        """Return the official F1 of each system's spans against each other's (figure 7)."""
        return [
            {"": name}
            | {
                other_name: _compute_f1_scores(predicted, other_predicted).mean()
                for other_name, other_predicted in self._systems.items()
            }
            for name, predicted in self._systems.items()
        ]

    def compute_f1_by_length(self) -> Table:
        """Return the official F1 by a comment's number of toxic words (figure 8)."""
        return self._compute_binned_f1("toxic words", self._is_toxic)

    def compute_f1_by_stop_words(self) -> Table:
        """Return the official F1 by a comment's number of toxic stop words (figure 9)."""
        return self._compute_binned_f1("toxic stop words", self._is_toxic & self._is_stop_word)

    def compute_word_scores(self) -> Table:
        """Return word-level precision, recall and F1 of both classes (figure 10)."""
        rows: Table = []
        for name, predicted in self._systems.items():
            is_marked = self._make_word_mask(predicted)
            for class_name, label in (("toxic", True), ("other", False)):
                metrics = compute_binary_metrics(is_marked == label, self._is_toxic == label, 1)
                rows.append({"system": name, "class": class_name} | metrics)
        return rows

    def _make_word_mask(self, offsets: Sequence[Set[int]]) -> np.ndarray:
        """Return for each word whether any of its characters is in its comment's `offsets`."""
        return np.array(
            [not offsets[i].isdisjoint(range(*word.span())) for i, word in self._words], bool
        )

    def _count_words(self, word_mask: np.ndarray) -> np.ndarray:
        """Return for each comment how many of its words `word_mask` selects."""
        return np.bincount(self._comment_indices[word_mask], minlength=len(self._gold))

    def _compute_binned_f1(self, column: str, word_mask: np.ndarray) -> Table:
        bins, rows = np.digitize(self._count_words(word_mask), _BIN_STARTS) - 1, []
        for index in np.unique(bins).tolist():
            low, *next_starts = _BIN_STARTS[index:]
            label = f"{low}-{next_starts[0] - 1}" if next_starts else f"{low}+"
            is_in_bin = bins == index
            means = {name: scores[is_in_bin].mean() for name, scores in self._f1_scores.items()}
            row = {column: label.removesuffix(f"-{low}"), "comments": int(is_in_bin.sum())}
            rows.append(row | means)
        return rows


def _compute_f1_scores(predicted: Sequence[Set[int]], gold: Sequence[Set[int]]) -> np.ndarray:
    return np.array(list(map(compute_f1, predicted, gold, strict=True)))


def _compute_mean_overlap(offsets: Sequence[Set[int]], other_offsets: Sequence[Set[int]]) -> float:
    """Return the mean of |a & b| / |a| over pairs of sets. As in F1, two empty sets score 1."""
    pairs = zip(offsets, other_offsets, strict=True)
    return float(np.mean([len(a & b) / len(a) if a else float(not b) for a, b in pairs]))


def _format_interval(values: np.ndarray) -> str:
    return "{:.3f} to {:.3f}".format(*compute_interval(bootstrap_means(values)))
