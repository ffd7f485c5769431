"""A comment with the labels that a joint model learns from."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from toxspans.datasets.labelled import RaterRow

MAX_HARMLESS_TOXICITY = 0.2
"""A comment with a lower toxicity is assumed to have no toxic word."""
_MAX_SHORT_CHARACTERS = 160
"""An augmented copy of a short comment is as informative as a long one, and cheaper."""


class SoftLabel(NamedTuple):
    """The probability that a range is marked as `type`. Overlapping labels add up."""

    start: int
    end: int
    probability: float
    type: str | None = None


@dataclass(frozen=True)
class DistillationExample:
    """One comment and its labels.

    Attributes:
        text: The comment, before normalization.
        toxicity: The comment's score, or NaN if it is unknown.
        spans: The labels of its characters, or None if they are unknown.
        weight: The comment's weight in the loss.
        scores: The comment's known scores for other outputs, such as `threat`.
    """

    text: str
    toxicity: float = math.nan
    spans: tuple[SoftLabel, ...] | None = None
    weight: float = 1.0
    scores: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def from_raters(cls, row: RaterRow) -> Self:
        """Label each character with its share of the raters in `row` who marked anything.

        A rater who marked nothing judged the comment harmless, which says nothing of its words.
        """
        active_raters = [spans for spans in row.raters if spans]
        labels = tuple(
            SoftLabel(span.start, span.end, 1 / len(active_raters), span.type)
            for spans in active_raters
            for span in spans
        )
        return cls(row.text, spans=labels)

    def compute_character_labels(self, types: Sequence[str] = ()) -> np.ndarray:
        """Return a row per character: P(marked), then P(marked as t) for each t in `types`."""
        table = np.zeros((len(self.text), 1 + len(types)), np.float32)
        for start, end, probability, span_type in self.spans or ():
            table[start:end, 0] += probability
            if span_type in types:
                table[start:end, 1 + types.index(span_type)] += probability
        return np.minimum(table, 1)

    @cached_property
    def offsets(self) -> frozenset[int]:
        """The characters that are more likely marked than not."""
        if not self.spans:
            return frozenset()
        return frozenset(np.flatnonzero(self.compute_character_labels()[:, 0] > 0.5).tolist())

    def surround(self, prefix: str, suffix: str = "") -> Self:
        """Return a copy with unmarked text before and after it."""
        shift = len(prefix)
        spans = tuple(
            span._replace(start=span.start + shift, end=span.end + shift)
            for span in self.spans or ()
        )
        text = prefix + self.text + suffix
        return replace(self, text=text, spans=None if self.spans is None else spans)


def collect_types(examples: Iterable[DistillationExample]) -> set[str]:
    """Return the span types that occur in `examples`."""
    return {span.type for example in examples for span in example.spans or () if span.type}


def select_short_examples(
    examples: Sequence[DistillationExample],
) -> tuple[list[DistillationExample], list[DistillationExample]]:
    """Return the short `examples` that have a span, and the short harmless ones."""
    short = [example for example in examples if len(example.text) <= _MAX_SHORT_CHARACTERS]
    harmless = [
        example
        for example in short
        if example.toxicity < MAX_HARMLESS_TOXICITY and example.spans is not None
    ]
    return [example for example in short if example.offsets], harmless
