"""Jobs for a worker: how long a rival takes to reach an objective."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.problem import TOLERANCE, Problem
from benchmarks.timing import timed, wants_repeat
from benchmarks.worker import time_limit

_ENDLESS = 10**7
_MOST_DIGITS = 14
# A first run also pays for page faults and cold caches, which the repeats that count do not.
_GRACE_SECONDS = 0.15


def ready() -> Iterator[dict]:
    """Nothing, once the worker's imports have stopped using a core."""
    yield {}


def probe(problem: Problem, adapter: str, solver: str, threads: int) -> Iterator[dict]:
    """The time of a few iterations, or of the start of a path, to choose a thread count."""
    iterations = 1 if solver in ("newton-cholesky", "newton-cd", "newton-cd-gram") else 3
    rival = import_module(adapter)
    tol = _rungs(rival, solver)[0]
    if problem.Cs is not None:
        problem, iterations = replace(problem, Cs=problem.Cs[:10]), _ENDLESS
    with threadpool_limits(threads), time_limit(2):
        yield {"seconds": timed(partial(rival.fit, problem, solver, tol, iterations, threads))[0]}


def reach(
    problem: Problem, adapter: str, solver: str, threads: int, optimum: Any, cutoff: float
) -> Iterator[dict]:
    """Yield `seconds` if the rival arrives at `optimum`, and before that how near it came."""
    rival = import_module(adapter)
    is_watched = solver in getattr(rival, "WATCHED_SOLVERS", ())

    def attempt(tol: float) -> tuple[float, Any]:
        fit = partial(rival.fit, problem, solver, tol, _ENDLESS, threads)
        with time_limit(cutoff + _GRACE_SECONDS):
            if is_watched:
                seconds, lowest = rival.watch(
                    fit, len(problem.y), optimum * (1 + TOLERANCE), np.inf
                )
                return seconds, lowest / optimum - 1
            seconds, solution = timed(fit)
        judge = problem.objective if problem.Cs is None else problem.objectives
        return seconds, judge(*solution) / np.array(optimum) - 1

    with threadpool_limits(threads):
        rungs = iter(_rungs(rival, solver))
        for tol in rungs:
            seconds, distances = attempt(tol)
            if np.min(distances) < -TOLERANCE:
                yield {"undercuts": True}
            if (distance := float(np.max(distances))) <= TOLERANCE:
                break
            yield {"distance": distance}
            # A first-order rung gains two digits at most, so from afar the next can't arrive.
            if distance > 1e3 * TOLERANCE and not is_watched:
                next(rungs, None)
        else:
            return
        times = [seconds]
        yield {"seconds": seconds}
        while wants_repeat(times):
            times.append(attempt(tol)[0])
            yield {"seconds": min(times)}


def _rungs(rival: Any, solver: str) -> list[float]:
    """The tolerances to try, from one looser than any at which the rival was seen to arrive."""
    loosest = getattr(rival, "LOOSEST_TOLERANCES", {}).get(solver, 1e-3)
    return [10.0**-digits for digits in range(round(-np.log10(loosest)), _MOST_DIGITS + 1)]
