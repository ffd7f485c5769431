"""Runs commands and job scripts, and reads their results."""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

from toxspans.cli import main
from toxspans.distributed.runtime import connect_ray

ROOT = Path(__file__).parents[2]


class SharedRay:
    """An embedded Ray that stays up, so that jobs in this process reuse it and its workers."""

    def __init__(self):
        self._connection = contextlib.ExitStack()
        self._environment = None

    def start(self):
        self._connection.enter_context(connect_ray(2))
        self._environment = dict(os.environ)

    def stop(self):
        self._connection.close()
        self._environment = None

    def propagate_environment(self, variables):
        """Restart a running Ray whose workers lack `variables`, which are set in this process."""
        if self._environment and not variables.items() <= self._environment.items():
            self.stop()
            self.start()


def run_command(*arguments, status=0):
    """Run `toxspans ARGUMENTS` in this process, and check its exit `status`.

    Returns a CompletedProcess with the captured `stdout` and `stderr`. A test whose command uses
    Ray should request the `ray_session` fixture.
    """
    arguments = list(map(str, arguments))
    with (
        contextlib.redirect_stdout(io.StringIO()) as stdout,
        contextlib.redirect_stderr(io.StringIO()) as stderr,
    ):
        exit_status = main(arguments)
    assert exit_status == status, stderr.getvalue()
    return subprocess.CompletedProcess(arguments, exit_status, stdout.getvalue(), stderr.getvalue())


def run_job(script, *flags, status=0):
    """Run `script` of jobs/ in a new process, with its own Ray, and check its exit `status`."""
    command = [sys.executable, ROOT / "jobs" / script, *flags]
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    assert process.returncode == status, process.stderr
    return process


def read_rows(output):
    """Return the rows of the results in the local directory `output`."""
    return pq.read_table(output / "spans").to_pylist()
