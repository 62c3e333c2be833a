"""All that one round of a fit hands to the next."""

from dataclasses import dataclass
from math import inf

import numpy as np

from multilogit._objective.point import Point
from multilogit._objective.problem import Problem
from multilogit._solver.coordinates import centring
from multilogit._solver.lbfgs import Round
from multilogit._solver.preconditioner import Preconditioner
from multilogit._typing import Array

# Rows × coefficients up to which a fit is polished to rounding level, because that is nearly free.
_SMALL = 10_000
# Penalties, and logits at the start, beyond this or its inverse would leave float32's range.
_EXTREME = 1e15
# Only rounding can raise F by this part, and no decrement under the second part of F is real.
_RISE = 1e-6
_NO_DECREMENT = 1e-28
# A fit is given up after this many rounds in a row that achieve nothing. Once F is within `tol`,
# it gets as many iterations again and this many more, for a coefficient that may never settle.
_FRUITLESS_ROUNDS = 3
_GRACE_ITERATIONS = 100
# It gets this many times as long while its estimate is back above `tol`, since to end then warns.
_RELAPSE_GRACE = 5


def is_small(problem: Problem) -> bool:
    return problem.n_rows * problem.shape[0] * problem.shape[1] <= _SMALL


@dataclass(frozen=True)
class State:
    point: Point
    # The estimate of (F − F*) / F*, and whether it stands without a fresh Hessian.
    distance: float = inf
    is_confirmed: bool = False
    n_iterations: int = 0
    fruitless_rounds: int = 0
    lowest_value: float = inf
    # The iteration and the value at which F came within `tol`.
    settled: tuple[int, float] | None = None
    has_relapsed: bool = False
    # Where the last round began, its decrement there, and how collinear it found the columns.
    earlier: Array | None = None
    first_decrement: float = inf
    inflation: float = 1.0

    @classmethod
    def first(cls, problem: Problem, start: Array | None) -> State:
        """At `start`, unless that is worse than none, as one from other data can be."""
        penalties = (problem.penalty.l1 + problem.penalty.l2)[~problem.penalty.is_absent]
        is_extreme = len(penalties) and max(penalties.max(), 1 / penalties.min()) > _EXTREME
        is_precise = is_extreme or problem.columns.is_rescaled or is_small(problem)
        dtype = np.dtype(np.float64 if is_precise else np.float32)
        if start is not None and np.abs(start.T * problem.columns.reach).max() < _EXTREME:
            point = evaluate_as(problem, start, dtype)
            if point.value <= problem.null_value:
                return cls(point)
        return cls(problem.evaluate(problem.null_model().astype(dtype)))

    def in_float64(self, problem: Problem) -> State:
        exact = problem.penalty.exact(self.point.coefficients)
        point = evaluate_as(problem, exact, np.dtype(np.float64))
        return State(point, self.distance, n_iterations=self.n_iterations, settled=self.settled)

    def after(
        self, round_: Round, distance: float, preconditioner: Preconditioner, tol: float
    ) -> State:
        point, n_iterations = round_.point, self.n_iterations + round_.n_iterations
        has_gained = round_.gain > np.finfo(point.coefficients.dtype).eps * point.value
        has_flattened = round_.first_decrement > 4 * round_.decrement > _NO_DECREMENT * point.value
        if point.coefficients.dtype == np.float32:
            # Its rounding can outweigh a weak L1, and lead each round down a slope that the next
            # undoes.
            has_flattened &= 2 * round_.first_decrement < self.first_decrement
        has_risen = point.value > self.lowest_value * (1 + _RISE)
        is_fruitful = (has_gained or has_flattened) and not has_risen
        settled = self.settled
        if not settled or point.value < settled[1] * (1 - tol):
            settled = (n_iterations, point.value) if distance <= tol else None
        return State(
            point=point,
            distance=distance,
            # One iteration is too little history, unless no step could gain anything.
            is_confirmed=not preconditioner.is_newton
            and (n_iterations > 1 or not round_.n_iterations),
            n_iterations=n_iterations,
            fruitless_rounds=0 if is_fruitful else self.fruitless_rounds + 1,
            lowest_value=min(self.lowest_value, point.value),
            settled=settled,
            has_relapsed=distance > tol,
            earlier=self.point.coefficients,
            first_decrement=round_.first_decrement,
            inflation=preconditioner.coordinates.head.inflation,
        )

    @property
    def is_stuck(self) -> bool:
        patience = 2 * self.settled[0] + _GRACE_ITERATIONS if self.settled else inf
        patience *= _RELAPSE_GRACE if self.has_relapsed else 1
        return self.fruitless_rounds >= _FRUITLESS_ROUNDS or self.n_iterations >= patience


def evaluate_as(problem: Problem, coefficients: Array, dtype: np.dtype) -> Point:
    """The point for coefficients that come from another precision or another problem."""
    centre = centring(problem.penalty.is_centred, problem.shape[1])
    return problem.evaluate(problem.penalty.feasible(centre(coefficients.astype(dtype, order="C"))))
