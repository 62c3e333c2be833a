"""Under L1 most columns of a wide table stay at zero, so each round runs on a narrower problem.

Between rounds, the gradient on all the columns shows whether any was left out wrongly.
"""

from dataclasses import replace
from math import inf

import numpy as np

import multilogit._tuning as tuning
from multilogit._objective.point import Point
from multilogit._objective.problem import Problem
from multilogit._solver.state import State
from multilogit._typing import Array

# A column that is left out must be pulled on by less than this part of its penalty. Any nearer,
# and what error remains in the others could be hiding that it belongs in.
_CLEARLY_ASLEEP = 0.99


class Screen:
    """`problem` has the columns `kept` of the whole one."""

    def __init__(self, whole: Problem) -> None:
        self._whole = self.problem = whole
        self.kept = np.arange(whole.shape[0])
        is_wide = whole.shape[0] >= tuning.SCREENED_COLUMNS
        self._is_useful = is_wide and whole.rows.can_copy and whole.penalty.l1.any()

    def widened(self, coefficients: Array) -> Array:
        """The whole problem's coefficients."""
        if self.problem is self._whole:
            return coefficients
        whole = np.zeros(self._whole.shape, coefficients.dtype)
        whole[self.kept] = coefficients
        return whole

    def update(self, state: State) -> State:
        """Choose the columns for the next round, and restate `state` for them."""
        if not self._is_useful:
            return state
        whole, point = self._whole, state.point
        if self.problem is not whole:
            point = whole.evaluate(self.widened(point.coefficients))
        is_used = np.abs(point.coefficients) @ np.ones(whole.shape[1], np.float32) > 0
        is_used |= whole.penalty.l1[:, 0] == 0
        pulls = np.where(is_used, inf, whole.penalty.pulls(point))
        is_missing = pulls >= _CLEARLY_ASLEEP
        is_missing[self.kept] = False

        wanted = (pulls > tuning.STIRRING).nonzero()[0]
        room = max(tuning.SCREENED_GROWTH * int(is_used.sum()), tuning.SCREENED_COLUMNS // 2)
        is_far = tuning.FAR < state.distance < inf or whole.is_null(point.coefficients)
        if is_far and len(wanted) > room:  # most go back to sleep once the strongest are in
            wanted = np.sort(wanted[np.argpartition(-pulls[wanted], room)[:room]])
        if not (is_missing.any() or 0 < len(wanted) < tuning.SCREENED_SHARE * len(self.kept)):
            return state
        if len(wanted) > tuning.SCREENED_SHARE * whole.shape[0]:
            self.problem, self.kept = whole, np.arange(whole.shape[0])
        else:
            self.problem, self.kept = whole.narrowed(wanted), wanted
            point = Point(point.coefficients[wanted], point.value, point.gradient[wanted])
        is_confirmed = state.is_confirmed and not is_missing.any()
        return replace(state, point=point, is_confirmed=is_confirmed, earlier=None)
