"""The loop: precondition, judge, run a round of L-BFGS, and repeat."""

from dataclasses import replace
from math import inf

import numpy as np

import multilogit._tuning as tuning
from multilogit._objective.problem import Problem
from multilogit._solver.certificate import Certificate, History, resolves
from multilogit._solver.lbfgs import Round
from multilogit._solver.local import LocalModel
from multilogit._solver.preconditioner import Preconditioner, precondition
from multilogit._solver.rehearsal import rehearsals
from multilogit._solver.schedule import Schedule
from multilogit._solver.screening import Screen
from multilogit._solver.solution import Goal, Outcome, Solution
from multilogit._solver.state import State, evaluate_as
from multilogit._solver.verdict import early_verdict, solution_at, verdict
from multilogit._typing import Array

# A decrement under this part of F can't be turned into a gain.
_UNREACHABLE = 1e-18


def descend(problem: Problem, start: Array | None, goal: Goal) -> Solution:
    screen = Screen(problem)
    if report := goal.report:
        goal = replace(goal, report=lambda distance, W: report(distance, screen.widened(W)))
    state = State.first(screen.problem, None if start is None else start[screen.columns])
    if state.point.value:
        solution = _loop(screen, state, goal, may_rehearse=start is None)
    else:  # masks leave every row only its own class
        solution = solution_at(screen.problem, replace(state, distance=0.0), Outcome.CONVERGED)
    separating = None if solution.separating is None else screen.columns[solution.separating]
    return replace(
        solution, coefficients=screen.widened(solution.coefficients), separating=separating
    )


def _loop(screen: Screen, state: State, goal: Goal, *, may_rehearse: bool) -> Solution:
    schedule, history = Schedule(screen.problem), History()
    while True:
        state = screen.update(state)
        problem = screen.problem
        state = replace(state, point=problem.penalty.least(state.point))
        local = LocalModel(problem, state.point)
        if solution := early_verdict(local, state, goal):
            return solution

        preconditioner = precondition(local, schedule.advice(local, state, goal))
        round_ = Round(local, preconditioner)
        certificate = Certificate(local, history, preconditioner.is_newton, preconditioner.unknown)
        distance = certificate.afresh(state.distance, round_.decrement, preconditioner.has_tail)
        is_confirmed = certificate.is_newton or (state.is_confirmed and state.distance < inf)
        state = replace(state, distance=distance, is_confirmed=is_confirmed)
        needs_float64 = _needs_float64(local, state, preconditioner, goal)
        if solution := verdict(local, state, preconditioner, goal, can_go_on=needs_float64):
            return solution
        if needs_float64:
            state = state.in_float64(problem)
            continue

        distance, is_stopped = _run(round_, state, preconditioner, certificate, schedule, goal)
        state = state.after(round_, distance, preconditioner, goal.tol)
        if is_stopped:
            return solution_at(problem, state, Outcome.STOPPED)
        schedule.learn(round_, preconditioner)
        if may_rehearse and (rehearsed := _rehearsed(local, state, round_, preconditioner, goal)):
            state, history = rehearsed, History()
        may_rehearse = False
        del round_, preconditioner, certificate  # the next ones need their memory


def _run(
    round_: Round,
    state: State,
    preconditioner: Preconditioner,
    certificate: Certificate,
    schedule: Schedule,
    goal: Goal,
) -> tuple[float, bool]:
    """Run the round. Returns the distance at its end, and whether the report stopped it."""
    # If F is there already, some coefficient is not: go well past it.
    has_lingered = state.settled is not None and state.settled[0] < state.n_iterations
    past = state.distance / tuning.WELL_PAST[has_lingered]
    aim = goal.target if state.distance > goal.target else past
    if certificate.is_newton:
        aim /= tuning.NEWTON_AIM
    distance, is_stopped, trends = state.distance, False, []

    def should_stop(previous_decrement: float, gain: float) -> bool:
        nonlocal distance, is_stopped
        point, decrement = round_.point, round_.decrement
        certificate.history.record(previous_decrement, gain)
        trends.append(certificate.trend(decrement) / point.value)
        distance, wanted = trends[-1], max(aim, goal.tol)
        if 2 * decrement <= wanted * point.value:
            distance = certificate.excess(point, decrement, wanted * point.value) / point.value
        is_stopped = bool(goal.report and goal.report(distance, point.coefficients))
        if distance <= aim and (certificate.is_newton or state.n_iterations + len(trends) > 1):
            return True
        if not resolves(certificate.local, max(goal.target, decrement / point.value)):
            return True  # from here on it would only chase rounding errors
        return is_stopped or schedule.is_spent(round_, preconditioner, trends, aim)

    longest = tuning.LONGEST_ROUND * schedule.length(preconditioner)
    most = min(longest, goal.max_iter - state.n_iterations)
    round_.run(most, schedule.first_step(preconditioner), should_stop)
    value = round_.point.value
    if not round_.n_iterations or round_.first_decrement < _UNREACHABLE * value:
        # No step gains anything, so past gains say nothing more.
        certificate.history.clear()
        distance = certificate.excess(round_.point, round_.decrement, inf) / value
    return distance, is_stopped


def _rehearsed(
    local: LocalModel, state: State, first: Round, preconditioner: Preconditioner, goal: Goal
) -> State | None:
    """The state after solving easier problems, if the `first` round calls for any."""
    start, n_iterations = state.point.coefficients, state.n_iterations
    for stage in rehearsals(
        local, preconditioner.plan, first.best_first_step or 0.0, state.distance
    ):
        allowance = min((goal.max_iter - n_iterations) // 2, stage.max_iter)
        easier = Goal(stage.tol, stage.tol, allowance, unchecked=tuning.REHEARSED * stage.tol)
        solution = descend(stage.problem, start, easier)
        if solution.outcome is Outcome.SEPARATED:  # it has run too far for that to show again
            return None
        start = stage.finish(solution.coefficients)
        n_iterations += solution.n_iterations
    if start is state.point.coefficients:
        return None
    point = evaluate_as(local.problem, start, np.result_type(start, local.dtype))
    best = point if point.value < state.point.value else state.point
    return replace(state, point=best, n_iterations=n_iterations, is_confirmed=False)


def _needs_float64(
    local: LocalModel, state: State, preconditioner: Preconditioner, goal: Goal
) -> bool:
    if local.dtype == np.float64:
        return False
    expected = max(goal.target, min(state.distance, 1) * tuning.ROUND_PROGRESS)
    next_level = min(state.distance, expected)
    is_enough = preconditioner.coordinates.head.is_resolved and resolves(local, next_level)
    return not is_enough or state.fruitless_rounds > 0
