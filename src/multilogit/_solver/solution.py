"""What a fit is asked for, and what comes of it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from multilogit._objective.problem import Problem
from multilogit._typing import Array

# Given the distance and the coefficients after each iteration; returns True to stop the fit.
type Report = Callable[[float, Array], bool | None]


@dataclass(frozen=True)
class Goal:
    tol: float
    target: float  # the distance aimed for, which is at most `tol`
    max_iter: int
    report: Report | None = None
    # A rehearsal is only a start, so an estimate below this ends it with no other check.
    unchecked: float = 0.0


@dataclass(frozen=True)
class Rehearsal:
    """An easier problem. `finish` makes its solution a start, whose precision is then kept."""

    problem: Problem
    tol: float
    max_iter: int
    finish: Callable[[Array], Array] = np.asarray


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
