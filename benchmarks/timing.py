"""Clocks and counters."""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any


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


def peak_bytes(function: Callable[[], Any]) -> int:
    """The most that Python and NumPy held at once, beyond what they held before the call."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
