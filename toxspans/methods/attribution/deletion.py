"""Deletes features from a text, and scores the variants with a classifier."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from toxspans.spans import Word

type Range = tuple[int, int]


@dataclass(frozen=True)
class FeatureScores:
    """A score and a standard error for each feature. An error of 0 means an exact score."""

    values: np.ndarray
    stderr: np.ndarray


class MaskableText:
    """A text whose features can be deleted. A feature is one or more ranges of the text.

    Args:
        text: The text.
        ranges: Ordered ranges of `text` that do not overlap.
        feature_indices: The feature of each range, numbered consecutively from 0.
        classify: Returns the classifier's log odds for each of several variants of `text`.
    """

    def __init__(
        self,
        text: str,
        ranges: Sequence[Range],
        feature_indices: Sequence[int],
        classify: Callable[[Sequence[str]], np.ndarray],
    ) -> None:
        self.text = text
        self.classify = classify
        self.occurrence_counts = np.bincount(feature_indices)
        self.feature_count = len(self.occurrence_counts)
        self._ranges, self._feature_indices = ranges, list(feature_indices)
        boundaries = [0, *itertools.chain.from_iterable(ranges), len(text)]
        self._segments = [text[start:end] for start, end in itertools.pairwise(boundaries)]
        self.range_texts = self._segments[1::2]

    def compute_log_odds(self, masks: np.ndarray) -> np.ndarray:
        """Return the log odds for each row of `masks`, which is true for the features to keep."""
        segments, variants = self._segments.copy(), []
        for range_mask in masks[:, self._feature_indices].tolist():
            pairs = zip(self.range_texts, range_mask, strict=True)
            segments[1::2] = [range_text if is_kept else "" for range_text, is_kept in pairs]
            variants.append("".join(segments))
        return self.classify(variants)

    def compute_isolated_log_odds(self) -> np.ndarray:
        """Return the log odds of each feature's text without any context."""
        feature_texts = dict(zip(self._feature_indices, self.range_texts, strict=True))
        return self.classify([feature_texts[index] for index in range(self.feature_count)])

    def build_words(self, scores: FeatureScores, offset: int) -> list[Word]:
        """Return each range, shifted by `offset`, as a word with the score of its feature."""
        values, stderr = scores.values.tolist(), scores.stderr.tolist()
        return [
            Word(start + offset, end + offset, values[index], stderr[index] or None)
            for (start, end), index in zip(self._ranges, self._feature_indices, strict=True)
        ]
