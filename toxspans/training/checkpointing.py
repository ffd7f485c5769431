"""A training context that stores logs and checkpoints in the model's directory."""

import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import torch
from tensorboardX import SummaryWriter
from torch import distributed

from toxspans.errors import ToxspansError
from toxspans.storage.location import Location
from toxspans.storage.resume import TRAINING_STATE_DIRECTORY
from toxspans.training.loop import TrainingContext, TrainingLoop
from toxspans.training.tasks import TrainingPlan, save_model

_CHECKPOINT_SECONDS = float(os.environ.get("TOXSPANS_CHECKPOINT_SECONDS", 45))
STATE_FILE = "state.pt"
_LOG_DIRECTORY = "tensorboard"
_EVENT_FILE_PREFIX = "events.out.tfevents."
"""The file's first step follows it."""


@dataclass(kw_only=True)
class CheckpointingContext(TrainingContext):
    """Trains into the model directory `output`, and resumes from a checkpoint there."""

    output: Location
    _pending_logs: list[tuple[int, float, dict[str, float]]] = field(default_factory=list)
    _deadline: float = field(default_factory=lambda: time.monotonic() + _CHECKPOINT_SECONDS)

    def train(self, plan: TrainingPlan, shard: pa.Table) -> None:
        """Run `plan` on this worker's `shard`, and write the model.

        Raises:
            ToxspansError: The GPU ran out of memory, or training diverged.
        """
        try:
            loop = TrainingLoop(plan.recipe, shard, plan.totals, self)
            self._restore(loop.read_state)
            if self.rank == 0:
                self._delete_logs_after(loop.step)
            loop.run(plan.dev)
        except torch.OutOfMemoryError:
            raise ToxspansError(
                "the GPU is out of memory: lower --batch-tokens, or raise --frozen-layers"
            ) from None
        if self.rank == 0:
            self._write_logs()
            save_model(plan, loop, self.output)

    def log(self, step: int, steps: int, metrics: dict[str, float]) -> None:
        if self.rank == 0:
            self._pending_logs.append((step, time.time(), metrics))

    def _delete_logs_after(self, step: int) -> None:
        """Those steps are about to be repeated."""
        directory = self.output / _LOG_DIRECTORY
        for name in directory.list_files():
            if name.startswith(_EVENT_FILE_PREFIX) and name > f"{_EVENT_FILE_PREFIX}{step:010}":
                (directory / name).delete()

    def _write_logs(self) -> None:
        if not self._pending_logs:
            return
        with tempfile.TemporaryDirectory() as scratch:
            with SummaryWriter(scratch) as writer:
                for step, timestamp, metrics in self._pending_logs:
                    for name, value in metrics.items():
                        writer.add_scalar(name, value, step, timestamp)
            first_step = self._pending_logs[0][0]
            file = self.output / _LOG_DIRECTORY / f"{_EVENT_FILE_PREFIX}{first_step:010}"
            file.write(next(Path(scratch).iterdir()).read_bytes())
        self._pending_logs.clear()

    def is_checkpoint_due(self) -> bool:
        is_due = torch.tensor(int(time.monotonic() >= self._deadline))
        if self.workers > 1:
            distributed.broadcast(is_due := is_due.to(self.device), 0)
        return bool(is_due)

    def checkpoint(self, write: Callable[[Path], None]) -> None:
        start_time = time.monotonic()
        with tempfile.TemporaryDirectory() as scratch:
            if self.rank == 0:
                self._write_logs()
                write(Path(scratch) / STATE_FILE)
            self._store(Path(scratch))
        # On slow storage, checkpoints are less frequent, so they take a tenth of the time at most.
        interval = min(10 * (time.monotonic() - start_time), 10 * _CHECKPOINT_SECONDS)
        self._deadline = time.monotonic() + max(_CHECKPOINT_SECONDS, interval)

    def _store(self, directory: Path) -> None:
        content = pa.memory_map(str(directory / STATE_FILE)).read_buffer()
        (self.output / TRAINING_STATE_DIRECTORY / STATE_FILE).write(content)

    def _restore(self, read: Callable[[Path], None]) -> None:
        if (stored := self.output / TRAINING_STATE_DIRECTORY / STATE_FILE).is_file():
            with tempfile.TemporaryDirectory() as scratch:
                stored.copy_to(file := Path(scratch) / STATE_FILE)
                read(file)
