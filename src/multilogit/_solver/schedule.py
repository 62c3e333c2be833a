"""What the rounds so far suggest for the next one: its preconditioner, first step and length."""

import numpy as np

from multilogit._objective.problem import Problem
from multilogit._solver.preconditioner import Preconditioner


class Schedule:
    """Nothing here affects whether a fit is right, only how soon."""

    def __init__(self) -> None:
        self._n_iterations = 0
        self._first_steps: dict[tuple[bool, bool], float] = {}
        # The best first step under a diagonal, which is small where correlations are strong.
        self._diagonal_step = self._worst_diagonal_step = 1.0

    @property
    def budget(self) -> float:
        """What a preconditioner may cost, in iterations.

        It grows with the work spent and the ill-conditioning seen, so an easy problem never
        pays for a strong one, and a hard one always gets it in the end.
        """
        conditioning = min(3 * (self._worst_diagonal_step**-0.5 - 1), 18)
        return 3 + conditioning + 0.25 * self._n_iterations

    def damping(self, problem: Problem) -> float:
        """Most directions are flatter than the diagonal, above all if long rows inflate it."""
        if problem.has_l1 or not problem.columns.is_sparse:
            return 0.5
        return min(max(5 * self._diagonal_step, 0.03), 1.0)

    def first_step(self, preconditioner: Preconditioner) -> float:
        default = 1.0 if preconditioner.outside_head is None else 0.3
        return self._first_steps.get(_kind(preconditioner), default)

    def length(self, preconditioner: Preconditioner) -> int:
        """The iterations after which a fresh preconditioner is usually worth its price."""
        if not self._n_iterations:  # the curvature changes fastest at first
            return 3
        least = max(4, preconditioner.plan.price) if preconditioner.outside_head is None else 8
        # Correlations that the preconditioner misses are learned only within a round.
        misses_some = preconditioner.outside_head is not None or preconditioner.is_partial
        return int(max(least, 0.3 * self._n_iterations * misses_some))

    def learn(
        self, preconditioner: Preconditioner, n_iterations: int, best_first_step: float
    ) -> None:
        self._n_iterations += n_iterations
        step = max(best_first_step, 1e-12)
        self._first_steps[_kind(preconditioner)] = min(2 * step, 1.0)
        if preconditioner.outside_head is not None:
            self._diagonal_step = step
            self._worst_diagonal_step = min(self._worst_diagonal_step, step)


def iterations_left(estimates: list[float], goal: float) -> float:
    """How many more iterations would reach `goal` at the pace of the last few."""
    recent = estimates[-5:]
    if not 0 < recent[-1] < recent[0]:
        return np.inf
    return (len(recent) - 1) * np.log(recent[-1] / goal) / np.log(recent[0] / recent[-1])


def _kind(preconditioner: Preconditioner) -> tuple[bool, bool]:
    return preconditioner.plan.joins_classes, preconditioner.outside_head is None
