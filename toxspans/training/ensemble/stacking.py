"""Trains the stack on the folds' probabilities, and evaluates it and its components."""

import json
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from toxspans.datasets.probabilities import FoldProbabilities
from toxspans.datasets.semeval import format_predictions
from toxspans.decoding.thresholds import Thresholds
from toxspans.evaluation.metrics import RELATIVE_THRESHOLDS, collect_offsets, tune_thresholds
from toxspans.spans import Detection
from toxspans.storage.location import Location
from toxspans.training.ensemble.folds import (
    FULL_DEV,
    Folds,
    Offsets,
    compute_mean_f1,
    select_components,
)
from toxspans.training.ensemble.settings import STACK, StackingSettings
from toxspans.training.ensemble.stack import StackRecipe, StackRow, make_detection
from toxspans.training.settings import TaskSettings
from toxspans.training.tasks import prepare_training, save_model, train_in_process

_F1_COLUMNS = {"train": "out-of-fold f1", "dev": "dev f1", "test": "test f1"}
_PREDICTION_DIRECTORIES = {FULL_DEV: "dev", "test": "test"}


class _Predictions(NamedTuple):
    thresholds: Thresholds
    offsets_by_split: dict[str, Offsets]


def _apply_thresholds(
    dev_metrics: Mapping[str, float], detections_by_split: Mapping[str, Iterable[Detection]]
) -> _Predictions:
    thresholds = Thresholds(0, dev_metrics["threshold"], dev_metrics["relative_threshold"])
    offsets_by_split: dict[str, Offsets] = {
        split: [
            collect_offsets(thresholds.apply(detection, raw=False).spans)
            for detection in detections
        ]
        for split, detections in detections_by_split.items()
    }
    return _Predictions(thresholds, offsets_by_split)


class Stacking:
    """Evaluates and selects the components, and trains the stack on those that are kept.

    Args:
        folds: The labelled rows and their folds.
        probabilities: Each component's probabilities, in fold order, by name.
        settings: Supplies `min_f1` and `max_agreement`.
        selected_texts: The only texts that the stack is trained and tuned on. None selects all.

    Attributes:
        train_rows: The stack's training rows.
        dev_rows: The rows that select its weights and thresholds.
        make_recipe: Creates its recipe.

    Raises:
        ToxspansError: No component reaches `min_f1`.
    """

    def __init__(
        self,
        folds: Folds,
        probabilities: Mapping[str, Sequence[FoldProbabilities]],
        settings: StackingSettings,
        selected_texts: Container[str] | None,
    ) -> None:
        self._splits = {split: rows for split, rows in folds.splits.items() if rows}
        scores = {
            name: folds.join_probabilities(by_fold) for name, by_fold in probabilities.items()
        }
        self._predictions = {name: self._predict_component(scores[name]) for name in scores}
        self._exclusions = select_components(
            {name: self._predictions[name].offsets_by_split["train"] for name in scores},
            self._get_gold("train"),
            settings.min_f1,
            settings.max_agreement,
        )
        names = [name for name in scores if not self._exclusions[name]]
        revisions = {
            name: [fold.model["revision"] for fold in probabilities[name]] for name in names
        }
        self.make_recipe = partial(StackRecipe, revisions=revisions)
        self._stack_rows = {
            split: [
                StackRow(*row, np.column_stack([scores[name][split][index] for name in names]))
                for index, row in enumerate(rows)
            ]
            for split, rows in self._splits.items()
        }
        self.train_rows, self.dev_rows = (
            [row for row in rows if selected_texts is None or row.text in selected_texts]
            for rows in (self._stack_rows["train"], self._stack_rows["dev"])
        )

    def _get_gold(self, split: str) -> Offsets:
        return [row.offsets for row in self._splits[split]]

    def _predict_component(self, scores: Mapping[str, Sequence[np.ndarray]]) -> _Predictions:
        detections = {
            split: list(map(make_detection, (row.text for row in rows), scores[split], strict=True))
            for split, rows in self._splits.items()
        }
        metrics = tune_thresholds(
            detections["dev"], self._get_gold("dev"), None, RELATIVE_THRESHOLDS
        )
        return _apply_thresholds(metrics, detections)

    def train_stack(self, settings: TaskSettings, directory: Location) -> None:
        """Train the stack, write it to `directory`, and add its predictions to the report."""
        plan, table = prepare_training(settings, self.train_rows, self.dev_rows, self.make_recipe)
        loop = train_in_process(plan, table)
        save_model(plan, loop, directory)
        assert isinstance(plan.recipe, StackRecipe)
        assert loop.best is not None
        detections = {
            split: plan.recipe.decode_outputs(rows, loop.predict(rows))
            for split, rows in self._stack_rows.items()
            if split != "train"
        }
        self._predictions[STACK] = _apply_thresholds(loop.best.metrics, detections)

    def write_report(self, directory: Location, file_name: str) -> None:
        """Write each model's metrics to `file_name`, and its predictions, under `directory`."""
        report = []
        for model, (thresholds, offsets_by_split) in self._predictions.items():
            row: dict[str, object] = {"model": model}
            for split, offsets in offsets_by_split.items():
                if column := _F1_COLUMNS.get(split):
                    row[column] = compute_mean_f1(offsets, self._get_gold(split))
                if subdirectory := _PREDICTION_DIRECTORIES.get(split):
                    file = directory / "predictions" / subdirectory / f"{model}.txt"
                    file.write(format_predictions(offsets))
            row["threshold"] = thresholds.threshold
            row["relative threshold"] = thresholds.relative_threshold
            row["left out"] = self._exclusions.get(model)
            report.append(row)
        (directory / file_name).write(json.dumps(report, indent=1).encode() + b"\n")
