"""Which values of `C` to try, and which of them wins."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from multilogit._objective.problem import Problem
from multilogit._solver.local import LocalModel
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


def first_C(problem: Problem) -> float:
    """A `C` at which the penalty and the data are about in balance, for a `problem` at `C=1`."""
    local = LocalModel(problem, problem.evaluate(problem.null_model()))
    penalized = ~problem.is_unpenalized
    if not penalized.any():
        return 1.0
    if problem.has_l1:
        # Below this C, every coefficient is zero.
        pull = (
            np.abs(local.point.gradient).max(axis=1)[penalized] / problem.l1[penalized, 0]
        ).max()
        return 30 / pull if pull > 0 else 1.0
    squares, sums = (moment.sum(axis=1) for moment in local.moments)
    shares = problem.class_weights / problem.n_rows
    total = problem.n_rows * (shares @ (1 - shares)) / (2 if len(shares) == 2 else 1)
    if problem.columns.has_intercept:
        squares = squares - sums**2 / total
    # The weighted sum of the rows' squared distances from the centre, in units of the penalty.
    spread = (squares[penalized] / problem.l2[penalized, 0]).sum() * problem.n_rows / total
    return 3e4 / spread if spread > 0 else 1.0


def waking_C(problem: Problem) -> float:
    """The `C` below which the penalty still silences the columns that are small in scale."""
    penalized = ~problem.is_unpenalized
    if not penalized.any():
        return 0.0
    span = problem.columns.span[np.flatnonzero(penalized)]
    l1, l2 = problem.l1[penalized, 0], problem.l2[penalized, 0]
    with np.errstate(over="ignore"):
        span = np.where(span > 0, span, np.inf)
        silence = 300 * (l2 / span / span + l1 / span) / problem.n_rows
    # Wide data always has some dead columns, and sparse data many that are rare, not small.
    return float(np.quantile(silence, 0.5 if problem.columns.is_sparse else 0.98, method="higher"))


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
