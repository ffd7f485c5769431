"""Starts or stops a Ray cluster on this machine, with the real autoscaler and the dashboard.

Its head has no CPUs, and each worker node has one. Everything listens on loopback only.
"""

import argparse
import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT))

from toxspans.distributed.runtime import LOOPBACK_ONLY  # noqa: E402
from toxspans.errors import ToxspansError  # noqa: E402
from toxspans.extras import require_extra  # noqa: E402

try:
    require_extra("cluster", "cluster/local.py")
except ToxspansError as error:
    sys.exit(f"toxspans: {error}")

import psutil  # noqa: E402

RAY = [sys.executable, "-m", "ray.scripts.scripts"]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
_STORE_BYTES = 100 * 2**20
_START_TIMEOUT_SECONDS = 120
_UNUSED_LISTS = (
    "cluster_synced_files",
    "rsync_exclude",
    "rsync_filter",
    "initialization_commands",
    "setup_commands",
    "head_setup_commands",
    "worker_setup_commands",
    "head_start_ray_commands",
    "worker_start_ray_commands",
)
"""Keys that the autoscaler requires, although local nodes need no set-up."""


def ensure_auth_token() -> str:
    """Return the token that `ray job submit` will use, creating Ray's token file if needed."""
    if token := os.environ.get("RAY_AUTH_TOKEN"):
        return token
    path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(secrets.token_hex(32))
    return path.read_text().strip()


def build_environment(state_directory: Path) -> dict[str, str]:
    """Return the environment of the cluster whose files are in `state_directory`."""
    # Ray's head probes the cloud metadata addresses unless its home directory has this file. So
    # it gets a private home directory, with the paths of the user's caches and AWS settings.
    home = state_directory / "home"
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    user_paths = {
        "XDG_CACHE_HOME": CACHE,
        "AWS_CONFIG_FILE": Path.home() / ".aws" / "config",
        "AWS_SHARED_CREDENTIALS_FILE": Path.home() / ".aws" / "credentials",
    }
    overrides = {
        "HOME": str(home),
        "RAY_AUTH_TOKEN": ensure_auth_token(),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(CHECKOUT), os.environ.get("PYTHONPATH")])),
    }
    defaults = {name: str(path) for name, path in user_paths.items()}
    return defaults | dict(os.environ) | LOOPBACK_ONLY | overrides


def _build_autoscaler_config(
    node_range: tuple[int, int], gpu_nodes: int, port: int
) -> dict[str, object]:
    min_nodes, max_nodes = node_range
    memory = {"memory": 2**31, "object_store_memory": _STORE_BYTES}
    return {
        "cluster_name": "toxspans-local",
        "max_workers": max_nodes + gpu_nodes,
        "upscaling_speed": 10,
        "idle_timeout_minutes": 1,
        "provider": {
            "type": "external",
            "module": "cluster.provider.LocalProvider",
            "gcs_address": f"127.0.0.1:{port}",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "cpu": {
                "resources": {"CPU": 1, **memory},
                "node_config": {},
                "min_workers": min_nodes,
                "max_workers": max_nodes,
            },
            "gpu": {
                "resources": {"CPU": 0, "GPU": 1, **memory},
                "node_config": {},
                "min_workers": 0,
                "max_workers": gpu_nodes,
            },
        },
        "auth": {},
        "docker": {},
        "file_mounts": {},
        "file_mounts_sync_continuously": False,
        **{name: [] for name in _UNUSED_LISTS},
    }


def find_head(state_directory: Path) -> psutil.Process | None:
    """Return the head process that `state_directory` records, if it is still running."""
    with contextlib.suppress(OSError, TypeError, ValueError, psutil.Error):
        pid, create_time = json.loads((state_directory / "head.json").read_text())
        head = psutil.Process(pid)
        # The process id may have been reused.
        if head.create_time() == create_time and head.status() != psutil.STATUS_ZOMBIE:
            return head
    return None


