"""Joins the cluster that a job was submitted to, or starts an embedded Ray on this machine."""

import logging
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import joblib

from toxspans.distributed.metadata_probe import disable_api_server
from toxspans.errors import ToxspansError
from toxspans.storage.location import Location

_MULTI_NODE_VARIABLE = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
LOOPBACK_ONLY = {
    # Ray otherwise listens on every interface, and rewrites a node address of 127.0.0.1.
    _MULTI_NODE_VARIABLE: "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_worker_niceness": "0",  # At the default niceness, any busy process stalls the workers.
    "RAY_preload_python_modules": "toxspans.gc_tuning",
}
"""The environment of a Ray that runs on one machine."""
_OBJECT_STORE_BYTES = 256 * 2**20
_is_connected = False


def is_on_cluster() -> bool:
    """Return whether `RAY_ADDRESS`, set by `ray job submit` or by the user, names a cluster."""
    return os.environ.get("RAY_ADDRESS", "local") not in ("", "local")


def check_survives_job(output: Location) -> None:
    """Raise ToxspansError if `output` is in the copy of `--working-dir` that Ray will delete."""
    if output.is_local and "/runtime_resources/working_dir_files/" in output.path:
        raise ToxspansError(
            "--output is inside the job's temporary working directory, and would be deleted with "
            "it: use an s3:// path, or the absolute path of a directory that every node mounts"
        )


@contextmanager
def connect_ray(workers: int | None) -> Iterator[None]:
    """Connect to the cluster, or start an embedded Ray, for the duration of the block.

    The context is re-entrant: an inner block reuses the connection of the outer one.

    Args:
        workers: The maximum number of CPUs of an embedded Ray, or None for all available CPUs.

    Raises:
        ToxspansError: Ray was imported with settings that make it listen on every interface.
    """
    global _is_connected
    if _is_connected:
        yield
        return
    # With that thread, Ray Data notices a finished task one polling interval later, while its
    # worker is idle.
    os.environ.setdefault("RAY_DATA_METADATA_PREFETCH_ON_THREAD", "0")
    if not is_on_cluster():
        _configure_embedded_ray()
    import ray

    if is_on_cluster():
        ray.init(logging_level=logging.ERROR, log_to_driver=False)
    else:
        cpu_count = joblib.cpu_count()  # It respects CPU affinity and a container's quota.
        with disable_api_server():
            ray.init(
                address="local",
                num_cpus=min(workers or cpu_count, cpu_count),
                include_dashboard=False,
                object_store_memory=_OBJECT_STORE_BYTES,
                logging_level=logging.ERROR,
                log_to_driver=False,
            )
    _is_connected = True
    try:
        yield
    finally:
        _is_connected = False
        ray.shutdown()


def _configure_embedded_ray() -> None:
    """Set the environment variables that Ray reads once, at import."""
    if "ray" not in sys.modules:
        # A token in the environment keeps Ray from writing one to the user's ~/.ray.
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    elif os.environ.get(_MULTI_NODE_VARIABLE, "0" if sys.platform == "darwin" else "1") != "0":
        raise ToxspansError(
            "Ray is already imported and would listen on every interface: "
            f"set {_MULTI_NODE_VARIABLE}=0 before importing it"
        )
    os.environ.update(LOOPBACK_ONLY)
    checkout = Path(__file__).resolve().parents[2]
    if (checkout / "jobs").is_dir():  # Workers do not inherit sys.path.
        paths = filter(None, [str(checkout), os.environ.get("PYTHONPATH")])
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)
