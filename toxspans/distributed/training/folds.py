"""Trains the folds of components in parallel, as Ray tasks that resume from checkpoints."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import ray

from toxspans.datasets.probabilities import FoldProbabilities
from toxspans.distributed.cluster import WorkerGroup, unwrap_ray_errors
from toxspans.distributed.training.checkpoints import delete_damaged_checkpoints
from toxspans.distributed.training.model_directory import is_trained
from toxspans.errors import ToxspansError
from toxspans.methods.ensemble import compute_word_scores, get_fold_directory
from toxspans.models.scorer import Scorer
from toxspans.models.settings import ModelSettings
from toxspans.progress import create_progress_bar
from toxspans.storage.location import Location
from toxspans.storage.resume import TRAINING_STATE_DIRECTORY
from toxspans.text.normalization import NormalizedText
from toxspans.training.ensemble.folds import Folds, get_probabilities_file
from toxspans.training.settings import TaskSettings

_MAX_RETRIES = 10


class PendingFolds(NamedTuple):
    """The folds of one component that have no probabilities yet."""

    component_directory: Location
    settings: TaskSettings
    indices: Sequence[int]


def train_folds(
    components: Sequence[PendingFolds],
    folds: Folds,
    worker: WorkerGroup,
    max_concurrency: int | None,
) -> None:
    """Write a model, and then its probabilities, for each pending fold of `components`.

    Args:
        components: The folds to train.
        folds: The labelled rows and their folds.
        worker: The resources of each task.
        max_concurrency: The maximum number of running tasks, or None for as many as fit.

    Raises:
        ToxspansError: Training failed, or a task's worker crashed repeatedly.
    """
    queue = []
    for component in components:
        if component.settings.architecture == "bert-lstm":
            queue.append(component)  # One process computes the frozen features for all folds.
        else:
            queue += [component._replace(indices=[fold]) for fold in component.indices]
    # Tasks are popped from the end, so the longest start first.
    queue.sort(key=lambda task: (len(task.indices), task.settings.architecture != "siamese"))
    remote_function = ray.remote(
        num_cpus=worker.bundle.get("CPU", 0),
        num_gpus=worker.bundle.get("GPU", 0),
        max_calls=1,
        max_retries=_MAX_RETRIES,
    )(_train_pending_folds)
    folds_ref, running = ray.put(folds), list[Any]()
    fold_count = sum(len(task.indices) for task in queue)
    with unwrap_ray_errors(), create_progress_bar("folds", fold_count) as progress_bar:
        while queue or running:
            while queue and (max_concurrency is None or len(running) < max_concurrency):
                running.append(remote_function.remote(queue.pop(), folds_ref, worker))
            (finished,), running = ray.wait(running)
            try:
                progress_bar.update(ray.get(finished))
            except ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError:
                raise ToxspansError(
                    f"a fold's worker crashed after {_MAX_RETRIES} retries, possibly out of "
                    "memory: lower --workers (the same command resumes the job)"
                ) from None


def _train_pending_folds(pending: PendingFolds, folds: Folds, worker: WorkerGroup) -> int:
    import torch

    from toxspans.training.checkpointing import CheckpointingContext
    from toxspans.training.tasks import prepare_training

    torch.set_num_threads(worker.cpu_count)
    for fold in pending.indices:
        directory = get_fold_directory(pending.component_directory, fold)
        if not is_trained(directory):
            delete_damaged_checkpoints(directory)
            train = folds.get_train_rows(fold)
            plan, table = prepare_training(pending.settings, train, folds.splits["dev"])
            CheckpointingContext(torch.device(worker.device), output=directory).train(plan, table)
        (directory / TRAINING_STATE_DIRECTORY).delete()
        if not (file := get_probabilities_file(pending.component_directory, fold)).is_file():
            _score_fold(directory, folds, fold, worker).write(file)
    return len(pending.indices)


def _score_fold(
    directory: Location, folds: Folds, fold: int, worker: WorkerGroup
) -> FoldProbabilities:
    # The inference engine scores the texts, so the stack trains on the scores that it will get.
    scorer = Scorer(ModelSettings(model=str(directory), device=worker.device), worker.cpu_count)
    texts = folds.get_unseen_texts(fold)
    scores = compute_word_scores(scorer, [NormalizedText(text).text for text in texts])
    return FoldProbabilities.from_scores(
        dict(zip(texts, scores, strict=True)),
        folds.get_held_out_texts(fold),
        {"revision": scorer.source.revision, **scorer.source.card},
    )
