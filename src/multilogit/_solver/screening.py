"""Each round runs on a narrower problem, without the columns that stay at zero.

Under L1 those are most of a wide table. Between rounds, the gradient on all the columns shows
whether any was left out wrongly.
"""

from dataclasses import replace
from math import inf

import numpy as np

import multilogit._tuning as tuning
from multilogit._data.sums import totals
from multilogit._objective.point import Point
from multilogit._objective.problem import Problem
from multilogit._solver.state import State, is_small
from multilogit._typing import Array

# A column that is left out must be pulled on by less than this part of its penalty. Any nearer,
# and what error remains in the others could be hiding that it belongs in.
_CLEARLY_ASLEEP = 0.99
# A column is silent if its penalty keeps it from moving any logit by more than this, and by more
# than this part of what some other column could, so that one is always left.
_SILENT = 1e-20


class Screen:
    """`problem` has the `columns` of the given one. The whole one has all that are not silent."""

    def __init__(self, given: Problem) -> None:
        self._given, self._audible = given, _audible_columns(given)
        whole = given if len(self._audible) == given.shape[0] else given.narrowed(self._audible)
        self._whole = self.problem = whole
        self._kept = np.arange(whole.shape[0])
        is_wide = whole.shape[0] >= tuning.SCREENED_COLUMNS
        self._is_useful = is_wide and whole.rows.can_copy and whole.penalty.l1.any()

    @property
    def columns(self) -> Array:
        return self._audible[self._kept]

    def widened(self, coefficients: Array) -> Array:
        """The given problem's coefficients."""
        if self.problem is self._given:
            return coefficients
        return _placed(coefficients, self.columns, self._given)

    def update(self, state: State) -> State:
        """Choose the columns for the next round, and restate `state` for them."""
        if not self._is_useful:
            return state
        whole, point = self._whole, state.point
        if self.problem is not whole:
            point = whole.evaluate(_placed(point.coefficients, self._kept, whole))
        is_used = totals(np.abs(point.coefficients).T) > 0
        is_used |= whole.penalty.l1[:, 0] == 0
        pulls = np.where(is_used, inf, whole.penalty.pulls(point))
        is_missing = pulls >= _CLEARLY_ASLEEP
        is_missing[self._kept] = False

        wanted = (pulls > tuning.STIRRING).nonzero()[0]
        room = max(tuning.SCREENED_GROWTH * int(is_used.sum()), tuning.SCREENED_COLUMNS // 2)
        is_far = tuning.FAR < state.distance < inf or whole.is_null(point.coefficients)
        if is_far and len(wanted) > room:  # most go back to sleep once the strongest are in
            wanted = np.sort(wanted[np.argpartition(-pulls[wanted], room)[:room]])
        if not (is_missing.any() or 0 < len(wanted) < tuning.SCREENED_SHARE * len(self._kept)):
            return state
        if len(wanted) > tuning.SCREENED_SHARE * whole.shape[0]:
            self.problem, self._kept = whole, np.arange(whole.shape[0])
        else:
            self.problem, self._kept = whole.narrowed(wanted), wanted
            point = Point(point.coefficients[wanted], point.value, point.gradient[wanted])
        is_confirmed = state.is_confirmed and not is_missing.any()
        return replace(state, point=point, is_confirmed=is_confirmed, earlier=None)


def _placed(coefficients: Array, columns: Array, problem: Problem) -> Array:
    placed = np.zeros(problem.shape, coefficients.dtype)
    placed[columns] = coefficients
    return placed


def _audible_columns(problem: Problem) -> Array:
    """All but those of rounding errors or dead units, which would force the rest into float64."""
    columns, penalty, everything = problem.columns, problem.penalty, np.arange(problem.shape[0])
    if not (columns.is_rescaled and problem.rows.can_copy) or is_small(problem):
        return everything
    strongest_pull = 2 * problem.n_rows * columns.reach
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        moves = strongest_pull * columns.reach / penalty.l2[:, 0]
    moves[strongest_pull < penalty.l1[:, 0]] = 0
    is_silent = moves < _SILENT * np.minimum(moves[: len(columns.source)].max(), 1)
    return everything[~is_silent | problem.null_model().any(axis=1)]  # bounds can exclude zero
