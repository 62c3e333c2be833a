"""Jobs for a worker: how long a rival takes to reach an objective."""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.problem import Problem
from benchmarks.timing import timed, wants_repeat
from benchmarks.worker import time_limit

_ENDLESS = 10**7
_TIGHTEST = 1e-14
# A first run also pays for page faults and cold caches, which the repeats that count do not.
_GRACE_SECONDS = 0.05


def ready() -> Iterator[dict]:
    """Nothing, once the worker's imports have stopped using a core."""
    yield {}


def probe(problem: Problem, adapter: str, solver: str, threads: int) -> Iterator[dict]:
    """The time of a few iterations, to choose a thread count."""
    iterations = 1 if solver == "newton-cholesky" else 3
    with threadpool_limits(threads), time_limit(2):
        fit = partial(import_module(adapter).fit, problem, solver, _TIGHTEST, iterations, threads)
        yield {"seconds": timed(fit)[0]}


def reach(
    problem: Problem,
    adapter: str,
    solver: str,
    threads: int,
    loosest: float,
    optimum: float,
    distance: float,
    cutoff: float,
) -> Iterator[dict]:
    """Yield `seconds` if the rival gets within `distance`, and before that how near it came."""
    rival = import_module(adapter)
    is_watched = solver in getattr(rival, "WATCHED_SOLVERS", ())
    target = optimum * (1 + distance)

    def attempt(tol: float) -> tuple[float, Any]:
        fit = partial(rival.fit, problem, solver, tol, _ENDLESS, threads)
        with time_limit(cutoff + _GRACE_SECONDS):
            if is_watched:
                return rival.watch(fit, len(problem.y), target, float("inf"))
            seconds, solution = timed(fit)
        return seconds, problem.objective(*solution)

    with threadpool_limits(threads):
        tol = _TIGHTEST if is_watched else loosest
        while True:
            seconds, objective = attempt(tol)
            if objective <= target:
                break
            reached = objective / optimum - 1
            yield {"distance": reached}
            # One rung gains about two digits at most, so from far away the next can't arrive.
            tol /= 100 if reached > 1e3 * distance else 10
            if tol < _TIGHTEST:
                return
        times = [seconds]
        yield {"seconds": seconds}
        while wants_repeat(times):
            times.append(attempt(tol)[0])
            yield {"seconds": min(times)}
