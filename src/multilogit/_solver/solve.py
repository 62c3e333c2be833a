"""The outer loop: precondition, run a round of L-BFGS, check, and repeat."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from multilogit._objective.problem import Point, Problem
from multilogit._solver.coordinates import centre
from multilogit._solver.costs import T
from multilogit._solver.lbfgs import Round
from multilogit._solver.local import LocalModel
from multilogit._solver.preconditioner import Preconditioner, precondition
from multilogit._solver.stopping import SAFETY, DiagonalBound, History, has_unfitted, is_separated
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
    search = _Search(problem, _starting_point(problem, start), tol, max_iter, report)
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
        self, problem: Problem, point: Point, tol: float, max_iter: int, report: Callable[[float], None]
    ) -> None:
        self.problem, self.point, self.tol = problem, point, tol
        self._max_iter, self._report = max_iter, report
        self._target = min(tol, max(tol**3, 1e-22)) if is_small(problem) else tol
        self.estimate = np.inf
        self.n_iterations = 0
        self._history = History()
        # Whether `estimate` comes from the history, so that no fresh Hessian would better it.
        self._is_confirmed = False
        # The best first step of the last round, for each kind of plan.
        self._first_steps: dict[tuple[bool, bool], float] = {}
        self._worst_diagonal_step = 1.0
        self._fruitless_rounds = 0
        # The iteration and the value at which F came within `tol`.
        self._settled: tuple[int, float] | None = None

    def run(self) -> Outcome:
        while not self._separates_all_rows():
            local = LocalModel(self.problem, self.point)
            if self._is_confirmed and self._is_finished(local, self._target):
                return Outcome.SEPARATED if is_separated(local) else Outcome.CONVERGED
            preconditioner = precondition(local, self._budget(), wall_all=self._fruitless_rounds > 0)
            round_ = Round(local, preconditioner.coordinates)
            if preconditioner.is_exact:
                self.estimate = SAFETY * round_.decrement / self.point.value
                if self._is_finished(local, self._target):
                    return Outcome.SEPARATED if is_separated(local) else Outcome.CONVERGED
            if local.dtype == np.float32 and self._needs_float64(local, preconditioner):
                self.point = self.problem.evaluate(self.point.coefficients.astype(np.float64))
                self._is_confirmed, self._fruitless_rounds = False, 0
            elif self._must_end(preconditioner):
                return self._verdict(local, preconditioner)
            else:
                self._run(round_, local, preconditioner)
        return Outcome.SEPARATED

    def _budget(self) -> float:
        """What a preconditioner may cost, in iterations. It grows with the work spent and the
        ill-conditioning seen, so an easy problem never pays for a strong one, and a hard one
        always gets it in the end."""
        if is_small(self.problem):
            return 100
        conditioning = min(T("HARD", 2) / self._worst_diagonal_step**0.5, T("HMAX", 16))
        return T("B0", 1) + conditioning + T("B1", 0.3) * self.n_iterations

    def _run(self, round_: Round, local: LocalModel, preconditioner: Preconditioner) -> None:
        plan, outside_head = preconditioner.plan, preconditioner.outside_head
        bound = None if outside_head is None else DiagonalBound(local, outside_head)
        # If F is there already, some coefficient is not: go well past it.
        goal = self._target if self.estimate > self._target else self.estimate / 30

        def update_estimate(is_last: bool) -> bool:
            value = round_.point.value
            if preconditioner.is_exact:
                excess = SAFETY * round_.decrement
            else:
                excess = self._history.excess(round_.decrement)
            is_solved = excess <= goal * value
            if bound is not None and (is_solved or is_last):
                excess = max(excess, bound.excess(round_.point))
            self.estimate = excess / value
            # What is left once the round's own variables are spent needs new coordinates.
            return self.estimate <= goal or (is_solved and round_.decrement < 1e-5 * round_.first_decrement)

        def should_stop(previous_decrement: float, gain: float) -> bool:
            self._history.record(previous_decrement, gain)
            is_done = update_estimate(is_last=False)
            self._report(self.estimate)
            return is_done and (preconditioner.is_exact or self.n_iterations + round_.n_iterations > 1)

        kind = (plan.joins_classes, outside_head is None)
        first_step = self._first_steps.get(kind, 1.0 if outside_head is None else 0.3)
        length = max(T("L0", 3) if outside_head is None else T("L3", 8), plan.price * T("L1", 1), self.n_iterations * T("L2", 0.2))
        if not self.n_iterations:  # the curvature changes fastest at first
            length = T("LF", 3)
        round_.run(min(int(length), self._max_iter - self.n_iterations), first_step, should_stop)
        if not round_.n_iterations:
            self._history = History()
        if not round_.n_iterations or self.estimate > goal:
            update_estimate(is_last=self.estimate <= self.tol or not round_.n_iterations)
        if T("DEBUG", 0): print(plan, local.dtype, preconditioner.coordinates.size, round_.n_iterations, f"step {round_.best_first_step:.3f} {round_.point.value / T('FSTAR', 1) - 1:.1e} dec {round_.decrement/round_.point.value:.1e} est {self.estimate:.1e}")

        self._first_steps[kind] = float(np.clip(round_.best_first_step * T("FS", 1.5), 1e-4, 1))
        if outside_head is not None:
            self._worst_diagonal_step = min(self._worst_diagonal_step, self._first_steps[kind])
        noise = np.finfo(local.dtype).eps * self.point.value
        is_fruitful = round_.gain > noise or round_.first_decrement > 4 * round_.decrement > 1e-28 * self.point.value
        self._fruitless_rounds = 0 if is_fruitful else self._fruitless_rounds + 1
        self._is_confirmed = not preconditioner.is_exact and round_.n_iterations > 0
        self.n_iterations += round_.n_iterations
        self.point = round_.point
        if self._settled and self.point.value < self._settled[1] * (1 - self.tol):
            self._settled = None
        if not self._settled and self.estimate <= self.tol:
            self._settled = (self.n_iterations, self.point.value)

    def _is_finished(self, local: LocalModel, target: float) -> bool:
        if self.estimate > target or (local.dtype == np.float32 and not _resolves(local, target)):
            return False
        return not has_unfitted(local, self.tol)

    def _needs_float64(self, local: LocalModel, preconditioner: Preconditioner) -> bool:
        next_level = min(self.estimate, max(self._target, min(self.estimate, 1) / 100))
        return not (preconditioner.is_resolved and _resolves(local, next_level)) or self._fruitless_rounds > 0

    def _must_end(self, preconditioner: Preconditioner) -> bool:
        # Once F has settled, what remains may be a coefficient that never will.
        patience = np.inf if self._settled is None else 2 * self._settled[0] + 60
        return self.n_iterations >= min(self._max_iter, patience) or self._fruitless_rounds >= _FRUITLESS_ROUNDS

    def _verdict(self, local: LocalModel, preconditioner: Preconditioner) -> Outcome:
        is_cut_short = self.n_iterations >= self._max_iter
        if (not is_cut_short or self.estimate <= self.tol) and is_separated(local):
            return Outcome.SEPARATED
        is_credible = preconditioner.is_exact or not is_cut_short or self.n_iterations > 1
        if is_credible and self._is_finished(local, self.tol):
            return Outcome.CONVERGED
        return Outcome.OUT_OF_ITERATIONS if is_cut_short else Outcome.STALLED

    def _separates_all_rows(self) -> bool:
        """With no penalty, a total loss below any one row's error proves complete separation."""
        problem = self.problem
        return self.point.value < 1e-3 * problem.lightest_weight and bool(problem.is_unpenalized.all())


def _resolves(local: LocalModel, level: float) -> bool:
    """Whether float32 can tell a relative distance of `level` from none."""
    value = local.point.value
    # The last term is what the floor on the logits adds to the loss.
    noise = 1e3 * local.rounding_excess + 1e-10 * value + 1e-15 * local.problem.n_rows
    return noise <= level * value
