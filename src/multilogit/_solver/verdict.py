"""How a fit ends, given its state and what the certificate and the rows say of it."""

from dataclasses import replace

import numpy as np

from multilogit._objective.problem import Problem
from multilogit._solver.certificate import (
    could_be_stale,
    could_hide_an_outlier,
    is_within,
    moves_a_row,
    slopes_where_blurred,
)
from multilogit._solver.local import LocalModel
from multilogit._solver.preconditioner import Preconditioner
from multilogit._solver.separation import can_separate, find_separation
from multilogit._solver.solution import Goal, Outcome, Solution
from multilogit._solver.state import State

# A loss under this part of the lightest row's weight means that no row is misclassified.
_NO_ERROR = 1e-3


def early_verdict(local: LocalModel, state: State, goal: Goal) -> Solution | None:
    """Most fits that are done can show it without another preconditioner."""
    if state.distance < goal.unchecked:
        return solution_at(local.problem, state, Outcome.CONVERGED)
    if not (state.is_confirmed and state.distance <= goal.target) or can_separate(local):
        return None
    if np.any(local.problem.penalty.corner_curvature(local.point.coefficients)):
        return None  # only Newton's step shows whether that curvature lasts
    if could_be_stale(local, state.inflation, state.earlier):
        return None
    if could_hide_an_outlier(local, state.inflation, state.distance):
        return None
    is_done = is_within(local, state.distance, goal.target, goal.tol)
    return solution_at(local.problem, state, Outcome.CONVERGED) if is_done else None


def verdict(
    local: LocalModel, state: State, preconditioner: Preconditioner, goal: Goal, *, can_go_on: bool
) -> Solution | None:
    """The solution, or None to go on. `can_go_on` says that a finer precision is still untried."""
    problem, W = local.problem, local.point.coefficients
    is_cut_short = state.n_iterations >= goal.max_iter
    is_over = (is_cut_short or state.is_stuck) and not can_go_on

    has_no_error = local.point.value < _NO_ERROR * problem.lightest_weight
    if (state.distance <= goal.tol or state.is_stuck or has_no_error) and can_separate(local):
        last_move = W if state.earlier is None else W - state.earlier
        if found := find_separation(local, (preconditioner.newton_step(), last_move, W)):
            solution = solution_at(problem, state, Outcome.SEPARATED)
            is_final = found.is_proven or is_over
            return replace(solution, separating=found.columns) if is_final else None

    level = goal.tol if is_over else goal.target
    is_there = state.is_confirmed and is_within(local, state.distance, level, goal.tol)
    if is_there and can_separate(local):
        blurred = preconditioner.coordinates.head.blurred
        is_there = not slopes_where_blurred(preconditioner.gradient, blurred)
    if is_there and not preconditioner.has_tail:
        step = preconditioner.newton_step()
        is_there = not (problem.penalty.flattens_along(W, step) or moves_a_row(local, step))
    if is_there:
        return solution_at(problem, state, Outcome.CONVERGED)
    if not is_over:
        return None
    return solution_at(
        problem, state, Outcome.OUT_OF_ITERATIONS if is_cut_short else Outcome.STALLED
    )


def solution_at(problem: Problem, state: State, outcome: Outcome) -> Solution:
    coefficients = problem.penalty.exact(state.point.coefficients)
    return Solution(coefficients, state.point.value, outcome, state.distance, state.n_iterations)
