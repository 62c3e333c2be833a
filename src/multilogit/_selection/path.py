"""Which values of `C` to try, and which of them wins."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from multilogit._typing import Array

_STEP = 10**0.5
_MOST_STEPS = 16


@dataclass
class Candidate:
    """How one `C` did on the held-out rows. Higher scores are better."""

    C: float
    temperature: float
    scores: Array  # by fold
    score: float
    # Scores that differ by less than this are as good as equal.
    tie: float


def walk(
    evaluate: Callable[[float], Candidate], start: float, waking: float, patience: int
) -> list[Candidate]:
    """Try values on either side of `start` until the scores turn or go flat."""
    tried = [evaluate(start)]

    def go(factor: float) -> None:
        misses = 0
        for _ in range(_MOST_STEPS):
            best = max(candidate.score for candidate in tried)
            new = evaluate(
                (max if factor > 1 else min)(candidate.C for candidate in tried) * factor
            )
            tried.append(new)
            misses = 0 if new.score > best + new.tie else misses + 1
            # On a flat stretch, go on while that brings the temperature toward 1.
            is_flat = new.score >= best - new.tie
            is_warming = np.log(new.temperature) * np.sign(factor - 1) < -0.1
            if misses >= patience and not (is_flat and is_warming and misses < 4):
                return

    go(_STEP)
    # On raw columns the scores can rest for decades, until smaller columns come into play.
    for _ in range(_MOST_STEPS):
        last = max(tried, key=lambda candidate: candidate.C)
        best = max(candidate.score for candidate in tried)
        if waking <= last.C or last.score < best - 10 * last.tie:
            break
        tried.append(evaluate(last.C * _STEP**3))
        if tried[-1].score > best + last.tie:
            go(_STEP)
    first = tried[0]
    if choose(tried, near_ties=True) is first or first.score > max(
        each.score for each in tried[1:]
    ):
        go(1 / _STEP)
    return sorted(tried, key=lambda candidate: candidate.C)


def choose(candidates: list[Candidate], *, near_ties: bool) -> Candidate:
    """The best candidate; among ties, the one whose temperature is nearest 1."""
    best = max(candidates, key=lambda candidate: candidate.score)
    tied = [each for each in candidates if each.score >= best.score - near_ties * best.tie]
    return min(tied, key=lambda candidate: abs(np.log(candidate.temperature)))
