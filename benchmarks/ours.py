"""Our own default fit of a problem: its time, and its distance from the optimum."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks.problem import TOLERANCE, Problem
from benchmarks.report import distance
from benchmarks.timing import best_time
from multilogit import SoftmaxRegression

# Where no optimum is stored, it comes from going on to this tolerance.
TIGHT = TOLERANCE / 1000


@dataclass
class Fit:
    seconds: float
    objective: float
    optimum: float
    n_iterations: int
    n_nonzero: int

    @property
    def distance(self) -> str:
        return judged(self.objective, self.optimum)


def fit(problem: Problem, optimum: float | None = None, **parameters: Any) -> Fit:
    model = estimator(problem, **parameters)
    seconds, _ = best_time(lambda: train(model, problem))
    objective = problem.objective_of(model)
    lower, upper = parameters.get("bounds", (-math.inf, math.inf))
    is_within = ((lower <= model.coef_) & (model.coef_ <= upper)).all()
    counts = int(model.n_iter_[0]), int((model.coef_ != 0).sum())
    if optimum is None:
        train(model.set_params(tol=TIGHT, warm_start=True), problem)
        optimum = min(objective, problem.objective_of(model))
    return Fit(seconds, objective if is_within else math.inf, optimum, *counts)


def timing(problem: Problem) -> Iterator[dict]:
    """A job for a worker. We are timed in the same kind of process as the rivals."""
    yield {"seconds": best_time(lambda: train(estimator(problem), problem))[0]}


def estimator(problem: Problem, **parameters: Any) -> SoftmaxRegression:
    return SoftmaxRegression(
        C=problem.C, l1_ratio=problem.l1_ratio, grouped=problem.grouped, **parameters
    )


def train(model: SoftmaxRegression, problem: Problem) -> SoftmaxRegression:
    return model.fit(problem.X, problem.y, problem.weights, offset=problem.offset)


def judged(objective: float, optimum: float) -> str:
    missed = "" if objective <= optimum * (1 + TOLERANCE) else " **did not converge**"
    return distance(objective, optimum) + missed
