"""Clocks and counters."""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

_TURNS = 7


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def wants_repeat(times: list[float]) -> bool:
    """The one rule for every library: short runs are noisy, long ones are too costly to repeat."""
    spent = sum(times)
    return spent < 0.15 or (len(times) < 3 and spent < 2)


def best_time(function: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while wants_repeat(times) and len(times) < 2_000:
        seconds, result = timed(function)
        times.append(seconds)
    return min(times), result


def best_in_turn(*functions: Callable[[], Any]) -> list[float]:
    """For close ratios: taking turns exposes each function to the same drift in the machine."""
    rounds = [[timed(function)[0] for function in functions] for _ in range(_TURNS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def peak_bytes(function: Callable[[], Any]) -> int:
    """The most that Python and NumPy held at once, beyond what they held before the call."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
