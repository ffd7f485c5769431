"""The Ray Train worker: runs the training loop with Ray's dataset shards and checkpoints."""

import ipaddress
import json
import os
import socket
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray.train
import ray.train.torch
import torch
from ray.train.collective import broadcast_from_rank_zero
from torch import distributed

from toxspans.storage.location import Location
from toxspans.storage.resume import TRAINING_STATE_DIRECTORY
from toxspans.training.checkpointing import STATE_FILE, CheckpointingContext
from toxspans.training.tasks import TrainingPlan

_PROGRESS_INTERVAL_SECONDS = 2.0


def get_progress_file(directory: Location) -> Location:
    """Return the file in the model `directory` where rank 0 writes its step and the step count."""
    return directory / TRAINING_STATE_DIRECTORY / "progress.json"


def run_worker(config: dict[str, Any]) -> None:
    """Train on this rank's shard. `config` is the trainer's `train_loop_config`."""
    plan: TrainingPlan = ray.get(config["plan"])
    context = ray.train.get_context()
    rank, world_size = context.get_world_rank(), context.get_world_size()
    torch.set_num_threads(config["thread_count"])
    device = ray.train.torch.get_device() if config["use_gpu"] else torch.device("cpu")
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if world_size > 1:
        _join_process_group(rank, world_size, device)
    shard = ray.train.get_dataset_shard(str(rank))
    table = pa.concat_tables(shard.iter_batches(batch_size=None, batch_format="pyarrow"))
    _RayTrainContext(device, rank, world_size, output=config["output"]).train(plan, table)


def _join_process_group(rank: int, world_size: int, device: torch.device) -> None:
    """On one machine, rendezvous through a file: PyTorch's TCP store is open to the network."""
    address = ray.util.get_node_ip_address()
    is_single_node = ray.train.get_context().get_local_world_size() == world_size
    if is_single_node or ipaddress.ip_address(address).is_loopback:
        interface = "lo" if Path("/sys/class/net").exists() else "lo0"
        os.environ.update(GLOO_SOCKET_IFNAME=interface, NCCL_SOCKET_IFNAME=interface)
        init_method = (Path(tempfile.gettempdir()) / f"toxspans-{uuid.uuid4().hex}").as_uri()
    else:
        init_method = _make_tcp_url(address)
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        broadcast_from_rank_zero(init_method),
        rank=rank,
        world_size=world_size,
    )


def _make_tcp_url(address: str) -> str:
    """Return a URL with a free port on this node's IP `address`."""
    is_ipv6 = ipaddress.ip_address(address).version == 6
    with socket.socket(socket.AF_INET6 if is_ipv6 else socket.AF_INET) as probe:
        probe.bind((address, 0))
        host = f"[{address}]" if is_ipv6 else address
        return f"tcp://{host}:{probe.getsockname()[1]}"


@dataclass
class _RayTrainContext(CheckpointingContext):
    _next_progress_time: float = 0.0

    def log(self, step: int, steps: int, metrics: dict[str, float]) -> None:
        super().log(step, steps, metrics)
        if self.rank == 0 and (time.monotonic() >= self._next_progress_time or step == steps):
            get_progress_file(self.output).write(json.dumps([step, steps]).encode())
            self._next_progress_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS

    def _store(self, directory: Path) -> None:
        checkpoint = ray.train.Checkpoint.from_directory(directory) if self.rank == 0 else None
        ray.train.report({}, checkpoint)

    def _restore(self, read: Callable[[Path], None]) -> None:
        if checkpoint := ray.train.get_checkpoint():
            with checkpoint.as_directory() as directory:
                read(Path(directory) / STATE_FILE)
