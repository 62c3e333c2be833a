"""The threads of one fit or prediction."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import cache
from queue import SimpleQueue
from threading import Thread
from typing import Any, Self

import joblib

from multilogit._data.blas import limit_this_thread, limits, process_limit


@cache
def core_count() -> int:
    """The cores that this process may run on."""
    return joblib.cpu_count()


def allowed_threads() -> int:
    """The threads that threadpoolctl, joblib and the environment leave to us."""
    return min([core_count(), *limits()])


class Threads:
    """A pool that runs NumPy calls side by side, with BLAS held to one thread meanwhile.

    Leaving it cancels its work, and that of the `children`, the pools that its work uses.
    It hands work over through bare queues: futures are slower, and stop with the main thread.
    """

    def __init__(self, count: int | None = None, children: Sequence[Threads] = ()) -> None:
        self.cancelled = False
        self._children = children
        self._count = count or allowed_threads()
        self._helpers: list[Thread] = []
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def __enter__(self) -> Self:
        self._own_limits = limit_this_thread()
        process_limit.hold(self)
        return self

    def __exit__(self, *exception: object) -> None:
        for threads in (self, *self._children):
            threads.cancelled = True
        try:
            self._jobs.put(None)
            for helper in self._helpers:
                helper.join()
        finally:
            process_limit.release(self)
            for library, count in self._own_limits.items():
                library.set_num_threads(count)

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Apply `function` to each item, and return the results in order."""
        n_helpers = min(self._count, len(items)) - 1
        if n_helpers <= 0:
            return [function(item) for item in items]
        results: list[Any] = [None] * len(items)
        remaining: Iterator[int] = iter(range(len(items)))
        outcomes: SimpleQueue[BaseException | None] = SimpleQueue()

        def work() -> None:
            for index in remaining:
                if self.cancelled:
                    raise CancelledError
                results[index] = function(items[index])
                outcomes.put(None)

        def help_out() -> None:
            try:
                work()
            except BaseException as error:
                outcomes.put(error)

        for _ in range(self._start_helpers(n_helpers)):
            self._jobs.put(help_out)
        work()
        # Only items are waited for, never a helper that woke too late to take one.
        for _ in items:
            if (error := outcomes.get()) is not None:
                raise error
        # Such a helper must not keep the results alive.
        finished, results = results, []
        return finished

    def _start_helpers(self, count: int) -> int:
        """Have `count` helpers running if possible, and return how many of them are."""
        while len(self._helpers) < count:
            helper = Thread(target=self._serve, name="multilogit", daemon=True)
            try:
                helper.start()
            except RuntimeError:  # Python is shutting down, or the system has no more threads
                self._count = len(self._helpers) + 1
                return len(self._helpers)
            self._helpers.append(helper)
        return count

    def _serve(self) -> None:
        limit_this_thread()
        while job := self._jobs.get():
            job()
            del job
        self._jobs.put(None)  # for the next helper
