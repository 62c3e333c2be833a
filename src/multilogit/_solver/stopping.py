"""How far from the optimum a fit is, and whether that is near enough.

The *decrement* is ‖Tᵀg‖² / 2. With a perfect preconditioner T it equals F − F*.
"""

from functools import cached_property

import numpy as np

from multilogit._objective.problem import Point, Problem
from multilogit._solver.local import LocalModel
from multilogit._typing import Array

# Far down an exponential tail, F − F* is twice the exact decrement; this doubles that again.
SAFETY = 4.0
# The least part of the diagonal that a direction's curvature is taken to have.
_FLATTEST = 1e-14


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
        window = 2 + len(self._gains) // 12
        gained_since = np.cumsum(self._gains[: -3 * window - 1 : -1])
        promised = np.array(self._decrements[: -3 * window - 1 : -1])
        understatement = (gained_since / promised).max(initial=1.0)
        recent_gain = gained_since[:window].max(initial=0.0)
        return float(max(SAFETY * understatement * decrement, recent_gain))


class PenaltyBound:
    """F − F* if the penalty were all the curvature that the features have.

    It needs no history, so where the penalty is strong it ends a fit sooner than `History` can.
    """

    def __init__(self, local: LocalModel) -> None:
        self._local = local

    @classmethod
    def of(cls, local: LocalModel) -> PenaltyBound | None:
        problem = local.problem
        features = problem.l2[: len(problem.columns.source)]
        return cls(local) if not problem.has_l1 and (features > 1e-15).all() else None

    @np.errstate(over="ignore", invalid="ignore")
    def at(self, point: Point) -> float:
        problem, gradient, of_intercepts = self._local.problem, point.gradient, 0.0
        if problem.columns.has_intercept:
            # The bound holds at the best intercepts, so take the gradient as it would be there.
            sums = self._local.moments[1]
            step = gradient[-1] / self._local.diagonal[-1]
            of_intercepts = float(gradient[-1] @ step)
            gradient = gradient[:-1] - sums[:-1] * step
        squares = np.einsum("jk,jk->j", gradient, gradient)
        excess = 0.6 * float(squares @ (1 / problem.l2[: len(squares), 0])) + 2 * of_intercepts
        return excess if np.isfinite(excess) else np.inf


class HiddenGain:
    """The most that F can fall along the `unknown` coefficients, whose correlations T ignores.

    Nearly collinear columns hide a flat direction from a diagonal, so this trusts only the
    penalty's curvature, and the least sliver of the data's.
    """

    def __init__(self, local: LocalModel, unknown: Array | bool) -> None:
        self._local, self._unknown = local, unknown

    @cached_property
    def _inverse_curvature(self) -> Array:
        local = self._local
        return self._unknown / np.maximum(local.floor, local.of_data * _FLATTEST)

    @np.errstate(over="ignore")
    def at(self, point: Point) -> float:
        problem = self._local.problem
        slope = problem.slope(point)
        if not problem.has_l1:
            return float(np.vdot(slope * self._inverse_curvature, slope)) / 2
        moving = np.flatnonzero(slope)
        size, columns = np.abs(slope.take(moving), dtype=float), moving // slope.shape[1]
        by_curvature = size**2 * self._inverse_curvature.take(moving) / 2
        l1, one_logit = (
            problem.l1[columns, 0],
            1 / np.maximum(problem.columns.reach[columns], 1e-30),
        )
        # A flat direction that trades one coefficient for another ends where the first is zero.
        room = np.where(l1 > 0, np.abs(point.coefficients.take(moving)), one_logit)
        trading = np.minimum(by_curvature, 2 * size * room)
        # One that adds to the L1 term needs a pull of l1 from the data, so its curvature is at
        # least l1² over Pearson's statistic, which is about the number of rows.
        growing = np.minimum(
            by_curvature, problem.n_rows * (size / np.where(l1 > 0, l1, np.inf)) ** 2
        )
        return float(np.linalg.norm(trading) + growing.max(initial=0))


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


def separates_all_rows(problem: Problem, point: Point) -> bool:
    """With no penalty, a total loss below any one row's error proves complete separation."""
    return point.value < 1e-3 * problem.lightest_weight and bool(problem.is_unpenalized.all())


def resolves(local: LocalModel, level: float) -> bool:
    """Whether float32 can tell a relative distance of `level` from none."""
    value = local.point.value
    # The last term is what the floor on the logits adds to the loss.
    noise = 1e3 * local.rounding_excess + 1e-10 * value + 1e-15 * local.problem.n_rows
    return noise <= level * value


def _moving_logits(local: LocalModel, limit: float) -> tuple[Array, Array, Array]:
    """Column, slope and Newton step of each coefficient that would move a logit past `limit`."""
    slopes = np.abs(local.slope)
    steps = slopes / local.diagonal
    reach = local.problem.columns.reach[:, None].astype(local.dtype)
    moving = np.flatnonzero(steps * reach > limit)
    return (
        moving // steps.shape[1],
        slopes.flat[moving].astype(float),
        steps.flat[moving].astype(float),
    )
