"""Cross-validation: fold assignment, out-of-fold probabilities and component selection."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from toxspans.datasets.labelled import SpanRow, canonicalize_text
from toxspans.datasets.probabilities import FoldProbabilities, make_text_key
from toxspans.errors import ToxspansError
from toxspans.evaluation.metrics import compute_f1
from toxspans.storage.location import Location

type Offsets = Sequence[frozenset[int]]
"""The toxic character offsets of each comment."""

FULL_DEV = "full dev"
"""The split with every row of `--dev`, also those in `--test`, so predictions match the file."""


def get_probabilities_file(component_directory: Location, fold: int) -> Location:
    """Return the file with the word probabilities of the component's model for `fold`."""
    return component_directory / f"fold-{fold}.parquet"


def assign_folds(rows: Sequence[SpanRow], fold_count: int) -> list[int]:
    """Return each row's fold, stratified by toxic character count. Duplicates share a fold.

    Ties are broken by a hash and not by a random generator, so saved probabilities match the
    folds under any library version.

    Raises:
        ToxspansError: Fewer than `fold_count` distinct texts have spans.
    """
    span_sizes = {
        canonicalize_text(row.text): len(row.offsets)
        for row in sorted(rows, key=lambda row: len(row.offsets))
    }
    if sum(size > 0 for size in span_sizes.values()) < fold_count:
        raise ToxspansError(
            f"--folds {fold_count} needs at least {fold_count} training comments with spans"
        )
    texts = sorted(
        span_sizes, key=lambda text: (span_sizes[text], hashlib.sha256(text.encode()).digest())
    )
    fold_by_text = {text: index % fold_count for index, text in enumerate(texts)}
    return [fold_by_text[canonicalize_text(row.text)] for row in rows]


@dataclass(frozen=True)
class Folds:
    """The data of a cross-validation.

    Attributes:
        count: The number of folds.
        splits: The rows of "train" and "dev", and of "test" and `FULL_DEV`, which may be empty.
        assignments: The fold of each training row.
    """

    count: int
    splits: Mapping[str, list[SpanRow]]
    assignments: Sequence[int]

    def get_train_rows(self, fold: int) -> list[SpanRow]:
        """Return the training rows outside `fold`."""
        pairs = zip(self.splits["train"], self.assignments, strict=True)
        return [row for row, row_fold in pairs if row_fold != fold]

    def get_held_out_texts(self, fold: int) -> list[str]:
        """Return the training texts in `fold`."""
        pairs = zip(self.splits["train"], self.assignments, strict=True)
        return [row.text for row, row_fold in pairs if row_fold == fold]

    def get_unseen_texts(self, fold: int) -> list[str]:
        """Return the distinct texts that the model for `fold` scores: held-out, dev and test."""
        texts = self.get_held_out_texts(fold)
        for split, rows in self.splits.items():
            if split != "train":
                texts += [row.text for row in rows]
        return list(dict.fromkeys(texts))

    def read_probabilities(self, file: Location, fold: int) -> FoldProbabilities:
        """Read the probabilities of `fold` from `file`, with a score for each current word.

        Raises:
            ToxspansError: `file` lacks a text, or comes from another fold assignment, in which
                case its model may have been trained on the held-out rows.
        """
        probabilities = FoldProbabilities.read(file)
        held_out_texts = self.get_held_out_texts(fold)
        if probabilities.held_out != set(map(make_text_key, held_out_texts)):
            raise ToxspansError(f"{file} was made with another --train, --dev, --test or --folds")
        aligned = {}
        for text in self.get_unseen_texts(fold):
            if (scores := probabilities.align_scores(text)) is None:
                raise ToxspansError(f"{file} lacks the scores of some --dev or --test comments")
            aligned[text] = scores
        return FoldProbabilities.from_scores(aligned, held_out_texts, probabilities.model)

    def join_probabilities(
        self, by_fold: Sequence[FoldProbabilities]
    ) -> dict[str, list[np.ndarray]]:
        """Return the rows' word scores by split: out-of-fold for "train", else the folds' mean."""
        scores = {}
        for split, rows in self.splits.items():
            keys = [make_text_key(row.text) for row in rows]
            if split == "train":
                pairs = zip(keys, self.assignments, strict=True)
                scores[split] = [by_fold[fold].scores[key] for key, fold in pairs]
            else:
                scores[split] = [np.mean([fold.scores[key] for fold in by_fold], 0) for key in keys]
        return scores


def compute_mean_f1(predicted: Offsets, gold: Offsets) -> float:
    """Return the mean of the comments' character F1."""
    return float(np.mean(list(map(compute_f1, predicted, gold, strict=True))))


def select_components(
    predictions: Mapping[str, Offsets], gold: Offsets, min_f1: float, max_agreement: float
) -> dict[str, str | None]:
    """Return the reason to exclude each component of `predictions`, or None to keep it.

    A component is excluded if its F1 on `gold` is below `min_f1`, or if its F1 against a better
    component that is kept exceeds `max_agreement`.

    Raises:
        ToxspansError: No component reaches `min_f1`.
    """
    scores = {name: compute_mean_f1(offsets, gold) for name, offsets in predictions.items()}
    if (best_score := max(scores.values())) < min_f1:
        raise ToxspansError(
            f"no component reaches --min-f1 {min_f1}: the best has {best_score:.3f} "
            "(the folds are kept)"
        )
    reasons: dict[str, str | None] = {}
    for name in sorted(scores, key=scores.__getitem__, reverse=True):
        conflicts = (
            f"agrees with {better}"
            for better, reason in reasons.items()
            if reason is None
            and compute_mean_f1(predictions[name], predictions[better]) > max_agreement
        )
        reasons[name] = "under --min-f1" if scores[name] < min_f1 else next(conflicts, None)
    return reasons
