"""Worker threads that use single-threaded BLAS, without leaking that limit to their caller.

LIME's matrices are small: more BLAS threads would only spin, and would change the rounding.
OpenBLAS has one limit for the whole process, so workers set it only while they compute, and they
compute only while their caller is blocked on a result.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_condition = threading.Condition()
"""Guards `_limiters` and the state of every pool."""
_limiters: list[Any] = []
"""A stack shared by all pools, so that the last worker to finish restores the original limit."""


@contextmanager
def _control_blas() -> Iterator[None]:
    # threadpoolctl silently ignores every thread except the first that set a limit.
    OpenBLASController.clear_controlling_thread(force=True)
    yield
    OpenBLASController.clear_controlling_thread()


class WorkerPool:
    """Runs one `map` call on at most `thread_count` threads."""

    def __init__(self, thread_count: int) -> None:
        self._thread_count = thread_count
        self._blas = ThreadpoolController().select(user_api="blas")
        self._computing_threads: set[int] = set()
        self._is_caller_blocked = self._is_closed = False

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `function(item)` for each of `items`, in order, as soon as it is ready."""
        tasks = deque((item, Future[R]()) for item in items)
        futures = [future for _, future in tasks]
        for _ in range(min(self._thread_count, len(futures))):
            # Unlike a ThreadPoolExecutor, daemon threads let a process exit while a stream is
            # suspended and its workers are paused.
            threading.Thread(target=self._run_tasks, args=(function, tasks), daemon=True).start()
        try:
            yield from map(self._wait_for_result, futures)
        finally:
            with _condition:
                self._is_closed = True
                _condition.notify_all()

    def run_without_limit[T, R](self, function: Callable[[T], R], argument: T) -> R:
        """In a task, call a slow `function` that needs no BLAS, without delaying the caller."""
        self._stop_computing()
        try:
            return function(argument)
        finally:
            self._start_computing()

    def _wait_for_result[R](self, future: Future[R]) -> R:
        if future.done():
            return future.result()
        try:
            with _condition:
                self._is_caller_blocked = True
                _condition.notify_all()
            return future.result()
        finally:
            with _condition:
                self._is_caller_blocked = False
                _condition.wait_for(lambda: not self._computing_threads)

    def _run_tasks[T, R](
        self, function: Callable[[T], R], tasks: deque[tuple[T, Future[R]]]
    ) -> None:
        while True:
            with _condition:
                if self._is_closed or not tasks:
                    return
                item, future = tasks.popleft()
            try:
                self._start_computing()
                result = function(item)
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(result)
            finally:
                self._stop_computing()

    def _start_computing(self) -> None:
        with _condition:
            _condition.wait_for(lambda: self._is_caller_blocked or self._is_closed)
            if self._is_closed:
                raise CancelledError
            with _control_blas():
                _limiters.append(self._blas.limit(limits=1))
            self._computing_threads.add(threading.get_ident())

    def _stop_computing(self) -> None:
        with _condition:
            if threading.get_ident() in self._computing_threads:  # A cancelled task is not.
                with _control_blas():
                    _limiters.pop().restore_original_limits()
                self._computing_threads.remove(threading.get_ident())
                _condition.notify_all()
