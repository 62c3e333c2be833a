"""The outer loop: precondition, run a round of L-BFGS, check, and repeat."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from multilogit._objective.problem import Point, Problem
from multilogit._solver.coordinates import centre
from multilogit._solver.lbfgs import Round
from multilogit._solver.local import LocalModel
from multilogit._solver.preconditioner import Preconditioner, precondition
from multilogit._solver.rehearsal import Rehearsal, rehearsals
from multilogit._solver.schedule import Schedule, iterations_left
from multilogit._solver.stopping import (
    SAFETY,
    HiddenGain,
    History,
    PenaltyBound,
    has_unfitted,
    is_separated,
    resolves,
    separates_all_rows,
)
from multilogit._typing import Array

# Rows × coefficients up to which a fit is polished to rounding level, because that is nearly free.
_SMALL = 10_000
_FRUITLESS_ROUNDS = 3


class Outcome(Enum):
    CONVERGED = auto()
    OUT_OF_ITERATIONS = auto()
    STALLED = auto()
    SEPARATED = auto()


@dataclass
class Solution:
    coefficients: Array
    value: float
    outcome: Outcome
    suboptimality: float
    n_iterations: int


def is_small(problem: Problem) -> bool:
    return problem.n_rows * problem.shape[0] * problem.shape[1] <= _SMALL


def solve(
    problem: Problem,
    start: Array | None,
    *,
    tol: float,
    max_iter: int,
    report: Callable[[float], None] = lambda suboptimality: None,
) -> Solution:
    """Minimize `problem` to within `tol` of its optimum, relatively, or say why not."""
    search = _Search(problem, start, tol, max_iter, report)
    outcome = search.run()
    report(search.estimate)
    point = search.point
    return Solution(point.coefficients, point.value, outcome, search.estimate, search.n_iterations)


def _starting_point(problem: Problem, start: Array | None) -> Point:
    penalties = (problem.l1 + problem.l2)[~problem.is_unpenalized]
    is_extreme = problem.columns.is_rescaled or ((penalties < 1e-15) | (penalties > 1e15)).any()
    dtype = np.float64 if is_extreme or is_small(problem) else np.float32
    # A start from other data can be arbitrarily bad, and worse than none.
    if start is not None and (np.abs(start).T * problem.columns.reach).max() < 1e15:
        point = problem.evaluate(centre(start.astype(dtype, order="C"), problem.is_centred))
        if point.value <= problem.null_value:
            return point
    return problem.evaluate(problem.null_model().astype(dtype))


class _Search:
    """The state that outlives a round. `estimate` is the current one of (F − F*) / F*."""

    def __init__(
        self,
        problem: Problem,
        start: Array | None,
        tol: float,
        max_iter: int,
        report: Callable[[float], None] = lambda suboptimality: None,
    ) -> None:
        self.problem, self.point = problem, _starting_point(problem, start)
        self.estimate, self.n_iterations, self._is_cold = np.inf, 0, start is None
        self._tol, self._max_iter, self._report = tol, max_iter, report
        self._target = min(tol, max(tol**3, 1e-22)) if is_small(problem) else tol
        self._history, self._schedule = History(), Schedule()
        # Whether `estimate` stands until the point moves. Newton's is renewed with its Hessian.
        self._is_confirmed = False
        self._fruitless_rounds, self._lowest = 0, np.inf
        # The iteration and the value at which F came within `tol`.
        self._settled: tuple[int, float] | None = None

    def run(self) -> Outcome:
        while not separates_all_rows(self.problem, self.point):
            self.point = self.problem.least_penalized(self.point)
            local = LocalModel(self.problem, self.point)
            if self._is_confirmed and self._is_within(self._target, local):
                return self._verdict(local, is_within_tol=True)

            preconditioner = precondition(
                local,
                budget=100 if is_small(self.problem) else self._schedule.budget,
                damping=self._schedule.damping(self.problem),
                wall_all=self._fruitless_rounds > 0,
            )
            round_ = Round(local, preconditioner.coordinates)
            if preconditioner.is_exact or self.estimate == np.inf:
                self.estimate = SAFETY * round_.decrement / self.point.value
            if preconditioner.is_exact and self._is_within(self._target, local):
                return self._verdict(local, is_within_tol=True)

            if local.dtype == np.float32 and self._needs_float64(local, preconditioner):
                precise = centre(
                    self.point.coefficients.astype(np.float64), self.problem.is_centred
                )
                self.point = self.problem.evaluate(precise)
                self._is_confirmed, self._fruitless_rounds, self._lowest = False, 0, np.inf
            elif self._must_end():
                is_credible = preconditioner.is_exact or self._is_confirmed
                return self._verdict(local, is_credible and self._is_within(self._tol, local))
            else:
                self._run(round_, local, preconditioner)
                self._take_stock(round_, preconditioner)
            del round_, preconditioner  # the next ones need their memory
        return Outcome.SEPARATED

    def _run(self, round_: Round, local: LocalModel, preconditioner: Preconditioner) -> None:
        # Under L1, walls and the working set hide correlations within the head too.
        unknown = True if self.problem.has_l1 else preconditioner.outside_head
        hidden = None if unknown is None else HiddenGain(local, unknown)
        bound = None if preconditioner.is_exact else PenaltyBound.of(local)
        # If F is there already, some coefficient is not: go well past it.
        goal = self._target if self.estimate > self._target else self.estimate / 8
        length, estimates = self._schedule.length(preconditioner), []

        def update_estimate(level: float) -> None:
            """The two bounds are dear to compute, and matter only near `level`."""
            excess, value = SAFETY * round_.decrement, round_.point.value
            if not preconditioner.is_exact:
                excess = self._history.excess(round_.decrement)
            estimates.append(excess / value)
            if bound and 2 * round_.decrement <= level * value < excess:
                excess = min(excess, max(2 * round_.decrement, bound.at(round_.point)))
            elif hidden is not None and excess <= level * value:
                excess = max(excess, hidden.at(round_.point))
            self.estimate = excess / value

        def should_stop(previous_decrement: float, gain: float) -> bool:
            self._history.record(previous_decrement, gain)
            update_estimate(max(goal, self._tol))
            self._report(self.estimate)
            if self.estimate <= goal:
                return preconditioner.is_exact or self.n_iterations + round_.n_iterations > 1
            promised = min(round_.first_decrement, 10 * round_.gain)
            if preconditioner.is_partial and round_.decrement < 1e-3 * promised:
                return True  # what is left lies outside this round's variables
            is_due = round_.n_iterations >= length
            return is_due and iterations_left(estimates, goal) > preconditioner.plan.price

        most = min(2 * length, self._max_iter - self.n_iterations)
        round_.run(most, self._schedule.first_step(preconditioner), should_stop)
        if not round_.n_iterations or round_.first_decrement < 1e-18 * round_.point.value:
            # No step gains anything, so past gains say nothing more.
            self._history = History()
            update_estimate(np.inf)

    def _take_stock(self, round_: Round, preconditioner: Preconditioner) -> None:
        is_first, self.point = not self.n_iterations, round_.point
        self.n_iterations += round_.n_iterations
        self._schedule.learn(preconditioner, round_.n_iterations, round_.best_first_step)
        self._is_confirmed = not preconditioner.is_exact and (
            self.n_iterations > 1 or not round_.n_iterations
        )

        value = self.point.value
        has_gained = round_.gain > np.finfo(self.point.coefficients.dtype).eps * value
        has_flattened = round_.first_decrement > 4 * round_.decrement > 1e-28 * value
        has_risen = value > self._lowest * (1 + 1e-6)  # only rounding can do that
        is_fruitful = (has_gained or has_flattened) and not has_risen
        self._fruitless_rounds = 0 if is_fruitful else self._fruitless_rounds + 1
        self._lowest = min(self._lowest, value)
        if self._settled and value < self._settled[1] * (1 - self._tol):
            self._settled = None
        if not self._settled and self.estimate <= self._tol:
            self._settled = (self.n_iterations, value)

        is_far = self.estimate > 0.1 and self.point.coefficients.dtype == np.float32
        if is_first and is_far and self._is_cold:
            self._rehearse(rehearsals(self.problem, preconditioner.plan, round_.best_first_step))

    def _rehearse(self, stages: Iterator[Rehearsal]) -> None:
        start = self.point.coefficients
        for stage in stages:
            allowance = min((self._max_iter - self.n_iterations) // 2, stage.max_iter)
            search = _Search(stage.problem, start, stage.tol, allowance)
            search.run()
            start = search.point.coefficients
            self.n_iterations += search.n_iterations
        if start is not self.point.coefficients:
            point = self.problem.evaluate(start.astype(np.float32))
            if point.value < self.point.value:
                self.point, self._history = point, History()

    def _is_within(self, level: float, local: LocalModel) -> bool:
        if self.estimate > level or (local.dtype == np.float32 and not resolves(local, level)):
            return False
        return not has_unfitted(local, self._tol)

    def _needs_float64(self, local: LocalModel, preconditioner: Preconditioner) -> bool:
        next_level = min(self.estimate, max(self._target, min(self.estimate, 1) / 100))
        is_enough = preconditioner.is_resolved and resolves(local, next_level)
        return not is_enough or self._fruitless_rounds > 0

    def _must_end(self) -> bool:
        # Once F has settled, what remains may be a coefficient that never will.
        patience = np.inf if self._settled is None else 2 * self._settled[0] + 100
        is_stuck = self._fruitless_rounds >= _FRUITLESS_ROUNDS
        return is_stuck or self.n_iterations >= min(self._max_iter, patience)

    def _verdict(self, local: LocalModel, is_within_tol: bool) -> Outcome:
        is_cut_short = self.n_iterations >= self._max_iter
        if (self.estimate <= self._tol or not is_cut_short) and is_separated(local):
            return Outcome.SEPARATED
        if is_within_tol:
            return Outcome.CONVERGED
        return Outcome.OUT_OF_ITERATIONS if is_cut_short else Outcome.STALLED
