"""The threads of one fit or prediction."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from threading import Lock
from typing import Self, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# BLAS's limit is often process-wide. If two fits both saved and restored it, the second
# would restore the first one's 1, so only the holder of this lock touches it.
_blas_owner = Lock()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@cache
def core_count() -> int:
    """The cores that this process may run on."""
    return joblib.cpu_count()


def allowed_threads() -> int:
    """The threads that threadpoolctl, joblib and the environment leave to us."""
    limits = [library.num_threads for library in _libraries().lib_controllers]
    return min([core_count(), *filter(None, limits)])


class Threads:
    """A pool that runs NumPy calls side by side, with BLAS held to one thread meanwhile.

    Leaving it cancels its work, and that of the `children`, the pools that its work uses.
    """

    def __init__(self, count: int | None = None, children: Sequence["Threads"] = ()) -> None:
        self.cancelled = False
        self._children = children
        self._count = count or allowed_threads()
        self._pool: ThreadPoolExecutor | None = None
        self._owns_blas = False
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._limit_blas()
        return self

    def __exit__(self, *exception: object) -> None:
        for threads in (self, *self._children):
            threads.cancelled = True
        with self._cleanup:
            if self._pool is not None:
                self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Apply `function` to each item, and return the results in order."""
        self._limit_blas()  # a concurrent fit that held the limit may have ended
        count = min(self._count, len(items))
        if count <= 1:
            return [function(item) for item in items]
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self._count - 1, "multilogit", self._start_thread)
        results: dict[int, Result] = {}
        remaining = iter(range(len(items)))

        def work() -> None:
            for index in remaining:
                if not self.cancelled:
                    results[index] = function(items[index])

        helpers = [self._pool.submit(work) for _ in range(count - 1)]
        work()
        for helper in helpers:
            helper.result()
        return [results[index] for index in range(len(items))]

    def _limit_blas(self) -> None:
        if not self._owns_blas and _blas_owner.acquire(blocking=False):
            self._cleanup.callback(_blas_owner.release)
            self._owns_blas = True
            self._cleanup.enter_context(_libraries().limit(limits=1, user_api="blas"))

    def _start_thread(self) -> None:
        # MKL's limit is per thread, and ends with the thread.
        if self._owns_blas:
            _libraries().limit(limits=1, user_api="blas")
