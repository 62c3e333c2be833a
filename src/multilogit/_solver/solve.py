"""The outer loop: check, precondition, run a round of L-BFGS, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from math import inf

import numpy as np

import multilogit._tuning as tuning
from multilogit._objective.problem import Problem
from multilogit._solver.certificate import (
    Certificate,
    History,
    could_hide_an_outlier,
    is_within,
    moves_a_row,
    resolves,
)
from multilogit._solver.lbfgs import Round
from multilogit._solver.local import LocalModel
from multilogit._solver.preconditioner import Preconditioner, precondition
from multilogit._solver.rehearsal import rehearsals
from multilogit._solver.schedule import Schedule
from multilogit._solver.separation import can_separate, find_separation
from multilogit._solver.state import State, evaluate_as, is_small
from multilogit._typing import Array

__all__ = ["Outcome", "Solution", "is_small", "solve"]

# Given the distance and the coefficients after each iteration; returns True to stop the fit.
type Report = Callable[[float, Array], bool | None]

# Small problems are polished to tol³, but float64 can't go below this.
_FINEST = 1e-22
# A decrement under this part of F can't be turned into a gain.
_UNREACHABLE = 1e-18
# A loss under this part of the lightest row's weight means that no row is misclassified.
_NO_ERROR = 1e-3


class Outcome(Enum):
    CONVERGED = auto()
    OUT_OF_ITERATIONS = auto()
    STALLED = auto()
    SEPARATED = auto()
    STOPPED = auto()


@dataclass(frozen=True)
class Solution:
    coefficients: Array
    value: float
    outcome: Outcome
    suboptimality: float
    n_iterations: int
    # If separated, the working columns that run away, the fastest first.
    separating: Array | None = None


@dataclass(frozen=True)
class _Goal:
    tol: float
    target: float  # the distance aimed for, which is at most `tol`
    max_iter: int
    report: Report | None


def solve(
    problem: Problem,
    start: Array | None,
    *,
    tol: float,
    max_iter: int,
    report: Report | None = None,
) -> Solution:
    """Minimize `problem` to within `tol` of its optimum, relatively, or say why not."""
    goal = _Goal(
        tol, min(tol, max(tol**3, _FINEST)) if is_small(problem) else tol, max_iter, report
    )
    state, history = State.first(problem, start), History()
    schedule, may_rehearse = Schedule(problem, is_small(problem)), start is None
    earlier, inflation = state.point.coefficients, 1.0
    while True:
        local = LocalModel(problem, problem.penalty.least(state.point))
        state = replace(state, point=local.point)
        may_separate = can_separate(local)
        # Most fits that are done can show it without another preconditioner.
        if (
            state.is_confirmed
            and not may_separate
            and _has_arrived(local, state, goal)
            and not could_hide_an_outlier(local, inflation, state.distance)
        ):
            return _solution(problem, state, Outcome.CONVERGED)

        preconditioner = precondition(
            local,
            budget=schedule.budget,
            damping=schedule.damping,
            bend=min(max(state.distance, tuning.LEAST_BEND), tuning.L1_BEND),
            goal=goal.target * local.point.value,
        )
        round_ = Round(local, preconditioner)
        certificate = Certificate(local, history, preconditioner.is_newton, preconditioner.unknown)
        if preconditioner.is_newton or state.distance == inf:
            distance = certificate.trend(round_.decrement) / local.point.value
            state = replace(state, distance=distance, is_confirmed=preconditioner.is_newton)

        is_over = state.is_stuck or state.n_iterations >= max_iter
        has_no_error = local.point.value < _NO_ERROR * problem.lightest_weight
        separation, inflation = None, preconditioner.coordinates.head.inflation
        if may_separate and (state.distance <= tol or state.is_stuck or has_no_error):
            W = local.point.coefficients
            separation = find_separation(local, (preconditioner.newton_step(), W - earlier, W))
        if separation and (separation.is_proven or (is_over and local.dtype == np.float64)):
            return replace(
                _solution(problem, state, Outcome.SEPARATED), separating=separation.columns
            )
        if (
            state.is_confirmed
            and not separation
            and _has_arrived(local, state, goal)
            and (preconditioner.has_tail or not moves_a_row(local, preconditioner.newton_step()))
        ):
            return _solution(problem, state, Outcome.CONVERGED)
        if _needs_float64(local, state, preconditioner, goal):
            state = state.in_float64(problem)
        elif is_over:
            outcome = (
                Outcome.OUT_OF_ITERATIONS if state.n_iterations >= max_iter else Outcome.STALLED
            )
            is_enough = state.is_confirmed and is_within(local, state.distance, tol, tol)
            return _solution(problem, state, Outcome.CONVERGED if is_enough else outcome)
        else:
            earlier = local.point.coefficients
            distance, is_stopped = _run(round_, state, preconditioner, certificate, schedule, goal)
            state = state.after(round_, distance, preconditioner.is_newton, tol)
            if is_stopped:
                return _solution(problem, state, Outcome.STOPPED)
            schedule.learn(round_, preconditioner)
            if may_rehearse and (
                better := _rehearsed(problem, state, round_, preconditioner, goal)
            ):
                state, history = better, History()
            may_rehearse = False
        del round_, preconditioner, certificate  # the next ones need their memory


def _run(
    round_: Round,
    state: State,
    preconditioner: Preconditioner,
    certificate: Certificate,
    schedule: Schedule,
    goal: _Goal,
) -> tuple[float, bool]:
    """Run the round. Returns the distance at its end, and whether the report stopped it."""
    # If F is there already, some coefficient is not: go well past it.
    aim = goal.target if state.distance > goal.target else state.distance / tuning.WELL_PAST
    distance, is_stopped, trends = state.distance, False, []

    def should_stop(previous_decrement: float, gain: float) -> bool:
        nonlocal distance, is_stopped
        point, decrement = round_.point, round_.decrement
        certificate.history.record(previous_decrement, gain)
        trends.append(certificate.trend(decrement) / point.value)
        wanted = max(aim, goal.tol)
        distance = trends[-1]
        if min(distance, 2 * decrement / point.value) <= wanted:
            distance = certificate.excess(point, decrement, wanted * point.value) / point.value
        is_stopped = bool(goal.report and goal.report(distance, point.coefficients))
        if distance <= aim and (certificate.is_newton or state.n_iterations + len(trends) > 1):
            return True
        return is_stopped or schedule.is_spent(round_, preconditioner, trends, aim)

    most = min(
        tuning.LONGEST_ROUND * schedule.length(preconditioner), goal.max_iter - state.n_iterations
    )
    round_.run(most, schedule.first_step(preconditioner), should_stop)
    value = round_.point.value
    if not round_.n_iterations or round_.first_decrement < _UNREACHABLE * value:
        # No step gains anything, so past gains say nothing more.
        certificate.history.clear()
        distance = certificate.excess(round_.point, round_.decrement, inf) / value
    return distance, is_stopped


def _rehearsed(
    problem: Problem, state: State, round_: Round, preconditioner: Preconditioner, goal: _Goal
) -> State | None:
    """The state after solving easier problems first, if any is called for."""
    if state.distance < tuning.REHEARSAL_DISTANCE or state.point.coefficients.dtype != np.float32:
        return None
    start, n_iterations = state.point.coefficients, state.n_iterations
    for stage in rehearsals(problem, preconditioner.plan, round_.best_first_step or 0.0):
        allowance = min((goal.max_iter - n_iterations) // 2, stage.max_iter)
        solution = solve(stage.problem, start, tol=stage.tol, max_iter=allowance)
        start, n_iterations = solution.coefficients, n_iterations + solution.n_iterations
    if start is state.point.coefficients:
        return None
    point = evaluate_as(problem, start, np.dtype(np.float32))
    best = point if point.value < state.point.value else state.point
    return replace(state, point=best, n_iterations=n_iterations)


def _has_arrived(local: LocalModel, state: State, goal: _Goal) -> bool:
    return is_within(local, state.distance, goal.target, goal.tol)


def _needs_float64(
    local: LocalModel, state: State, preconditioner: Preconditioner, goal: _Goal
) -> bool:
    if local.dtype == np.float64:
        return False
    next_level = min(
        state.distance, max(goal.target, min(state.distance, 1) * tuning.ROUND_PROGRESS)
    )
    is_enough = preconditioner.coordinates.head.is_resolved and resolves(local, next_level)
    return not is_enough or state.fruitless_rounds > 0


def _solution(problem: Problem, state: State, outcome: Outcome) -> Solution:
    coefficients = problem.penalty.exact(state.point.coefficients)
    return Solution(coefficients, state.point.value, outcome, state.distance, state.n_iterations)
