"""How far from the optimum a fit is, and whether that is near enough.

The *decrement* is ‖Tᵀg‖² / 2. With a perfect preconditioner T it equals F − F*.
"""

from functools import cached_property

import numpy as np

from multilogit._objective.problem import Point
from multilogit._solver.costs import T
from multilogit._solver.local import LocalModel
from multilogit._typing import Array

# Far down an exponential tail, F − F* is twice the exact decrement; this doubles that again.
SAFETY = 4.0
# The least part of the diagonal that a direction's curvature is taken to have. Under L1 a flat
# direction soon meets a zero, so less can hide in it.
_FLATTEST, _FLATTEST_UNDER_L1 = 1e-8, T("LEAST1", 1e-4)


class History:
    """What each iteration promised, and what it gained."""

    def __init__(self) -> None:
        self._decrements: list[float] = []
        self._gains: list[float] = []

    def record(self, decrement_before: float, gain: float) -> None:
        self._decrements.append(decrement_before)
        self._gains.append(gain)

    def excess(self, decrement: float) -> float:
        """Estimate F − F* from an imperfect decrement, checked against recent progress."""
        window = 2 + len(self._gains) // int(T("W1", 12))
        gained_since = np.cumsum(self._gains[: -3 * window - 1 : -1])
        promised = np.array(self._decrements[: -3 * window - 1 : -1])
        understatement = (gained_since / promised).max(initial=1.0)
        recent_gain = gained_since[:window].max(initial=0.0)
        return float(max(SAFETY * understatement * decrement, recent_gain))


class DiagonalBound:
    """The most that F can fall along coefficients whose correlations are unknown.

    Nearly collinear columns hide a flat direction from a diagonal, so this trusts only the
    penalty's curvature, and the least sliver of the data's.
    """

    def __init__(self, local: LocalModel, outside_head: Array) -> None:
        self._local, self._outside_head = local, outside_head

    @cached_property
    def _inverse_curvature(self) -> Array:
        local = self._local
        least = np.where(local.problem.l1 > 0, _FLATTEST_UNDER_L1, _FLATTEST).astype(local.dtype)
        return self._outside_head / np.maximum(local.floor, local.of_data * least)

    def excess(self, point: Point) -> float:
        slope = self._local.problem.slope(point)
        with np.errstate(over="ignore"):
            return float(np.vdot(slope * self._inverse_curvature, slope)) / 2


def has_unfitted(local: LocalModel, tol: float) -> bool:
    """Whether a coefficient is visibly off, although F is too large to show it.

    Its own Newton step must move no logit by more than 10·√tol. It is excused if the step is
    a tiny part of its standard error and the penalty bounds what more it could gain, or if its
    gain is far below the rounding error of F.
    """
    value = local.point.value
    columns, slopes, steps = _moving_logits(local, 10 * tol**0.5)
    gains = slopes * steps / 2
    is_bounded = slopes**2 <= 2 * local.problem.l2[columns, 0] * tol * value
    return not ((is_bounded & (gains <= 5 * tol)) | (gains <= 1e-19 * value)).all()


def is_separated(local: LocalModel) -> bool:
    """Whether an unpenalized coefficient still runs away when F no longer falls.

    On an exponential tail, Newton's step stays about one logit long however far it has gone.
    """
    problem = local.problem
    features = problem.is_unpenalized[: len(problem.columns.source)]
    return bool(features.any() and problem.is_unpenalized[_moving_logits(local, 0.3)[0]].any())


def _moving_logits(local: LocalModel, limit: float) -> tuple[Array, Array, Array]:
    """Column, slope and Newton step of each coefficient that would move a logit past `limit`."""
    slopes = np.abs(local.slope)
    steps = slopes / local.diagonal
    reach = local.problem.columns.reach[:, None].astype(local.dtype)
    moving = np.flatnonzero(steps * reach > limit)
    return moving // steps.shape[1], slopes.flat[moving].astype(float), steps.flat[moving].astype(float)
