"""The threads of one fit or prediction."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from threading import Lock
from typing import Any, Self, TypeVar

import joblib
import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


_libraries = ThreadpoolController()


@cache
def core_count() -> int:
    """The cores that this process may run on."""
    return joblib.cpu_count()


def allowed_threads() -> int:
    """The threads that threadpoolctl, joblib and the environment leave to us."""
    limits = [library.num_threads for library in _libraries.lib_controllers]
    return min([core_count(), *filter(None, limits)])


class _Blas:
    """Holds BLAS to one thread: our own threads would fight with its pools."""

    def __init__(self) -> None:
        libraries = _libraries.select(user_api="blas")
        own: list[str] = []
        shared: list[str] = []
        for library in libraries.info():
            is_own = library["internal_api"] == "mkl" or library.get("threading_layer") == "openmp"
            (own if is_own else shared).append(library["filepath"])
        # Some builds have a limit for each thread, and others one for the whole process.
        self._own, self._shared = libraries.select(filepath=own), libraries.select(filepath=shared)
        self._none = libraries.select(filepath=[])
        self._lock = Lock()
        self._n_holders = 0
        self._original: Any = None

    def limit_this_thread(self) -> Any:
        return self._own.limit(limits=1)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Of overlapping holders, the first sets the shared limit and the last restores it."""
        # threadpoolctl lets no other thread change a limit until this one has left a context.
        with self._lock, self._none.limit():
            if not self._n_holders:
                self._original = self._shared.limit(limits=1)
            self._n_holders += 1
        try:
            with self.limit_this_thread() if len(self._own) else nullcontext():
                yield
        finally:
            with self._lock, self._none.limit():
                self._n_holders -= 1
                if not self._n_holders:
                    self._original.restore_original_limits()


# Made on import, because two threads could race to make it later.
_blas = _Blas()


class Threads:
    """A pool that runs NumPy calls side by side, with BLAS held to one thread meanwhile.

    Leaving it cancels its work, and that of the `children`, the pools that its work uses.
    """

    def __init__(self, count: int | None = None, children: Sequence[Threads] = ()) -> None:
        self.cancelled = False
        self._children = children
        self._count = count or allowed_threads()
        self._pool: ThreadPoolExecutor | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._cleanup.enter_context(_blas.held())
        return self

    def __exit__(self, *exception: object) -> None:
        for threads in (self, *self._children):
            threads.cancelled = True
        with self._cleanup:
            if self._pool is not None:
                self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Apply `function` to each item, and return the results in order."""
        count = min(self._count, len(items))
        if count <= 1:
            return [function(item) for item in items]
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self._count - 1, "multilogit", _blas.limit_this_thread)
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
