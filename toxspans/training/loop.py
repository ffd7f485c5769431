"""The training loop, as one worker of one or many runs it."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import distributed

from toxspans.errors import ToxspansError
from toxspans.models.engines.torch_engine import has_bfloat16
from toxspans.training.batches import (
    Batch,
    DatasetTotals,
    Shard,
    assign_batches,
    build_example_table,
    shard_table,
)
from toxspans.training.cpu_optimizations import optimize_for_cpu
from toxspans.training.frozen_outputs import FrozenOutputCache
from toxspans.training.recipes.recipe import Evaluation, Recipe
from toxspans.training.splits import Rows

_WARMUP_FRACTION = 0.06
_WEIGHT_DECAY = 0.01
_MAX_GRADIENT_NORM = 1.0


@dataclass
class TrainingContext:
    """The loop's device and rank, and its hooks. This base class stores no log or checkpoint."""

    device: torch.device
    rank: int = 0
    workers: int = 1

    def log(self, step: int, steps: int, metrics: dict[str, float]) -> None:
        """Record the `metrics` of `step`, of `steps` in all."""

    def is_checkpoint_due(self) -> bool:
        """Return whether to save a checkpoint now. All workers must get the same answer."""
        return False

    def checkpoint(self, write: Callable[[Path], None]) -> None:
        """Save a checkpoint. `write` writes the loop's state to the file that it is given."""


