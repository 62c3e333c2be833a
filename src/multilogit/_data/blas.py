"""The thread limits of BLAS and OpenMP: reading them, lowering them, and leaving none behind."""

import os
import time
from contextlib import suppress
from functools import partial
from threading import Lock, Thread
from typing import Any

import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

# Short, so that the limit is back by the time that the other library's caller looks.
_RETRY_SECONDS = 1e-3
# A long wait checks less often: after this share of the time so far.
_RETRY_SHARE = 1e-3
# Several of Python's thread switches, which is enough for a limit that is starting to take hold.
_SETTLING_SECONDS = 0.02

_libraries = ThreadpoolController()
# threadpoolctl lets no other thread change a limit until the one that did has left a context.
_turn = _libraries.select(filepath=[]).limit


def _is_per_thread(library: Any) -> bool:
    return library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"


_blas = _libraries.select(user_api="blas").lib_controllers
_per_thread = [library for library in _blas if _is_per_thread(library)]
_per_process = [library for library in _blas if not _is_per_thread(library)]


def limits() -> list[int]:
    """Those of each library, for this thread."""
    return [count for library in _libraries.lib_controllers if (count := library.num_threads)]


def limit_this_thread() -> dict[Any, int]:
    """Hold to one thread the libraries that have a limit for each thread. Returns the old ones."""
    return _lower(_per_thread)


def _lower(libraries: list[Any]) -> dict[Any, int]:
    """Set each limit to 1. Returns the old values of those that this changed."""
    return {
        library: count
        for library in libraries
        if (count := library.num_threads or 1) > 1 and _accepts(library, 1)
    }


def _accepts(library: Any, count: int) -> bool:
    library.set_num_threads(count)
    return library.num_threads == count


class _ProcessLimit:
    """Holds BLAS to one thread while any fit runs: our own threads would fight with its pools.

    A limit that another library begins meanwhile takes our 1 for the original, and puts it back
    when it ends. So where one is still in force when the last fit ends, a thread waits it out.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._holders: set[object] = set()
        self._originals: dict[Any, int] = {}
        self._is_waiting = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._forget_fits,
            )

    def hold(self, holder: object) -> None:
        with self._lock, _turn():
            self._holders.add(holder)
            self._originals = _lower(_per_process) | self._originals

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            if not self._restore() and not self._is_waiting:
                wait = partial(self._wait, self._originals.copy())
                with suppress(RuntimeError):  # no thread can start while Python shuts down
                    Thread(target=wait, name="multilogit", daemon=True).start()
                    self._is_waiting = True

    def _restore(self) -> bool:
        """Put back the limits if no fit is running. Returns False if that must be tried again."""
        if self._holders or not self._originals:
            return True
        with _turn():
            for library, original in list(self._originals.items()):
                found = library.num_threads
                # Only a change shows whether another thread's limit is still in force.
                if _accepts(library, original if found != original else 1):
                    if found != 1:  # someone chose it, for good
                        library.set_num_threads(found)
                    del self._originals[library]
        return not self._originals

    def _wait(self, owed: dict[Any, int]) -> None:
        start, delay, is_restored = time.monotonic(), _RETRY_SECONDS, False
        while True:
            time.sleep(_SETTLING_SECONDS if is_restored else delay)
            delay = max(_RETRY_SECONDS, _RETRY_SHARE * (time.monotonic() - start))
            with self._lock:
                if is_restored:
                    # A limit that began at the moment of restoring may still have read our 1.
                    self._originals |= {each: owed[each] for each in owed if each.num_threads == 1}
                    if not self._originals:
                        self._is_waiting = False
                        return
                is_restored = self._restore()

    def _forget_fits(self) -> None:
        """A forked child has none of the threads that were fitting."""
        self._holders.clear()
        self._is_waiting = False
        self._restore()
        self._lock.release()


# Made on import, because two threads could race to make it later.
process_limit = _ProcessLimit()
