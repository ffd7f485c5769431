"""The comment classifiers of Katsiolis (2020), sections 2.1.3 and 2.1.4."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from toxspans.evaluation.ranking import compute_binary_metrics, compute_ranking_metrics
from toxspans.models.labels import sigmoid
from toxspans.models.networks.word_networks import BiLstm
from toxspans.text.normalization import NormalizedText
from toxspans.training.batches import Example
from toxspans.training.recipes.recipe import (
    TOKENIZER_BATCH_SIZE,
    Evaluation,
    FineTuningRecipe,
    Recipe,
)
from toxspans.training.recipes.words import WordVectorRecipe
from toxspans.training.splits import Rows


class _ClassifierRecipe(Recipe):
    tokenizer: Any
    max_tokens: int

    def encode_examples(self, rows: Rows) -> Iterator[Example]:
        for batch in itertools.batched(rows, TOKENIZER_BATCH_SIZE, strict=False):
            encoded = self.tokenizer.encode([NormalizedText(row.text).text for row in batch])
            for row, ids in zip(batch, encoded, strict=True):
                # The label applies to no single window of a long comment, so remove its middle.
                if (excess := len(ids) - self.max_tokens) > 0:
                    del ids[self.max_tokens // 2 : self.max_tokens // 2 + excess]
                yield Example(ids or [0], [row.target], row.weight)

    def evaluate(
        self, rows: Rows, outputs: Sequence[np.ndarray], threshold: float | None
    ) -> Evaluation:
        scores = sigmoid(np.concatenate(outputs, dtype=float))
        labels = np.array([row.target >= 0.5 for row in rows])
        ranking = compute_ranking_metrics(scores, labels)
        if threshold is None:
            threshold = ranking.best_threshold
        metrics = {"pr_auc": ranking.pr_auc, **compute_binary_metrics(scores, labels, threshold)}
        return Evaluation(ranking.pr_auc, metrics | {"threshold": threshold}, ranking.precisions)

    def get_default_thresholds(self, dev: Evaluation) -> dict[str, dict[str, float]]:
        # If the classes are well separated, the best threshold is just below the lowest toxic dev
        # score, which generalizes badly. So it is capped at 0.5.
        thresholds = {"min_toxicity": round(min(dev.metrics["threshold"], 0.5), 3)}
        return {"lime": thresholds, "erasure": thresholds}


class BertClassifierRecipe(_ClassifierRecipe, FineTuningRecipe):
    """A transformer encoder with a sequence classification head."""

    HEAD = "ForSequenceClassification"

    def get_config_overrides(self) -> Mapping[str, Any]:
        return {**super().get_config_overrides(), "problem_type": "multi_label_classification"}

    def build_network(self) -> Any:
        network = super().build_network()
        if network.config.model_type in ("bert", "roberta", "xlm-roberta", "camembert"):
            # After the last attention, only the first token affects the output: skip the others.
            network.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(
                lambda _, inputs: tuple(states[:, :1] for states in inputs)
            )
        return network


class BiLstmClassifierRecipe(_ClassifierRecipe, WordVectorRecipe):
    """A Bi-LSTM over pretrained word vectors."""

    NETWORK = BiLstm
