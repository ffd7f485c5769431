"""Trains a baseline in one process. That takes minutes at most, so there are no checkpoints."""

from functools import partial
from typing import Any

from toxspans.distributed.output import OutputSettings, lock_output
from toxspans.distributed.runtime import connect_ray, is_on_cluster
from toxspans.distributed.training.model_directory import (
    MODEL_FILES,
    capture_files,
    describe_request,
    is_trained,
    write_model,
)
from toxspans.models import card
from toxspans.settings import flatten_settings
from toxspans.storage.resume import RunState
from toxspans.training.baselines import train_baseline
from toxspans.training.settings import BaselineSettings
from toxspans.training.splits import read_splits


def run_baseline_training(settings: BaselineSettings, output: OutputSettings) -> dict[str, Any]:
    """Train a baseline into the `output` directory, unless it is there, and return its card.

    Raises:
        ToxspansError: The data is invalid, or the directory holds other results.
    """
    request = describe_request("baseline", flatten_settings(settings))
    with lock_output(output) as (directory, check_lock):
        run_state = RunState(directory, request, MODEL_FILES, output.overwrite)
        if not (run_state.is_resumed and is_trained(directory)):
            save = partial(train_baseline, settings, *read_splits(settings.data))
            if is_on_cluster():  # The head node runs no model.
                with connect_ray(None):
                    from toxspans.distributed.cluster import run_on_worker

                    files = run_on_worker("cpu", lambda: capture_files(save))
            else:
                files = capture_files(save)
            check_lock()
            run_state.begin_run()
            write_model(directory, files)
        return card.read_card(directory)
