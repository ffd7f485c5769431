"""One trial of a sweep or search: a model that is trained in this process, scored and discarded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from toxspans.training.loop import TrainingContext
from toxspans.training.settings import TaskSettings
from toxspans.training.splits import Rows, sample_rows
from toxspans.training.tasks import RecipeFactory, prepare_training, train_in_process

_MAX_EVALUATED_TRAIN_ROWS = 500


@dataclass(kw_only=True)
class _ReportingContext(TrainingContext):
    report_metrics: Callable[[Mapping[str, float]], None]

    def log(self, step: int, steps: int, metrics: dict[str, float]) -> None:
        # Only steps with dev metrics are reported: every step would overload the sweep's driver.
        if len(metrics) > 1:
            self.report_metrics(metrics)


def train_and_score(
    settings: TaskSettings,
    splits: tuple[Rows, Rows, Rows],
    device: str,
    thread_count: int,
    report_metrics: Callable[[Mapping[str, float]], None],
    make_recipe: RecipeFactory | None = None,
) -> dict[str, Any]:
    """Train a model, and evaluate it on each split at the threshold that is best on dev.

    Args:
        settings: The task, its architecture and its hyperparameters.
        splits: The training, dev and test rows. The test rows may be empty.
        device: "cpu" or "cuda".
        thread_count: The number of PyTorch threads.
        report_metrics: Receives the metrics of each dev evaluation, and the final ones.
        make_recipe: As for `prepare_training`.

    Returns:
        The trial's stored record: metrics by "split/name" under "figures", each split's
        precision-recall curve under "curves", and the loop's statistics under "training".
    """
    torch.set_num_threads(thread_count)
    train, dev, test = splits
    plan, table = prepare_training(settings, train, dev, make_recipe)
    context = _ReportingContext(torch.device(device), report_metrics=report_metrics)
    loop = train_in_process(plan, table, context)
    assert loop.best is not None
    sample_size = min(plan.train_row_count, _MAX_EVALUATED_TRAIN_ROWS)
    train_sample = sample_rows(train, sample_size, settings.training.seed)
    threshold = loop.best.metrics["threshold"]
    evaluations = {"train": loop.evaluate(train_sample, threshold), "dev": loop.best}
    if test:
        evaluations["test"] = loop.evaluate(test, threshold)
    metrics = {
        f"{split}/{name}": value
        for split, evaluation in evaluations.items()
        for name, value in evaluation.metrics.items()
    }
    report_metrics(metrics)
    curves = {split: evaluation.precisions for split, evaluation in evaluations.items()}
    return {"figures": metrics, "curves": curves, "training": loop.record}
