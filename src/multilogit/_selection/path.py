"""Which values of `C` to try, and which of them wins."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from multilogit._selection.held_out import HeldOut
from multilogit._typing import Array

_STEP = 10**0.5
_MOST_STEPS = 16
# On a flat stretch, a temperature outside these says which way to go on. Going up is slow, but
# under a strong penalty the refit, which has more rows, comes out bolder than the folds.
_COLD, _HOT = 0.75, 1.1
_MOST_WARMING_STEPS = 4
# A temperature whose logarithm is within this is as good as 1.
_NEARLY_ONE = 0.02
# The one-standard-error rule needs this fine a grid, or rounding would decide it.
_FINE_STEP = 10 ** (1 / 8)
# Where a stronger penalty changes the loss by less than this part, the model is already empty.
_NO_CHANGE = 1e-6


@dataclass
class Candidate:
    """How one `C` did on the held-out rows. Higher scores are better."""

    C: float
    temperature: float
    scores: Array  # by fold
    score: float
    # Scores that differ by less than this are as good as equal.
    tie: float
    loss: float  # the log loss, which is smooth even where the score is not
    n_features: float
    held_out: list[HeldOut]  # emptied once the candidate has clearly lost


type Evaluate = Callable[[float], None]  # it adds a candidate to those tried

by_C, by_score = attrgetter("C"), attrgetter("score")


def walk(
    evaluate: Evaluate, tried: list[Candidate], start: float, waking: float, patience: int
) -> None:
    """Try values on either side of `start` until the scores turn or stay flat."""
    evaluate(start)
    _go(evaluate, tried, _STEP, patience)
    # On raw columns the scores can rest for decades, until smaller columns come into play.
    for _ in range(_MOST_STEPS):
        last, best = max(tried, key=by_C), max(tried, key=by_score)
        if waking <= last.C or last.score < best.score - 10 * last.tie:
            break
        evaluate(last.C * _STEP**3)
        if tried[-1].score > best.score + last.tie:
            _go(evaluate, tried, _STEP, patience)
    first = tried[0]
    if first.temperature > 1 or any(first is choose(tried, near_ties=n) for n in (False, True)):
        _go(evaluate, tried, 1 / _STEP, patience)
    # A probe may have leapt over the top.
    for factor in 1 / _STEP, _STEP:
        while _is_gap(tried, C := max(tried, key=by_score).C * factor):
            evaluate(C)


def _go(evaluate: Evaluate, tried: list[Candidate], factor: float, patience: int) -> None:
    """Extend the path at one end, until `patience` steps in a row have shown no promise."""
    last = (max if factor > 1 else min)(tried, key=by_C)
    best, misses, n_warming, last_gain = last.score, 0, 0, 0.0
    for _ in range(_MOST_STEPS):
        evaluate(last.C * factor)
        new = tried[-1]
        gain, is_flat = last.loss - new.loss, new.score >= best - new.tie
        # Gains shrink on the way onto a plateau, and grow on the way off one.
        if new.score > best + new.tie or (is_flat and gain > max(last_gain, 0)):
            misses = n_warming = 0
        elif is_flat and (new.temperature < _COLD if factor > 1 else new.temperature > _HOT):
            n_warming += 1
        else:
            misses += 1
        if misses >= patience or n_warming >= _MOST_WARMING_STEPS:
            return
        last, best, last_gain = new, max(best, new.score), gain


def _is_gap(tried: list[Candidate], C: float) -> bool:
    distances = np.log([each.C / C for each in tried])
    return bool(distances.min() < 0 < distances.max() and np.abs(distances).min() > 1e-6)


def choose(tried: list[Candidate], *, near_ties: bool) -> Candidate:
    """The best candidate; among ties, the temperature nearest 1, then the strongest penalty."""
    best = max(tried, key=by_score)
    tied = [each for each in tried if each.score >= best.score - near_ties * best.tie]
    return min(tied, key=lambda each: (max(abs(np.log(each.temperature)), _NEARLY_ONE), each.C))


def within_one_error(tried: list[Candidate]) -> Candidate:
    """The strongest penalty whose score is within one standard error of the best."""
    best = max(sorted(tried, key=by_C), key=by_score)
    least = best.score - best.scores.std() / np.sqrt(len(best.scores))
    return min((each for each in tried if each.score >= least), key=by_C)


def refine(evaluate: Evaluate, tried: list[Candidate]) -> None:
    """Fill the path in, and extend it down until it holds the last `C` within one error."""
    C, lowest = max(tried, key=by_C).C, min(tried, key=by_C).C
    while lowest < (C := C / _FINE_STEP):
        if _is_gap(tried, C):
            evaluate(C)
    for _ in range(4 * _MOST_STEPS):
        last, *above = sorted(tried, key=by_C)
        is_null = not last.n_features or np.isclose(last.loss, above[0].loss, rtol=_NO_CHANGE)
        if within_one_error(tried) is not last or is_null:
            return
        evaluate(last.C / _FINE_STEP)
