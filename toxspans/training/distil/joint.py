"""The recipe of a joint model: a tagger that also scores the whole comment, at its first token.

Its outputs are `toxic` and then the types. On a token, each is the probability that a rater marks
the token so. On the first token, they are the comment's scores.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from toxspans.decoding.thresholds import Thresholds, ThresholdSettings
from toxspans.errors import ToxspansError
from toxspans.evaluation.metrics import RELATIVE_THRESHOLDS, evaluate_thresholds, tune_thresholds
from toxspans.evaluation.ranking import compute_ranking_metrics
from toxspans.methods.joint_decoding import decode_joint_logits
from toxspans.methods.model_lookup import EXPLAINERS
from toxspans.models.labels import Labels
from toxspans.models.source import JOINT_KEY
from toxspans.models.tokenizer import TokenizedText
from toxspans.settings import list_options
from toxspans.severity import TOXIC_THRESHOLD
from toxspans.spans import Detection
from toxspans.text.normalization import NormalizedText
from toxspans.training.batches import Batch, Example
from toxspans.training.distil.example import (
    MAX_HARMLESS_TOXICITY,
    DistillationExample,
    collect_types,
)
from toxspans.training.recipes.recipe import LABEL, Evaluation
from toxspans.training.recipes.tagger import TaggerRecipe
from toxspans.training.settings import JointSettings, TaskSettings
from toxspans.training.splits import Rows

_COMMENT_WEIGHT = 8.0
"""The loss weight of the comment's toxicity, against a token's 1."""
_TYPE_WEIGHT = 0.2
"""The loss weight of a type on an unmarked token. On a marked token it is higher by 1."""
PRIOR_LOG_ODDS = -3.0
_THRESHOLD_GRID = [step / 20 for step in range(20)]


class JointRecipe(TaggerRecipe):
    """Trains on `DistillationExample` rows. Their types and scores determine the outputs."""

    settings: JointSettings
    min_best_score: float | None = None
    """As for `decode_joint_logits`."""

    def __init__(self, settings: TaskSettings, train: Rows) -> None:
        super().__init__(settings, train)
        score_names = {name for example in train for name in example.scores}
        self.types = sorted((collect_types(train) | score_names) - {LABEL})
        self.labels = Labels([LABEL, *self.types], "sigmoid", 0)
        if self.tokenizer.tokenize(["a"])[0].ranges[0] != (0, 0):
            raise ToxspansError(f"{settings.training.base_model} has no first token such as [CLS]")

    def get_config_overrides(self) -> Mapping[str, Any]:
        names = dict(enumerate(self.labels.names))
        labels = {"id2label": names, "label2id": {name: index for index, name in names.items()}}
        return labels | {"problem_type": "multi_label_classification"}

    def build_network(self) -> Any:
        network = super().build_network()
        setattr(network.config, JOINT_KEY, True)
        if not self.find_base_model(weights=False).is_joint:
            torch.nn.init.constant_(network.classifier.bias, PRIOR_LOG_ODDS)
        return network

    def encode_examples(self, rows: Rows) -> Iterator[Example]:
        for example, text, windows in self.split_windows(rows):
            scores = [
                example.toxicity,
                *(example.scores.get(name, math.nan) for name in self.types),
            ]
            is_harmless = example.spans == () or np.fmax.reduce(scores) < MAX_HARMLESS_TOXICITY
            # The scores of a toxic comment do not hold for each of its windows.
            if len(windows) > 1 and not is_harmless:
                scores = [math.nan] * len(scores)
            for window in windows:
                targets = self._encode_spans(example, text, window)
                targets[0, 0] = scores[0]
                if example.scores:
                    targets[0] = scores
                yield Example(window.ids, targets.ravel(), example.weight)

    def _encode_spans(
        self, example: DistillationExample, text: NormalizedText, window: TokenizedText
    ) -> np.ndarray:
        """Return a row of targets per token, or only the first token's if spans are unknown."""
        row_count = 1 if example.spans is None else len(window.ids)
        targets = np.full((row_count, len(self.labels.names)), math.nan, np.float32)
        if example.spans is None:
            return targets
        table = example.compute_character_labels(self.types)
        for target, (start, end) in zip(targets, window.ranges, strict=True):
            if characters := text.get_original_range(start, end):
                target[:] = table[characters.start : characters.stop].max(axis=0)
        # An unknown token is usually an emoji, which would be marked for being next to an insult.
        targets[np.equal(window.ids, self.tokenizer.unknown_id or -1)] = 0
        targets[0, 1:] = np.nan_to_num(targets[:, 1:]).max(axis=0)
        if example.spans and not any(span.type for span in example.spans):
            targets[:, 1:] = math.nan
        return targets

    def compute_outputs(self, network: Any, batch: Batch) -> torch.Tensor:
        logits: torch.Tensor = network(input_ids=batch.ids, attention_mask=batch.mask).logits
        return logits.float().flatten(1)[:, : batch.targets.shape[1]]

    def compute_loss_weights(self, targets: torch.Tensor) -> torch.Tensor:
        """Return the weight of each of `targets`, whose shape is (examples, tokens, outputs)."""
        weights = (_TYPE_WEIGHT + targets[..., :1]).expand_as(targets).clone()
        weights[..., 0] = 1
        weights[:, 0, 0] = _COMMENT_WEIGHT
        return weights

    def compute_losses(self, outputs: torch.Tensor, batch: Batch) -> torch.Tensor:
        targets = batch.targets.view(len(batch.ids), -1, len(self.labels.names))
        return super().compute_losses(outputs, batch) * self.compute_loss_weights(targets).flatten(
            1
        )

    def decode_outputs(self, rows: Rows, outputs: Sequence[np.ndarray]) -> Iterator[Detection]:
        remaining = iter(outputs)
        for example, text, windows in self.split_windows(rows):
            logits = [next(remaining).reshape(-1, len(self.labels.names)) for _ in windows]
            min_toxicity = math.inf if example.spans is None else 0
            detection = decode_joint_logits(
                text.text,
                windows,
                logits,
                self.labels,
                min_toxicity,
                raw=False,
                min_best_score=self.min_best_score,
            )
            words = text.map_words_to_original(detection.words or ())
            yield replace(detection, text=example.text, words=words)

    def evaluate(
        self, rows: Rows, outputs: Sequence[np.ndarray], threshold: float | None
    ) -> Evaluation:
        detections, gold, targets, scores = [], [], [], []
        for example, detection in zip(rows, self.decode_outputs(rows, outputs), strict=True):
            if example.spans is None:
                targets.append(example.toxicity)
                scores.append(detection.toxicity or 0)
            else:
                detections.append(detection)
                gold.append(example.offsets)
        clean_scores = np.array(scores)[np.equal(targets, 0)].tolist()
        clean_threshold = self.compute_clean_threshold(clean_scores) if clean_scores else 0.0
        metrics = _tune_thresholds(detections, gold, clean_threshold)
        metrics["clean_threshold"] = clean_threshold
        if (is_toxic := np.greater_equal(targets, TOXIC_THRESHOLD)).any():
            metrics["comment_pr_auc"] = compute_ranking_metrics(np.array(scores), is_toxic).pr_auc
        return Evaluation(metrics["f1"] + metrics.get("comment_pr_auc", 0), metrics, [])

    def compute_clean_threshold(self, clean_scores: Sequence[float]) -> float:
        """Return the toxicity that `--clean-share` of `clean_scores` exceed."""
        quantile = float(np.quantile(clean_scores, 1 - self.settings.data.clean_share))
        return math.ceil(1000 * quantile) / 1000

    def get_default_thresholds(self, dev: Evaluation) -> dict[str, dict[str, float]]:
        thresholds = {name: dev.metrics[name] for name in list_options(ThresholdSettings)}
        # An explainer marks some word of any text, so it always needs a min_toxicity.
        min_toxicity = (
            thresholds["min_toxicity"] if dev.metrics["clean_threshold"] else TOXIC_THRESHOLD
        )
        return {"tagger": thresholds} | {
            name: {"min_toxicity": min_toxicity} for name in EXPLAINERS
        }


def _tune_thresholds(
    detections: Sequence[Detection], gold: Sequence[frozenset[int]], clean_threshold: float
) -> dict[str, float]:
    """Tune the word thresholds, and then a `min_toxicity` of at least `clean_threshold`."""
    passes = Thresholds(clean_threshold, 0, 0).passes_min_toxicity
    filtered = [item if passes(item) else replace(item, words=None) for item in detections]
    best = tune_thresholds(filtered, gold, _THRESHOLD_GRID[2:16], RELATIVE_THRESHOLDS)
    higher = (value for value in _THRESHOLD_GRID if clean_threshold < value <= TOXIC_THRESHOLD)
    candidates = (
        Thresholds(min_toxicity, best["threshold"], best["relative_threshold"])
        for min_toxicity in (clean_threshold, *higher)
    )
    return max(
        (
            evaluate_thresholds(thresholds, detections, gold, raw=False) | asdict(thresholds)
            for thresholds in candidates
        ),
        key=lambda metrics: metrics["f1"],
    )
