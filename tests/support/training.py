"""Trains tiny models in the test process, and reads the output of sweeps."""

import json

import torch

from toxspans.storage.location import Location
from toxspans.training.loop import TrainingContext, TrainingLoop
from toxspans.training.settings import TASKS, parse_task_settings
from toxspans.training.splits import read_splits
from toxspans.training.tasks import prepare_training, save_model, train_in_process

QUICK_OPTIONS = {"learning_rate": 2e-3, "batch_tokens": 256, "min_steps": 60}
QUICK_FLAGS = ["--learning-rate=2e-3", "--batch-tokens=256", "--cores-per-worker=1"]
CPU = torch.device("cpu")


def plan_training(task, **options):
    """Return the plan and the example table for `task`, with `options` over `QUICK_OPTIONS`."""
    settings = parse_task_settings(TASKS[task], QUICK_OPTIONS | options)
    return prepare_training(settings, *read_splits(settings.data))


def create_loop(plan, table):
    """Return a single-worker loop that has taken no step."""
    return TrainingLoop(plan.recipe, table, plan.totals, TrainingContext(CPU))


def train_model(task, directory, **options):
    """Train a model for `task`, write it to `directory`, and return `directory`."""
    plan, table = plan_training(task, **options)
    save_model(plan, train_in_process(plan, table), Location.parse(directory))
    return directory


def read_sweep_table(directory):
    """Check that the sweep in `directory` has its plot and logs, and return its table."""
    assert (directory / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert list(directory.glob("tensorboard/*/events.out.tfevents.*"))
    return json.loads((directory / "table.json").read_text())
