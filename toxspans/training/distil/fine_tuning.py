"""The recipe that fine-tunes a joint model on corrections, and preserves its other behaviour."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from toxspans.decoding.thresholds import ThresholdSettings
from toxspans.detector import Detector, count_available_cpus
from toxspans.evaluation.metrics import evaluate_thresholds
from toxspans.methods.default_thresholds import resolve_thresholds
from toxspans.methods.model_lookup import EXPLAINERS
from toxspans.models.card import get_saved_thresholds, write_card
from toxspans.models.engines.torch_engine import load_pretrained_model
from toxspans.models.labels import Labels, sigmoid
from toxspans.models.scorer import Scorer
from toxspans.models.settings import ModelSettings
from toxspans.models.source import MIN_BEST_SCORE_KEY
from toxspans.progress import log_warning
from toxspans.severity import TOXIC_THRESHOLD
from toxspans.storage.location import Location
from toxspans.training.batches import Example
from toxspans.training.distil.comparison import measure_model
from toxspans.training.distil.dataset import MIN_DEV_ROWS, augment_examples
from toxspans.training.distil.joint import PRIOR_LOG_ODDS, JointRecipe
from toxspans.training.distil.replay import make_replay, repeat_corrections, sample_replay_texts
from toxspans.training.recipes.recipe import LABEL, TOKENIZER_BATCH_SIZE, Evaluation
from toxspans.training.settings import TaskSettings
from toxspans.training.splits import Rows, sample_rows

_MAX_NEGATIVE_TARGET = 0.05
_MIN_WORD_TARGET = 0.9
_MAX_MEASURED_CORRECTIONS = 1000


class ReplayRecipe(JointRecipe):
    """Trains a joint base model towards its own outputs, except where a correction disagrees.

    The new model has the base model's outputs, followed by any new types, and its thresholds.
    """

    def __init__(self, settings: TaskSettings, train: Rows) -> None:
        super().__init__(settings, train)
        base = self.find_base_model(weights=False)
        base_names = Labels.from_config(base.config, None, None).names
        self.types = base_names[1:] + [name for name in self.types if name not in base_names]
        self.labels = Labels([LABEL, *self.types], "sigmoid", 0)
        self.min_best_score = base.config.get(MIN_BEST_SCORE_KEY)
        self._base_output_count, self._base_card = len(base_names), base.card
        self._thresholds = resolve_thresholds("tagger", base, LABEL, ThresholdSettings(), ())
        self._measured_corrections = sample_rows(
            train, min(len(train), _MAX_MEASURED_CORRECTIONS), seed=0
        )

    def build_network(self) -> Any:
        network = super().build_network()
        if (count := self._base_output_count) < len(self.labels.names):
            # transformers initializes the whole head again when its shape changes.
            source = self.find_base_model(weights=True)
            base_head = load_pretrained_model(source, self.HEAD, dtype="float32")[0].classifier
            with torch.no_grad():
                network.classifier.bias.fill_(PRIOR_LOG_ODDS)
                network.classifier.bias[:count] = base_head.bias
                network.classifier.weight[:count] = base_head.weight
        # The targets are outputs without dropout, so with it replay would change the weights.
        for module in network.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0
        return network

    def encode_training_examples(self, rows: Rows) -> Iterator[Example]:
        training, thread_count = self.settings.training, count_available_cpus()
        rng = random.Random(training.seed)
        pool = sample_replay_texts(len(rows), rng)
        replay = make_replay(rows, pool, rng)
        sampling = ", sampled by --train-size," if training.train_size else ""
        log_warning(
            f"Fine-tuning on {len(rows):,} comments{sampling} and {len(replay):,} replayed texts"
        )
        corrections = repeat_corrections(rows, pool, self._load_base_detector(thread_count), rng)
        corrections += augment_examples(rows, self.settings.data, training.seed)
        base = self.find_base_model(weights=True)
        model = ModelSettings(model=base.name, revision=base.revision, device="cpu")
        scorer = Scorer(model, thread_count, base)
        examples = self.encode_examples(corrections + replay)
        for batch in itertools.batched(examples, TOKENIZER_BATCH_SIZE, strict=False):
            logits = scorer.score_texts([example.ids for example in batch])
            for example, base_logits in zip(batch, logits, strict=True):
                targets = self._compute_targets(np.asarray(example.targets), base_logits)
                yield example._replace(targets=targets.ravel())

    def _load_base_detector(self, thread_count: int) -> Detector:
        model = self.settings.training.base_model
        return Detector(
            model=model, revision=self.base_revision, threads=thread_count, device="cpu"
        )

    def _compute_targets(self, flat_labels: np.ndarray, base_logits: np.ndarray) -> np.ndarray:
        """Merge one window's labels, which are NaN where unknown, with the base model's outputs.

        A label of 0 or 1 changes an output only as far as needed to be clearly on the right side of
        the threshold. Otherwise, corrections that are all toxic would raise every comment's score.
        """
        output_count = len(self.labels.names)
        base = np.zeros((len(base_logits), output_count), np.float32)
        base[:, : self._base_output_count] = sigmoid(base_logits)
        labels = np.full_like(base, math.nan)
        labels.flat[: len(flat_labels)] = flat_labels
        if math.isnan(labels[0, 0]) and (labels[1:, 0] > 0.5).any():
            labels[0, 0] = 1  # This window of a long comment has a span.
        if labels[0, 0] >= TOXIC_THRESHOLD:
            # The user's data may lack a type, so its absence is not a label.
            labels[0, 1:][labels[0, 1:] == 0] = math.nan
            if not (labels[1:, 1:] > 0).any():
                labels[1:, 1:] = math.nan
        elif self.min_best_score is not None and base[0, 0] < _MAX_NEGATIVE_TARGET:
            labels[1:] = math.nan  # These word scores are conditional on the text being toxic.
        minimums = np.full_like(base, _MIN_WORD_TARGET)
        min_toxicity = max(self._thresholds.min_toxicity, TOXIC_THRESHOLD)
        minimums[0] = (1 + min_toxicity) / 2
        if base[0, 0] >= min_toxicity:
            minimums[0, 0] = 0  # The comment is already classified correctly.
        return np.select(
            [np.isnan(labels), labels == 1, labels == 0],
            [base, np.maximum(base, minimums), np.minimum(base, _MAX_NEGATIVE_TARGET)],
            labels,
        )

    def evaluate(
        self, rows: Rows, outputs: Sequence[np.ndarray], threshold: float | None
    ) -> Evaluation:
        """Score at the base model's thresholds. Enough clean `--dev-comments` tune one of them."""
        pairs = list(zip(rows, self.decode_outputs(rows, outputs), strict=True))
        clean_scores = [
            detection.toxicity or 0
            for example, detection in pairs
            if example.spans is None and example.toxicity == 0
        ]
        metrics, thresholds = {}, self._thresholds
        if len(clean_scores) >= MIN_DEV_ROWS:
            metrics["min_toxicity"] = self.compute_clean_threshold(clean_scores)
            thresholds = replace(thresholds, min_toxicity=metrics["min_toxicity"])
        metrics["comment_accuracy"] = fmean(
            thresholds.passes_min_toxicity(detection) == (example.toxicity >= TOXIC_THRESHOLD)
            for example, detection in pairs
        )
        tagged = [(example, item) for example, item in pairs if example.spans is not None]
        gold = [example.offsets for example, _ in tagged]
        if any(gold):
            metrics |= evaluate_thresholds(
                thresholds, [item for _, item in tagged], gold, raw=False
            )
        return Evaluation(metrics["comment_accuracy"] + metrics.get("f1", 0), metrics, [])

    def get_default_thresholds(self, dev: Evaluation | None) -> dict[str, dict[str, float]]:
        tuned = {}
        if dev and "min_toxicity" in dev.metrics:
            tuned["min_toxicity"] = dev.metrics["min_toxicity"]
        return {
            method: get_saved_thresholds(self._base_card, LABEL, method) | tuned
            for method in ("tagger", *EXPLAINERS)
        }

    def complete_card(self, content: dict[str, Any], directory: Path, dev: Rows) -> dict[str, Any]:
        languages = dict.fromkeys([*self._base_card.get("languages", ()), *content["languages"]])
        defaults = {
            "dev": {"comments": 0},
            "thresholds": {LABEL: self.get_default_thresholds(None)},
        }
        content = defaults | content | {"languages": list(languages)}
        write_card(Location.parse(directory), content)  # The new model's detector reads it.
        thread_count = torch.get_num_threads()
        new_detector = Detector(model=directory, threads=thread_count, device="cpu")
        before, after = (
            measure_model(detector, self._measured_corrections, dev)
            for detector in (self._load_base_detector(thread_count), new_detector)
        )
        rows = [{"metric": name, "before": before[name], "after": after[name]} for name in before]
        return content | {"comparison": rows}
