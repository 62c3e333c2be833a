"""scikit-learn's `LogisticRegression`."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.linear_model._linear_loss import LinearModelLoss

from benchmarks.problem import Problem, Solution

# These evaluate the whole objective as they go, so they can be stopped exactly at a target.
WATCHED_SOLVERS = ("lbfgs", "newton-cg", "newton-cholesky")


def fit(problem: Problem, solver: str, tol: float, max_iter: int, threads: int) -> Solution:
    model = LogisticRegression(
        C=problem.C,
        l1_ratio=problem.l1_ratio,
        solver=solver,
        tol=tol,
        max_iter=max_iter,
        random_state=0,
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
        with suppress(_Stop):
            train()
        return time.perf_counter() - start, lowest
