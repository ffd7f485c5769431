"""The sequence labeller of Katsiolis (2020), section 2.2, and the base classes of all taggers."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import torch

from toxspans.decoding.thresholds import Thresholds
from toxspans.evaluation.metrics import tune_thresholds
from toxspans.evaluation.ranking import compute_character_ranking
from toxspans.methods.token_windows import aggregate_token_scores, split_token_windows
from toxspans.models.tokenizer import TokenizedText
from toxspans.spans import Detection
from toxspans.text.normalization import NormalizedText
from toxspans.training.batches import Batch, Example
from toxspans.training.recipes.recipe import (
    TOKENIZER_BATCH_SIZE,
    Evaluation,
    FineTuningRecipe,
    Recipe,
)
from toxspans.training.splits import Rows


class SpanLabelRecipe(Recipe):
    """Trains a network that outputs a logit for each token or word, and selects it by span F1."""

    RELATIVE_THRESHOLDS: ClassVar[Sequence[float]] = (0.0,)
    """The candidate values of `relative_threshold`."""

    @abstractmethod
    def decode_outputs(self, rows: Rows, outputs: Sequence[np.ndarray]) -> Iterator[Detection]:
        """Yield each row's scored words, from the `outputs` for `encode_examples(rows)`."""

    def compute_losses(self, outputs: torch.Tensor, batch: Batch) -> torch.Tensor:
        toxic_weight = self.settings.network.toxic_weight or 1
        other_weight = self.settings.network.other_weight or 1
        weights: torch.Tensor = other_weight + (toxic_weight - other_weight) * batch.targets
        return super().compute_losses(outputs, batch) * weights

    def evaluate(
        self, rows: Rows, outputs: Sequence[np.ndarray], threshold: float | None
    ) -> Evaluation:
        detections = list(self.decode_outputs(rows, outputs))
        gold = [row.offsets for row in rows]
        candidates = None if threshold is None else [threshold]
        metrics = tune_thresholds(detections, gold, candidates, self.RELATIVE_THRESHOLDS)
        ranking = compute_character_ranking(detections, gold, Thresholds(0, 0, 0), raw=False)
        if ranking is None:
            return Evaluation(metrics["f1"], metrics, [])
        return Evaluation(metrics["f1"], metrics | {"pr_auc": ranking.pr_auc}, ranking.precisions)

    def get_default_thresholds(self, dev: Evaluation) -> dict[str, dict[str, float]]:
        architecture = self.settings.architecture
        names = ["threshold"]
        if any(self.RELATIVE_THRESHOLDS):
            names.append("relative_threshold")
        method = "tagger" if architecture == "bert" else architecture
        return {method: {name: dev.metrics[name] for name in names}}


class TokenLabelRecipe(SpanLabelRecipe):
    """Labels each token of `tokenizer`, in windows of at most `max_tokens`."""

    tokenizer: Any
    max_tokens: int

    def split_windows(
        self, rows: Rows
    ) -> Iterator[tuple[Any, NormalizedText, list[TokenizedText]]]:
        """Yield each of `rows` with its normalized text and its token windows."""
        for batch in itertools.batched(rows, TOKENIZER_BATCH_SIZE, strict=False):
            normalized_texts = [NormalizedText(row.text) for row in batch]
            texts = [normalized.text for normalized in normalized_texts]
            windows = split_token_windows(self.tokenizer, texts, self.max_tokens)
            yield from zip(batch, normalized_texts, windows, strict=True)

    def encode_examples(self, rows: Rows) -> Iterator[Example]:
        for row, normalized, windows in self.split_windows(rows):
            for ids, token_ranges in windows:
                original_ranges = itertools.starmap(normalized.get_original_range, token_ranges)
                targets = [_label_token(offsets, row.offsets) for offsets in original_ranges]
                yield Example(ids, targets)

    def decode_outputs(self, rows: Rows, outputs: Sequence[np.ndarray]) -> Iterator[Detection]:
        remaining_outputs = iter(outputs)
        for row, normalized, windows in self.split_windows(rows):
            logits = [next(remaining_outputs) for _ in windows]
            words = aggregate_token_scores(normalized.text, windows, logits, raw=False)
            yield Detection(text=row.text, words=normalized.map_words_to_original(words))


class TaggerRecipe(TokenLabelRecipe, FineTuningRecipe):
    """A transformer encoder with a token classification head."""

    HEAD = "ForTokenClassification"


def _label_token(offsets: range, gold: frozenset[int]) -> float:
    """Return 1 if any of the token's `offsets` is in `gold`, else 0. A special token gets NaN."""
    return float(not gold.isdisjoint(offsets)) if offsets else math.nan
