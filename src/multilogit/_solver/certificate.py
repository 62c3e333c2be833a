"""Whether a fit is right. A fit ends without a warning only if this file says so.

The *excess* is F − F*, and the *distance* is that over F. The *decrement* is ‖Tᵀg‖² / 2 for a
round's preconditioner T. Gains and gradients come from all the rows, even where T does not.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import numpy as np

from multilogit._data.block import Block
from multilogit._data.rows import total
from multilogit._data.shard import Shard
from multilogit._objective.cross_entropy import residuals_at, rival_rises
from multilogit._objective.point import Point
from multilogit._solver.local import LocalModel
from multilogit._tuning import HOPELESS_BOUND
from multilogit._typing import Array

# Far down an exponential tail, F − F* is twice the exact decrement; this doubles that again.
_SAFETY = 4.0
# Recent gains are those of 2 iterations, and of 1 more for each this many: a slow fit is one
# whose single iterations say little. Promises are checked over the second figure times as many.
_WINDOW_GROWTH = 12
_PROMISE_WINDOWS = 3
# The least part of the diagonal that a direction's curvature is taken to have.
_FLATTEST = 1e-14
# The penalty's bound is exact only at the best intercepts, which one Newton step just estimates.
_INTERCEPT_MARGIN = 1.2
# No coefficient's own Newton step may move a logit by more than this many √tol, unless it gains
# under the second figure times `tol`, in nats, or a part of F that rounding would hide.
_LOGIT_TOLERANCE = 10.0
_TINY_GAIN = 5.0
_INVISIBLE_GAIN = 1e-19
# Pulls are in balance when their sum is under this part of their sizes.
_BALANCED = 1e-4
# A Hessian speaks for steps of up to this many logits. A row may mislead it if its leverage can
# reach the second figure, in a direction that is the third figure times flatter than the diagonal.
_TRUSTED_MOVE = 0.5
_LEVERAGE = 0.1
_COLLINEAR = 100.0
# Exactly collinear columns leave a decrement of less than this, in nats, along their mixture.
_COLLINEAR_DECREMENT = 1e-12
# A logit that is rounded adds this many times less to F than its curvature times an ulp squared.
_ROUNDING = 12
_EPS = np.finfo(np.float64).eps
# float32 resolves an excess that is this many times that of rounding the logits, this part of F,
# and for each row this much, which is more than the floor on the logits adds to its loss.
_ROUNDING_MARGIN = 1e3
_FLOAT32_DISTANCE = 1e-10
_FLOAT32_ROW_EXCESS = 1e-15


@dataclass
class History:
    """What each iteration promised, and what it gained."""

    decrements: list[float] = field(default_factory=list)
    gains: list[float] = field(default_factory=list)

    def record(self, decrement_before: float, gain: float) -> None:
        self.decrements.append(decrement_before)
        self.gains.append(gain)

    def clear(self) -> None:
        self.decrements, self.gains = [], []

    def excess(self, decrement: float) -> float:
        """Estimate F − F* from an imperfect decrement, checked against recent progress."""
        window = 2 + len(self.gains) // _WINDOW_GROWTH
        latest_first = slice(None, -_PROMISE_WINDOWS * window - 1, -1)
        gained_since = list(accumulate(self.gains[latest_first]))
        promises = zip(gained_since, self.decrements[latest_first], strict=True)
        understatement = max(
            [1.0, *(gained / promised for gained, promised in promises if promised)]
        )
        return max([_SAFETY * understatement * decrement, *gained_since[:window]])


@dataclass(frozen=True)
class Certificate:
    """Estimates the excess at the points of one round, which starts at `local`."""

    local: LocalModel
    history: History
    # Whether T is Newton's own, and else the coefficients whose correlations it ignores.
    is_newton: bool
    unknown: Array | None

    def trend(self, decrement: float) -> float:
        """The excess by the decrement alone, which is cheap but can be far off either way."""
        return _SAFETY * decrement if self.is_newton else self.history.excess(decrement)

    def afresh(self, distance: float, decrement: float, has_tail: bool) -> float:
        """The distance at the round's start, given what the last round made of it."""
        value = self.local.point.value
        if self.is_newton or distance == np.inf:
            return self.trend(decrement) / value
        # A diagonal's decrement can overstate without limit.
        return distance if has_tail else max(distance, _SAFETY * decrement / value)

    def excess(self, point: Point, decrement: float, wanted: float) -> float:
        """The trend, corrected by two bounds where they can change which side of `wanted` it is."""
        excess = self.trend(decrement)
        if self.is_newton:
            return excess
        if 2 * decrement <= wanted < excess:
            return min(excess, max(2 * decrement, self.penalty_bound(point, wanted)))
        if excess <= wanted and self.unknown is not None:
            bound = self.penalty_bound(point, wanted)
            return min(excess + self.hidden_gain(point), max(excess, bound))
        return excess

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def penalty_bound(self, point: Point, wanted: float) -> float:
        """The excess if the penalty were all the curvature that the features have.

        It needs no history, so where the penalty is strong it ends a fit sooner than that can.
        """
        problem, of_intercepts = self.local.problem, 0.0
        l2 = problem.penalty.spread("l2", self.local.dtype)[: len(problem.columns.source)]
        if not (problem.penalty.is_smooth and l2.all()):
            return np.inf
        gradient = point.gradient
        if problem.columns.has_intercept:
            if not self.local.has_moments:  # they cost a pass
                roughly = np.vdot(gradient[:-1] / l2, gradient[:-1]) / 2
                if roughly > HOPELESS_BOUND * wanted:
                    return np.inf
            # The bound holds at the best intercepts, so take the gradient as it would be there.
            sums = self.local.moments[1]
            step = gradient[-1] / self.local.diagonal[-1]
            of_intercepts = _SAFETY * float(gradient[-1] @ step) / 2
            gradient = gradient[:-1] - sums[:-1] * step
        excess = _INTERCEPT_MARGIN * float(np.vdot(gradient / l2, gradient)) / 2 + of_intercepts
        return excess if np.isfinite(excess) else np.inf

    @cached_property
    def _flattest_inverse(self) -> Array:
        return self.unknown / np.maximum(self.local.floor, self.local.of_data * _FLATTEST)

    @np.errstate(over="ignore", invalid="ignore")
    def hidden_gain(self, point: Point) -> float:
        """The most that F can fall along the `unknown` coefficients.

        Nearly collinear columns hide a flat direction from a diagonal, so this trusts only the
        penalty's curvature, and the least sliver of the data's.
        """
        problem, penalty = self.local.problem, self.local.problem.penalty
        slope = penalty.slope(point)
        by_curvature = slope * self._flattest_inverse * slope / 2
        if penalty.is_smooth:
            return float(by_curvature.sum())
        moving = (by_curvature != 0).reshape(-1).nonzero()[0]
        size, by_curvature = np.abs(slope.take(moving), dtype=float), by_curvature.take(moving)
        l1 = penalty.l1.take(moving // slope.shape[1])
        if not (has_l1 := l1 > 0).any():
            return float(by_curvature.sum())
        # A flat direction that trades one coefficient for another ends where the first is zero.
        sizes = np.broadcast_to(penalty.sizes(point.coefficients), slope.shape)
        usual_cost = penalty.corner_value(point.coefficients) / (np.count_nonzero(sizes) or 1)
        relative = size[has_l1] / l1[has_l1]
        cost = (sizes.take(moving) * l1)[has_l1]
        trading = np.minimum(by_curvature[has_l1], 2 * relative * np.where(cost, cost, usual_cost))
        # One that adds to the L1 term needs a pull of l1 from the data, so its curvature is at
        # least l1² over Pearson's statistic, which is about the number of rows.
        growing = np.minimum(by_curvature[has_l1], problem.n_rows * relative**2)
        return float(np.linalg.norm(trading) + growing.max() + by_curvature[~has_l1].sum())


def is_within(local: LocalModel, distance: float, level: float, tol: float) -> bool:
    """Whether an estimated `distance` shows `local.point` to be within `level`, and fitted."""
    is_there = distance <= level and resolves(local, level)
    return is_there and _survives_uncentring(local, tol) and not has_unfitted(local, tol)


def _survives_uncentring(local: LocalModel, tol: float) -> bool:
    """Whether F stays within `tol` when logits are rounded on the user's uncentred columns."""
    columns = local.problem.columns
    if not columns.offset.any():
        return True
    errors = local.point.coefficients[:-1].T * (columns.offset * columns.scale * _EPS)
    return bool(
        np.vecdot(errors, errors) @ local.of_data[-1] <= _ROUNDING * tol * local.point.value
    )


def has_unfitted(local: LocalModel, tol: float) -> bool:
    """Whether a coefficient is visibly off, although F is too large to show it.

    It is excused if its step is a tiny part of its standard error and the penalty bounds what
    more it could gain, or if its gain is far below the rounding error of F and the rows'
    pulls on it are in balance, as they are not where one huge value hides all the others.
    """
    value, steps = local.point.value, np.abs(local.slope)
    steps /= local.diagonal + local.problem.penalty.corner_curvature(local.point.coefficients)
    reach = local.problem.columns.reach[:, None].astype(local.dtype)
    moving = (steps * reach > _LOGIT_TOLERANCE * tol**0.5).reshape(-1).nonzero()[0]
    if not len(moving):
        return False
    slopes = np.abs(local.slope.take(moving), dtype=float)
    gains = slopes * steps.take(moving) / 2
    l2 = local.problem.penalty.l2.take(moving // steps.shape[1])
    is_tiny = (slopes**2 <= 2 * l2 * tol * value) & (gains <= _TINY_GAIN * tol)
    if is_tiny.all() or (gains[~is_tiny] > _INVISIBLE_GAIN * value).any():
        return not is_tiny.all()
    pulls = local.problem.rows.sum(_absolute_pulls, local.point.coefficients).take(moving)
    return bool((slopes > _BALANCED * pulls)[~is_tiny].any())


def _absolute_pulls(shard: Shard, coefficients: Array) -> Array:
    return total(
        block.absolute().column_sums(np.abs(residuals_at(block, coefficients)))
        for block in shard.blocks(coefficients.dtype)
    )


def could_hide_an_outlier(local: LocalModel, inflation: float, distance: float) -> bool:
    """Whether a row with a loss too small to matter could hold much of a direction's curvature.

    `has_unfitted` finds such rows by their columns, unless `inflation` shows those to be collinear.
    """
    if inflation <= _COLLINEAR:
        return False
    leverage = (local.problem.columns.reach[:, None] ** 2 / local.diagonal).max() * inflation
    return distance * local.point.value * leverage > _LEVERAGE


def could_be_stale(local: LocalModel, inflation: float, earlier: Array | None) -> bool:
    """Whether a round from `earlier` may have flattened a rare category that has no column.

    That is a mixture of all the others, which no diagonal shows, but only a fresh head.
    """
    if inflation <= _COLLINEAR or earlier is None or not local.problem.columns.has_indicators:
        return False
    moves = np.abs(local.point.coefficients - earlier) * local.problem.columns.reach[:, None]
    return bool(moves.max() > _TRUSTED_MOVE)


def slopes_where_blurred(gradient: Array, blurred: Array) -> bool:
    """Whether F still falls along variables that are too flat to measure.

    With no penalty to bound them, their decrement says nothing of how far it could fall.
    """
    return float(gradient[blurred] @ gradient[blurred]) / 2 > _COLLINEAR_DECREMENT


def moves_a_row(local: LocalModel, step: Array) -> bool:
    """Whether Newton's `step` moves a probability too far for the Hessian to speak for it.

    A far outlier on its exponential tail promises little and bends F a lot, which hides all that
    lies beyond. If no row is like that, the step's own probabilities solve the dual problem.
    """
    problem, point = local.problem, local.point
    if 2 * (problem.columns.reach @ np.abs(step)).max() <= _TRUSTED_MOVE:
        return False
    arguments = point.coefficients, step.astype(local.dtype), _INVISIBLE_GAIN * point.value
    return bool(problem.rows.sum(_count_moved, *arguments))


def _count_moved(shard: Shard, coefficients: Array, step: Array, least_loss: float) -> int:
    def of_block(block: Block) -> int:
        is_moved = rival_rises(block, step) < -_TRUSTED_MOVE
        has_loss = np.abs(residuals_at(block, coefficients)) > least_loss
        return int(np.count_nonzero(is_moved & has_loss))

    return sum(map(of_block, shard.blocks(coefficients.dtype)))


def resolves(local: LocalModel, level: float) -> bool:
    """Whether the precision can tell a distance of `level` from none, or is the best there is."""
    if local.dtype == np.float64:
        return True
    value, n_rows = local.point.value, local.problem.n_rows
    noise = _ROUNDING_MARGIN * local.rounding_excess + _FLOAT32_ROW_EXCESS * n_rows
    return noise <= (level - _FLOAT32_DISTANCE) * value
