"""scikit-learn's `LogisticRegression`."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.linear_model._linear_loss import LinearModelLoss

from benchmarks.problem import Problem, Solution

# These evaluate the whole objective as they go, so they can be stopped exactly at a target.
WATCHED_SOLVERS = ("lbfgs", "newton-cg", "newton-cholesky", "newton-cd", "newton-cd-gram")
# A watched solver needs no ladder, unless its tolerance also sets the cost of its inner steps.
LOOSEST_TOLERANCES = dict.fromkeys(["lbfgs", "newton-cg", "newton-cholesky"], 1e-14)
LOOSEST_TOLERANCES |= dict.fromkeys(["newton-cd", "newton-cd-gram", "liblinear"], 1e-2)
# liblinear penalizes the intercept, by this factor less. Our objective still judges it.
_INTERCEPT_SCALING = 100


def fit(problem: Problem, solver: str, tol: float, max_iter: int, threads: int) -> Solution:
    model = LogisticRegression(
        alpha=1 / problem.C,
        l1_ratio=problem.l1_ratio,
        solver=solver,
        tol=tol,
        max_iter=max_iter,
        random_state=0,
        **{"intercept_scaling": _INTERCEPT_SCALING} if solver == "liblinear" else {},
    ).fit(problem.X, problem.y)
    return model.coef_, model.intercept_


class _Stop(Exception):
    """Unwinds a solver that has reached the target or the cut-off."""


def watch(
    train: Callable[[], Any], total_weight: float, target: float, cutoff: float
) -> tuple[float, float]:
    """Run `train` until it computes an objective of at most `target`; the time and the lowest."""
    lowest = np.inf

    def watching(method: Callable[..., Any]) -> Callable[..., Any]:
        def watched(*arguments: Any, **keywords: Any) -> Any:
            nonlocal lowest
            result = method(*arguments, **keywords)
            mean = result[0] if isinstance(result, tuple) else result
            lowest = min(lowest, float(mean) * total_weight)
            if lowest <= target or time.perf_counter() - start > cutoff:
                raise _Stop
            return result

        return watched

    with ExitStack() as patches:
        for name in ("loss", "loss_gradient"):
            method = watching(getattr(LinearModelLoss, name))
            patches.enter_context(patch.object(LinearModelLoss, name, method))
        start = time.perf_counter()
        # The coordinate-descent solvers raise this warning as an error when they stall.
        with suppress(_Stop, ConvergenceWarning):
            train()
        return time.perf_counter() - start, lowest
