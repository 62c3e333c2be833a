"""What the rounds so far suggest for the next one: its preconditioner, first step and length.

Nothing here affects whether a fit is right, only how soon.
"""

from math import inf, log

import multilogit._tuning as tuning
from multilogit._objective.problem import Problem
from multilogit._solver.costs import pass_cost
from multilogit._solver.lbfgs import Round
from multilogit._solver.local import LocalModel
from multilogit._solver.preconditioner import Advice, Preconditioner
from multilogit._solver.solution import Goal
from multilogit._solver.state import State, is_small

# A first step whose line search failed was too long by about this much, and none is shorter than
# the second figure.
_FAILED_STEP = 1e3
_SHORTEST_STEP = 1e-12


class Schedule:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._n_iterations, self._afforded = 0, 0.0
        python_share = tuning.ITERATION_COST / (tuning.ITERATION_COST + pass_cost(problem))
        self._head_lengths = [
            n + round(tuning.ROUND_CALLS * python_share) for n in tuning.HEAD_LENGTHS
        ]
        self._first_steps: dict[tuple[bool, bool], float] = {}
        # The best first step under a diagonal, which is small where correlations are strong.
        self._diagonal_step, self._worst_diagonal_step = tuning.DIAGONAL_FIRST_STEP, 1.0

    def advice(self, local: LocalModel, state: State, goal: Goal) -> Advice:
        return Advice(
            budget=self._budget(),
            ceiling=self._ceiling(state.distance, goal.tol),
            damping=self._damping(),
            bend=self._bend(local, state, goal),
            last_gain=goal.target * local.point.value,
        )

    def _budget(self) -> float:
        """What a preconditioner may cost, in iterations.

        It grows with the work spent and the ill-conditioning seen, so an easy problem never
        pays for a strong one, and a hard one always gets it in the end.
        """
        if is_small(self._problem):
            return tuning.SMALL_BUDGET
        conditioned = tuning.FIRST_BUDGET / self._worst_diagonal_step**0.5
        growth = tuning.BUDGET_GROWTH * self._n_iterations
        return min(conditioned, tuning.CONDITIONED_BUDGET) + growth

    def _ceiling(self, distance: float, tol: float) -> float:
        """The iterations that a head of all the columns would save, at the conditioning seen.

        A head that has been afforded once is never given up for a diagonal.
        """
        if not (self._problem.penalty.is_smooth and self._n_iterations):
            return 0.0
        distance = min(max(distance, tol), 1)
        # Iterations for each factor of e: by the first steps, or as taken so far if that is more.
        so_far = self._n_iterations / max(-log(distance), tuning.LEAST_PROGRESS)
        pace = max(self._worst_diagonal_step**-0.5, so_far)
        return max(pace * log(distance / tol) - tuning.HEAD_ITERATIONS, self._afforded)

    def _bend(self, local: LocalModel, state: State, goal: Goal) -> float:
        # Where F is flat, Newton's step can be long enough to meet walls before it has removed the
        # other slopes. Once that step promises nothing, it is safe to shorten it.
        is_caught = self._first_steps.get((True, False), 1.0) < tuning.CAUGHT_STEP
        if is_caught and state.first_decrement < tuning.EXHAUSTED * goal.tol * local.point.value:
            return tuning.FAR_BEND
        is_far = local.is_null or tuning.FAR < state.distance < inf
        most = tuning.FAR_BEND if is_far else tuning.NEAR_BEND
        return min(max(state.distance, tuning.LEAST_BEND), most)

    def _damping(self) -> float:
        if not (self._problem.penalty.is_smooth and self._problem.columns.has_uneven_rows):
            return tuning.DAMPING
        return min(max(tuning.DAMPING_BY_STEP * self._diagonal_step, tuning.LEAST_DAMPING), 1.0)

    def first_step(self, preconditioner: Preconditioner) -> float:
        default = tuning.DIAGONAL_FIRST_STEP if preconditioner.has_tail else 1.0
        return self._first_steps.get(_kind(preconditioner), default)

    def length(self, preconditioner: Preconditioner) -> int:
        """The iterations after which a fresh preconditioner is usually worth its price."""
        first, least = tuning.DIAGONAL_LENGTHS if preconditioner.has_tail else self._head_lengths
        if not self._n_iterations:
            return first
        learning = 0 if preconditioner.plan.joins_classes else self._n_iterations
        price = 0 if preconditioner.has_tail else _repaid(preconditioner)
        return max(least, int(price), int(tuning.LENGTH_GROWTH * learning))

    def is_spent(
        self, round_: Round, preconditioner: Preconditioner, trends: list[float], goal: float
    ) -> bool:
        """Whether a fresh round would do better than going on. `trends` estimate the excess."""
        promised = min(round_.first_decrement, 10 * round_.gain)
        if preconditioner.is_partial and round_.decrement < tuning.EXHAUSTED * promised:
            return True  # what is left lies outside this round's variables
        is_caught = round_.wasted_trials >= tuning.WASTED_TRIALS
        if is_caught and round_.gain > round_.decrement and not self._problem.penalty.is_smooth:
            return True
        restart = _repaid(preconditioner) + tuning.RESTART_ITERATIONS
        is_due = round_.n_iterations >= self.length(preconditioner)
        return is_due and _iterations_left(trends, goal) > restart

    def learn(self, round_: Round, preconditioner: Preconditioner) -> None:
        self._n_iterations += round_.n_iterations
        step = round_.best_first_step
        if step is None:
            step = self.first_step(preconditioner) / _FAILED_STEP
        step = max(step, _SHORTEST_STEP)
        self._first_steps[_kind(preconditioner)] = min(2 * step, 1.0)
        if preconditioner.has_tail:
            self._diagonal_step = step
            self._worst_diagonal_step = min(self._worst_diagonal_step, step)
        else:
            self._afforded = preconditioner.plan.price


def _repaid(preconditioner: Preconditioner) -> float:
    """The part of its price that a round should last for. A stale head is slow, however dear."""
    return min(preconditioner.plan.price, tuning.HEAD_ITERATIONS)


def _iterations_left(trends: list[float], goal: float) -> float:
    """How many more iterations would reach `goal` at the pace of the last few."""
    recent = trends[-tuning.PACE_WINDOW :]
    if not (0 < recent[-1] < recent[0] and goal):
        return inf
    return (len(recent) - 1) * log(recent[-1] / goal) / log(recent[0] / recent[-1])


def _kind(preconditioner: Preconditioner) -> tuple[bool, bool]:
    return preconditioner.plan.joins_classes, preconditioner.has_tail