def choose_mixed_dtype(device: torch.device) -> torch.dtype | None:
    """Return the half precision that `device` computes in natively, if any."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if is_native else torch.float16
    return torch.bfloat16 if has_bfloat16() else None


class TrainingLoop:
    """Trains the network of `recipe` on this worker's `shard` of a data set with these `totals`.

    Attributes:
        network: The network, with the best weights once `run` has returned.
        step: The number of steps taken, of `steps`.
        best: The best evaluation on dev so far.
    """

    def __init__(
        self, recipe: Recipe, shard: pa.Table, totals: DatasetTotals, context: TrainingContext
    ) -> None:
        self.recipe, self._totals, self._context = recipe, totals, context
        self._settings = settings = recipe.settings.training
        device = context.device
        torch.manual_seed(settings.seed)
        self.network = recipe.build_network().to(device)
        if device.type == "cpu":
            optimize_for_cpu(self.network)
        else:
            # cuDNN's attention builds a plan for each new shape, and batches have hundreds.
            torch.backends.cuda.enable_cudnn_sdp(False)
        self._frozen_modules = recipe.get_frozen_modules(self.network)
        for module in self._frozen_modules:
            module.requires_grad_(False)
        self._weights = {k: v for k, v in self.network.named_parameters() if v.requires_grad}
        self._shard = Shard(shard, self.network.config.pad_token_id, device)
        self._optimizer = torch.optim.AdamW(
            self._weights.values(), weight_decay=_WEIGHT_DECAY, fused=True
        )
        # cuDNN may run an LSTM in float16 when asked for bfloat16, and then no loss is scaled.
        use_float32 = settings.full_precision or (recipe.HAS_LSTM and device.type == "cuda")
        self._dtype = None if use_float32 else choose_mixed_dtype(device)
        self._scaler = torch.amp.GradScaler(device.type, enabled=self._dtype == torch.float16)
        self._parallel_network = self.network
        if context.workers > 1:
            self._parallel_network = torch.nn.parallel.DistributedDataParallel(
                self.network, find_unused_parameters=True, broadcast_buffers=False
            )
        self.steps = max(settings.epochs * totals.batches, settings.min_steps)
        # GPU memory is too scarce to cache the outputs of frozen layers.
        use_cache = self.steps > totals.batches and device.type == "cpu"
        self._frozen_outputs = FrozenOutputCache(
            recipe.get_frozen_layers(self.network) if use_cache else []
        )
        self.step, self._step_seconds = 0, 0.0
        self.best: Evaluation | None = None
        self._best_weights: dict[str, torch.Tensor] = {}

    def run(self, dev: Rows) -> None:
        """Take the remaining steps, and keep the weights that score best on `dev`, or the last.

        Raises:
            ToxspansError: Training diverged.
        """
        epochs = self._settings.epochs
        evaluation_steps = {self.steps * (i + 1) // epochs for i in range(epochs)} if dev else set()
        while self.step < self.steps:
            start_time = time.perf_counter()
            metrics = {"train/loss": self._take_step()}
            self._step_seconds += time.perf_counter() - start_time
            self.step += 1
            if self.step in evaluation_steps:
                evaluation = self.evaluate(dev)
                metrics |= {f"dev/{name}": value for name, value in evaluation.metrics.items()}
                if self.best is None or evaluation.score > self.best.score:
                    self.best = evaluation
                    self._best_weights = {
                        k: v.detach().to("cpu", copy=True) for k, v in self._weights.items()
                    }
            self._context.log(self.step, self.steps, metrics)
            if self._context.is_checkpoint_due():
                self._context.checkpoint(self._write_state)
        self.network.load_state_dict(self._best_weights, strict=False)

    def _take_step(self) -> float:
        # All randomness derives from the step number, so a resumed run equals an uninterrupted one.
        seed, batch_count = self._settings.seed, self._totals.batches
        epoch, index = divmod(self.step, batch_count)
        batch_number = int(np.random.default_rng([seed, epoch]).permutation(batch_count)[index])
        rng = np.random.default_rng([seed, self.step, self._context.rank])
        torch.manual_seed(rng.integers(2**63))
        warmup = (self.step + 1) / (_WARMUP_FRACTION * self.steps)
        decay = (self.steps - self.step) / ((1 - _WARMUP_FRACTION) * self.steps)
        self._optimizer.param_groups[0]["lr"] = self._settings.learning_rate * min(warmup, decay, 1)

        self.network.train()
        for module in self._frozen_modules:
            module.eval()  # Dropout there would cost time and regularize nothing.
        batch, self._frozen_outputs.batch_number = self._shard[batch_number], batch_number
        losses = self.recipe.compute_losses(self._forward(self._parallel_network, batch), batch)
        self._frozen_outputs.batch_number = None
        # Dividing by a constant gives an example the same weight in a small or a large batch.
        # Gradients are averaged over workers, each of which holds a part of the sum.
        scale = self._context.workers * batch_count / self._totals.weight
        loss = (losses * batch.weights).sum() * scale
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self._weights.values(), _MAX_GRADIENT_NORM)
        if not (self._scaler.is_enabled() or norm.isfinite()):
            raise ToxspansError("training diverged: lower --learning-rate")
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()
        return loss.item()

    def _forward(self, network: Any, batch: Batch) -> torch.Tensor:
        device_type = self._context.device.type
        with torch.autocast(device_type, self._dtype, enabled=self._dtype is not None):
            return self.recipe.compute_outputs(network, batch)

    def evaluate(self, rows: Rows, threshold: float | None = None) -> Evaluation:
        """Score the network on `rows`, at `threshold` or else at the best one."""
        return self.recipe.evaluate(rows, self.predict(rows), threshold)

    def predict(self, rows: Rows) -> list[np.ndarray]:
        """Return the outputs for each example of `rows`. Every worker must call it."""
        context = self._context
        examples = build_example_table(self.recipe.encode_examples(rows))
        table, _ = assign_batches(examples, self._settings.batch_tokens, seed=0)
        shard = shard_table(table, context.rank, context.workers)
        outputs = {}
        self.network.eval()
        for batch_rows, batch in Shard(shard, self.network.config.pad_token_id, context.device):
            with torch.no_grad():
                padded = self._forward(self.network, batch).cpu().numpy()
            for example, row in zip(batch_rows.to_pylist(), padded, strict=True):
                outputs[example["index"]] = row[: len(example["targets"])]
        if context.workers > 1:
            parts: list[Any] = [None] * context.workers
            distributed.all_gather_object(parts, outputs)
            outputs = {index: row for part in parts for index, row in part.items()}
        return [outputs[index] for index in range(len(table))]

    @property
    def record(self) -> dict[str, Any]:
        """The run's size, time and hardware, for the model card."""
        return {
            "steps": self.steps,
            "tokens": self._totals.tokens * self.steps // self._totals.batches,
            "seconds_in_steps": round(self._step_seconds, 1),
            "workers": self._context.workers,
            "device": self._context.device.type,
            "precision": str(self._dtype or torch.float32).removeprefix("torch."),
        }

    def _write_state(self, file: Path) -> None:
        state = {
            "progress": (self.step, self._step_seconds),
            "weights": self._weights,
            "optimizer": self._optimizer.state_dict(),
            "scaler": self._scaler.state_dict(),
            "best": (self.best and asdict(self.best), self._best_weights),
        }
        torch.save(state, file)

    def read_state(self, file: Path) -> None:
        """Continue from the checkpoint in `file`."""
        state = torch.load(file, "cpu", weights_only=True)
        self.step, self._step_seconds = state["progress"]
        self.network.load_state_dict(state["weights"], strict=False)
        self._optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:  # It is empty if the previous hardware needed no loss scaling.
            self._scaler.load_state_dict(state["scaler"])
        best, self._best_weights = state["best"]
        self.best = best and Evaluation(*best.values())
