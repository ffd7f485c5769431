import subprocess
import sys
import threading

import pytest
from threadpoolctl import threadpool_limits

from tests.support.detection import get_blas_limits
from toxspans.methods.attribution.worker_pool import WorkerPool


@pytest.fixture(autouse=True)
def blas_limit():
    with threadpool_limits(2, "blas"):
        yield


def test_blas_limit_applies_to_tasks_and_not_to_the_caller():
    for task_limits in WorkerPool(3).map(lambda _: get_blas_limits(), range(10)):
        assert (task_limits, get_blas_limits()) == ({1}, {2})


def test_result_is_yielded_while_a_later_task_waits_for_the_model():
    pool, has_started, has_yielded = WorkerPool(2), threading.Event(), threading.Event()

    def run_task(index):
        if index == 1:
            has_started.set()
        return pool.run_without_limit([has_started, has_yielded][index].wait, 30)

    results = pool.map(run_task, range(2))
    assert next(results)
    assert get_blas_limits() == {2}
    has_yielded.set()
    assert list(results) == [True]


def test_task_error_propagates_and_stops_the_workers():
    initial_threads = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        list(WorkerPool(2).map(lambda divisor: 1 / divisor, range(1000)))
    assert get_blas_limits() == {2}
    for thread in set(threading.enumerate()) - initial_threads:
        thread.join(30)
        assert not thread.is_alive()


def test_process_exits_cleanly_with_a_suspended_stream():
    program = """
import time
from toxspans.methods.attribution.worker_pool import WorkerPool
pool = WorkerPool(2)
results = pool.map(lambda seconds: pool.run_without_limit(time.sleep, seconds), [0.01] * 100)
next(results)
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (process.returncode, process.stderr) == (0, b"")
