"""Values of `C` at which something happens, read from a problem at `C=1`."""

import numpy as np

from multilogit._objective.problem import Problem
from multilogit._solver.local import LocalModel


def first_C(problem: Problem) -> float:
    """A `C` at which the penalty and the data are about in balance, for a `problem` at `C=1`."""
    local = LocalModel(problem, problem.evaluate(problem.null_model()))
    penalized = ~problem.is_unpenalized
    if not penalized.any():
        return 1.0
    if problem.has_l1:
        # Below this C, every coefficient is zero.
        pull = (
            np.abs(local.point.gradient).max(axis=1)[penalized] / problem.l1[penalized, 0]
        ).max()
        return 30 / pull if pull > 0 else 1.0
    squares, sums = (moment.sum(axis=1) for moment in local.moments)
    shares = problem.class_weights / problem.n_rows
    total = problem.n_rows * (shares @ (1 - shares)) / (2 if len(shares) == 2 else 1)
    if problem.columns.has_intercept:
        squares = squares - sums**2 / total
    # The weighted sum of the rows' squared distances from the centre, in units of the penalty.
    spread = (squares[penalized] / problem.l2[penalized, 0]).sum() * problem.n_rows / total
    return 3e4 / spread if spread > 0 else 1.0


def waking_C(problem: Problem) -> float:
    """The `C` below which the penalty still silences the columns that are small in scale."""
    penalized = ~problem.is_unpenalized
    if not penalized.any():
        return 0.0
    span = problem.columns.span[np.flatnonzero(penalized)]
    l1, l2 = problem.l1[penalized, 0], problem.l2[penalized, 0]
    with np.errstate(over="ignore"):
        span = np.where(span > 0, span, np.inf)
        silence = 300 * (l2 / span / span + l1 / span) / problem.n_rows
    # Wide data always has some dead columns, and sparse data many that are rare, not small.
    return float(np.quantile(silence, 0.5 if problem.columns.is_sparse else 0.98, method="higher"))


def path_start(problem: Problem) -> float:
    """The largest `C` at which L1 holds every penalized coefficient at zero."""
    return first_C(problem) / 30
