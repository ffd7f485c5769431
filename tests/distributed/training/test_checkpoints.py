"""Resuming training: damaged checkpoints, and workers that are slow to start."""

import os
from unittest import mock

import pytest
import torch
from ray.train.v2._internal import constants, exceptions
from ray.train.v2._internal.execution.checkpoint.checkpoint_manager import _CheckpointManagerState
from ray.train.v2.api.exceptions import ControllerError

from tests.support.mutations import mutate_bytes
from toxspans import ToxspansError
from toxspans.distributed.training import checkpoints, train
from toxspans.storage.location import Location
from toxspans.storage.resume import TRAINING_STATE_DIRECTORY
from toxspans.training.checkpointing import STATE_FILE

SNAPSHOT_FILE = f"checkpoints/{constants.CHECKPOINT_MANAGER_SNAPSHOT_FILENAME}"
STATE_FILES = (STATE_FILE, f"checkpoints/first/{STATE_FILE}")


def write_checkpoints(directory):
    (directory / "checkpoints" / "first").mkdir(parents=True, exist_ok=True)
    for name in STATE_FILES:
        torch.save({"weights": torch.ones(100_000)}, directory / name)
    result = {"checkpoint_dir_name": "first", "metrics": {}}
    required_keys = [
        key for key, field in _CheckpointManagerState.model_fields.items() if field.is_required()
    ]
    values = {key: [] for key in required_keys} | {
        "checkpoint_results": [result],
        "checkpoint_report_indices": [1],
        "latest_checkpoint_result": result,
        "current_report_index": 1,
    }
    (directory / SNAPSHOT_FILE).write_text(_CheckpointManagerState(**values).model_dump_json())


@pytest.mark.parametrize("name", [SNAPSHOT_FILE, *STATE_FILES])
def test_only_damaged_checkpoints_are_deleted(tmp_path, name, capsys):
    directory = tmp_path / TRAINING_STATE_DIRECTORY
    write_checkpoints(directory)
    checkpoints.delete_damaged_checkpoints(Location.parse(tmp_path))
    for variant in mutate_bytes((directory / name).read_bytes(), int(name != SNAPSHOT_FILE)):
        write_checkpoints(directory)
        (directory / name).write_bytes(variant)
        checkpoints.delete_damaged_checkpoints(Location.parse(tmp_path))
        assert list(directory.iterdir()) == []
        assert f"{name} is damaged" in capsys.readouterr().err


@mock.patch.dict(os.environ)
def test_training_waits_45_minutes_for_workers_and_restarts_after_a_failed_start():
    trainer = mock.Mock()
    trainer.fit.side_effect = [
        ControllerError(exceptions.WorkerGroupStartupFailedError("a node was terminated")),
        ControllerError(exceptions.WorkerGroupStartupTimeoutError(2)),
    ]
    with pytest.raises(ToxspansError, match="waited 2700 seconds for 2 training workers"):
        train._fit_with_restarts(trainer)
    propagated = constants.get_env_vars_to_propagate()
    assert propagated[constants.WORKER_GROUP_START_TIMEOUT_S_ENV_VAR] == "2700"
