"""Real servers on loopback, for benchmarks and tests: an S3 server, and a cluster's nodes."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self
from unittest import mock

import boto3
import psutil
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from cluster import local

WEED = shutil.which("weed") or shutil.which(local.CHECKOUT / ".venv" / "seaweedfs" / "bin" / "weed")


def find_free_ports(count: int) -> list[int]:
    """Return `count` distinct loopback ports that are not in use."""
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def wait_until(condition: Callable[[], object], timeout_seconds: float = 120) -> None:
    """Poll until `condition` returns a true value. Raises TimeoutError after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition is false after {timeout_seconds} seconds")
        time.sleep(0.1)


class S3Server:
    """SeaweedFS, with one bucket. Its gateway is a separate process, to simulate outages."""

    BUCKET = "comments"

    def __init__(self, directory: Path) -> None:
        self._directory, self._ports = directory, find_free_ports(8)
        key, secret = secrets.token_hex(8), secrets.token_hex(16)
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._ports[6]}",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        user = {"name": "user", "credentials": [{"accessKey": key, "secretKey": secret}]}
        directory.mkdir(exist_ok=True)
        (directory / "s3.json").write_text(
            json.dumps({"identities": [user | {"actions": ["Admin"]}]})
        )
        self.client: Any = boto3.client(
            "s3",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            aws_access_key_id=key,
            aws_secret_access_key=secret,
            region_name="us-east-1",
            config=Config(retries={"total_max_attempts": 1}),
        )

    def _start_weed(self, command: str) -> subprocess.Popen[bytes]:
        with (self._directory / "log").open("a") as log:
            return subprocess.Popen(
                [str(WEED), *command.split()], cwd=self._directory, stdout=log, stderr=log
            )

    def __enter__(self) -> Self:
        ports = "".join(
            f" -{role}.port={self._ports[2 * i]} -{role}.port.grpc={self._ports[2 * i + 1]}"
            for i, role in enumerate(("master", "volume", "filer"))
        )
        self._store = self._start_weed(
            "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -filer "
            f"-filer.localSocket=filer.sock -master.volumeSizeLimitMB=256 -volume.max=30{ports}"
        )
        try:
            wait_until(lambda: local.is_listening(self._ports[5]))
            self.start_gateway()
            self.client.create_bucket(Bucket=self.BUCKET)
        except BaseException:
            self.__exit__()
            raise
        return self

    def start_gateway(self) -> None:
        """Start the S3 endpoint, and wait until it responds."""
        self._gateway = self._start_weed(
            f"s3 -filer=127.0.0.1:{self._ports[4]}.{self._ports[5]} -ip.bind=127.0.0.1 "
            f"-port={self._ports[6]} -port.grpc={self._ports[7]} -port.iceberg=0 "
            "-localSocket=s3.sock -config=s3.json"
        )
        wait_until(self._is_responding)

    def _is_responding(self) -> bool:
        try:
            self.client.list_buckets()
        except BotoCoreError, ClientError:
            return False
        return True

    def stop_gateway(self) -> None:
        """Kill the S3 endpoint. The stored objects remain."""
        self._gateway.kill()
        self._gateway.wait()

    def __exit__(self, *_: object) -> None:
        if hasattr(self, "_gateway"):
            self.stop_gateway()
        self._store.kill()
        self._store.wait()


class LocalCluster:
    """cluster/local.py on free ports, with `node_range` as its minimum and maximum CPU nodes."""

    def __init__(self, directory: Path, node_range: tuple[int, int], gpu_nodes: int = 0) -> None:
        self._directory, self._node_range, self._gpu_nodes = directory, node_range, gpu_nodes
        self._port, self._dashboard_port = find_free_ports(2)
        self.dashboard = f"http://127.0.0.1:{self._dashboard_port}"

    def __enter__(self) -> Self:
        # A submitted job joins the newest cluster in Ray's directory, and several may be running.
        self._ray_directory = tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True)
        ports = self._port, self._dashboard_port
        with mock.patch.dict(os.environ, RAY_TMPDIR=self._ray_directory.name):
            local.start_cluster(self._directory, self._node_range, *ports, self._gpu_nodes)
        return self

    @property
    def environment(self) -> dict[str, str]:
        """The environment in which a job joins this cluster."""
        return local.build_environment(self._directory) | {"RAY_ADDRESS": f"127.0.0.1:{self._port}"}

    def list_processes(self) -> list[psutil.Process]:
        """Return the head's descendants."""
        head = local.find_head(self._directory)
        return head.children(recursive=True) if head else []

    def list_nodes(self) -> list[psutil.Process]:
        """Return the raylet of each CPU worker node."""
        return [
            process
            for process in self.list_processes()
            if re.match(r"\S*/raylet .*\bCPU,1", _read_command_line(process))
        ]

    def list_busy_workers(self) -> list[psutil.Process]:
        """Return the workers that are processing a shard. Ray names a process after its task."""
        return [
            process
            for process in self.list_processes()
            if _read_command_line(process).startswith("ray::ReadBinary")
        ]

    def __exit__(self, *_: object) -> None:
        local.stop_cluster(self._directory)
        self._ray_directory.cleanup()


def _read_command_line(process: psutil.Process) -> str:
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""