def is_listening(port: int) -> bool:
    """Return whether a process accepts connections on the loopback `port`."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_cluster(
    state_directory: Path,
    node_range: tuple[int, int],
    port: int,
    dashboard_port: int,
    gpu_nodes: int = 0,
) -> None:
    """Start a cluster in the background, and return once it accepts jobs.

    Args:
        state_directory: Where to keep its configuration, log and process id.
        node_range: The minimum and maximum number of CPU nodes.
        port: The port of Ray's control service.
        dashboard_port: The port of the dashboard and the Jobs API.
        gpu_nodes: The maximum number of additional nodes that each declare a GPU.

    Raises:
        SystemExit: A port is in use, or the cluster did not start.
    """
    if find_head(state_directory) or is_listening(port) or is_listening(dashboard_port):
        sys.exit(f"a cluster is running already, or port {port} or {dashboard_port} is in use")
    environment = build_environment(state_directory)
    os.environ.update(LOOPBACK_ONLY)
    from ray._common.utils import get_ray_address_file

    from cluster.provider import FAKE_HEAD_NODE_ID

    environment |= {
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": "1",
        "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
        "RAY_NODE_TYPE_NAME": "ray.head.default",
    }
    config, log = state_directory / "autoscaling.yaml", state_directory / "head.log"
    config.write_text(json.dumps(_build_autoscaler_config(node_range, gpu_nodes, port)))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        agent_port = probe.getsockname()[1]
    flags = (
        f"--head --block --num-cpus=0 --num-gpus=0 --object-store-memory={_STORE_BYTES} "
        f"--node-ip-address=127.0.0.1 --port={port} --include-log-monitor=false "
        f"--dashboard-agent-listen-port={agent_port} "
        f"--dashboard-host=127.0.0.1 --dashboard-port={dashboard_port} --disable-usage-stats"
    )
    with log.open("w") as output:
        head = psutil.Popen(
            [*RAY, "start", *flags.split(), f"--autoscaling-config={config}"],
            cwd=CHECKOUT,  # Jobs submitted with no --working-dir run here.
            env=environment | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    # `ray start` writes the address to this file, whose path depends on this environment.
    address = [get_ray_address_file(None), f"127.0.0.1:{port}"]
    (state_directory / "address.json").write_text(json.dumps(address))
    (state_directory / "head.json").write_text(json.dumps([head.pid, head.create_time()]))
    deadline = time.monotonic() + _START_TIMEOUT_SECONDS
    # Ray logs its start before the agent that accepts jobs is listening.
    while not ("Ray runtime started" in log.read_text() and is_listening(agent_port)):
        if head.poll() is not None or time.monotonic() > deadline:
            stop_cluster(state_directory)
            sys.exit(f"the cluster did not start: see {log}")
        time.sleep(0.2)


def kill_tree(root: psutil.Process) -> None:
    """Kill the process `root` and all of its descendants."""
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def stop_cluster(state_directory: Path) -> bool:
    """Stop the cluster of `state_directory`, and return whether it was running.

    `ray stop` would stop every Ray on the machine.
    """
    head = find_head(state_directory)
    if head:
        kill_tree(head)
    (state_directory / "head.json").unlink(missing_ok=True)
    _delete_ray_address(state_directory, was_running=head is not None)
    return head is not None


def _delete_ray_address(state_directory: Path, *, was_running: bool) -> None:
    """Delete Ray's address file, which `ray.init()` would connect to, if it names this cluster."""
    with contextlib.suppress(OSError, TypeError, ValueError):
        path, address = json.loads((state_directory / "address.json").read_text())
        # After this cluster crashed, another may have started on the same port.
        is_stale = was_running or not is_listening(int(address.rpartition(":")[2]))
        if is_stale and Path(path).read_text().strip() == address:
            Path(path).unlink()
    (state_directory / "address.json").unlink(missing_ok=True)


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("start", "stop"))
    parser.add_argument(
        "--workers", type=int, default=os.cpu_count(), help="the maximum number of nodes"
    )
    parser.add_argument("--port", type=int, default=6379)
    parser.add_argument("--dashboard-port", type=int, default=8265)
    parser.add_argument("--state", type=Path, default=CACHE / "toxspans-cluster")
    arguments = parser.parse_args()
    if arguments.action == "stop":
        print("Stopped." if stop_cluster(arguments.state) else "No cluster is running.")
    else:
        start_cluster(
            arguments.state.resolve(),
            (0, arguments.workers),
            arguments.port,
            arguments.dashboard_port,
        )
        print(f"The dashboard is at http://127.0.0.1:{arguments.dashboard_port}")


if __name__ == "__main__":
    main()
