"""The coefficients at every strength of the penalty."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from math import log
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from multilogit._data.opening import open_table
from multilogit._data.threads import Threads
from multilogit._estimators.outcomes import warn_if_unfinished
from multilogit._estimators.plain import SoftmaxRegression
from multilogit._pipelines import feature_names
from multilogit._restate.restatement import Restatement
from multilogit._selection.landmarks import first_C, path_start
from multilogit._solver import Outcome, Solution, solve
from multilogit._typing import Array

__all__ = ["RegularizationPath", "regularization_path"]

_USUAL_LENGTH = 50
# The weakest penalty over the strongest. As in glmnet, it is larger where features outnumber
# rows, because the fit then soon has nothing left to explain.
_EPS, _WIDE_EPS = 1e-4, 1e-2
# Ridge has no penalty that zeroes all. It starts this far below the `C` that balances the data,
# where under one coefficient's worth is fitted, and ends two decades above it.
_RIDGE_START, _RIDGE_EPS = 1e-5, 1e-7
# Keeps rounding from letting the first feature in at the start.
_INSIDE = 1 - 1e-6
# The path is taken to be straight over a factor of at most this in `C`.
_FURTHEST_GUESS = 10
# The estimator's checks on parameters, with errors that name the function.
_Request = type("regularization_path", (SoftmaxRegression,), {})


@dataclass(frozen=True, eq=False, repr=False)
class RegularizationPath:
    """A fit for each penalty, from the strongest to the weakest.

    Attributes
    ----------
    Cs, alphas : ndarray of shape (n_penalties,)
        The values of `C`, ascending, and their inverses.
    coef : ndarray of shape (n_penalties, n_outputs, n_features)
        Each fit's `coef_`; two classes have one output. It is built when first read.
    sparse_coef : tuple of csr_array of shape (n_outputs, n_features)
        The same without the zeros, which is far smaller for the lasso on text.
    intercept : ndarray of shape (n_penalties, n_outputs)
    n_features : ndarray of shape (n_penalties,)
        How many features have a nonzero coefficient.
    n_iter, suboptimality : ndarray of shape (n_penalties,)
        As `n_iter_` and `suboptimality_` of the estimators.
    classes : ndarray of shape (n_classes,)
    feature_names : ndarray of shape (n_features,)
        The names of a frame's columns, or x0, x1 and so on.
    """

    Cs: Array
    sparse_coef: tuple[sparse.csr_array, ...]
    intercept: Array
    n_iter: Array
    suboptimality: Array
    classes: Array
    feature_names: Array

    @property
    def alphas(self) -> Array:
        return 1 / self.Cs

    @cached_property
    def coef(self) -> Array:
        dense = np.zeros((len(self.Cs), *self.sparse_coef[0].shape))
        for each, out in zip(self.sparse_coef, dense, strict=True):
            each.toarray(out=out)
        return dense

    @property
    def n_features(self) -> Array:
        return np.array([len(np.unique(each.indices)) for each in self.sparse_coef])

    def __repr__(self) -> str:
        return (
            f"<RegularizationPath of {len(self.Cs)} penalties from C={self.Cs[0]:.3g} to "
            f"{self.Cs[-1]:.3g}, {len(self.classes)} classes, {len(self.feature_names)} features>"
        )


def regularization_path(
    X: Any,
    y: Any,
    *,
    Cs: Any = None,
    alphas: Any = None,
    eps: float | None = None,
    l1_ratio: float = 1.0,
    grouped: bool = False,
    penalty_factor: Any = None,
    bounds: Any = None,
    standardize: bool = False,
    fit_intercept: bool = True,
    class_weight: Any = None,
    classes: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    tol: float = 1e-6,
    max_iter: int = 10_000,
) -> RegularizationPath:
    """Fit `SoftmaxRegression` at a series of penalties, each started from the one before.

    Parameters
    ----------
    X, y, sample_weight, offset
        As in `SoftmaxRegression.fit`.
    Cs : int or array-like, default=None
        The values of `C`, or how many; None means 50. A count starts at the penalty at which all
        penalized coefficients are zero, or for ridge nearly so, and is even in log `C`.
    alphas : int or array-like, default=None
        The same in terms of 1 / `C`. Give at most one of the two.
    eps : float, default=None
        For a count, the weakest penalty over the strongest. None means 1e-4, or 1e-2 if features
        outnumber rows, or 1e-7 for ridge.
    l1_ratio : float, default=1.0
        1 is the lasso and 0 is ridge.
    grouped, penalty_factor, bounds, standardize, fit_intercept, class_weight, classes
        As in `SoftmaxRegression`.
    tol, max_iter
        As in `SoftmaxRegression`, for each penalty.

    Returns
    -------
    RegularizationPath
    """
    request = _Request(
        l1_ratio=l1_ratio,
        grouped=grouped,
        penalty_factor=penalty_factor,
        bounds=bounds,
        standardize=standardize,
        fit_intercept=fit_intercept,
        class_weight=class_weight,
        classes=classes,
        tol=tol,
        max_iter=max_iter,
    )
    request.Cs, request.alphas = Cs, alphas
    if eps is not None and not (isinstance(eps, Real) and 0 < eps < 1):
        raise ValueError(f"eps must be None or a number between 0 and 1. Got {eps!r} instead.")
    with request._fitting(y), Threads() as threads, ExitStack() as cleanup:
        table, header = open_table(X, y, sample_weight, offset)
        cleanup.callback(table.close)
        validate_data(request, header, skip_check_array=True)
        restatement = Restatement(table, threads, request._specification())
        restatement.check_absent_classes()
        Cs = _penalties(restatement, Cs, alphas, eps, table.n_features)
        steps, recent = [], deque[tuple[float, Array]](maxlen=2)
        worst: dict[Outcome, Solution] = {}
        for C in Cs.tolist():
            solution = solve(restatement.problem(C), _start(recent, C), tol=tol, max_iter=max_iter)
            recent.append((C, solution.coefficients))
            model = restatement.classes.with_absent(restatement.to_model(solution.coefficients))
            coef = sparse.csr_array(model.coef)
            steps.append((coef, model.intercept, solution.n_iterations, solution.suboptimality))
            if solution.suboptimality >= worst.setdefault(solution.outcome, solution).suboptimality:
                worst[solution.outcome] = solution
    labels, names = restatement.classes.labels, feature_names(request)
    _warn(worst.values(), tol, restatement, names)
    coefs, *others = zip(*steps, strict=True)
    intercept, n_iter, suboptimality = map(np.array, others)
    return RegularizationPath(Cs, coefs, intercept, n_iter, suboptimality, labels, names)


def _start(recent: Sequence[tuple[float, Array]], C: float) -> Array | None:
    """Extend the line through the last two fits, in log `C`. It stops at zero."""
    if not recent:
        return None
    (earlier_C, earlier), (last_C, last) = recent[0], recent[-1]
    if not earlier_C < last_C <= C <= _FURTHEST_GUESS * earlier_C:
        return last
    start = last + (last - earlier) * min(log(C / last_C) / log(last_C / earlier_C), 1)
    start[:-1] *= (start * last > 0)[:-1]
    return start


def _penalties(
    restatement: Restatement, Cs: Any, alphas: Any, eps: float | None, n_features: int
) -> Array:
    """The values of `C`, ascending."""
    asked = alphas if Cs is None else Cs
    if asked is not None and not isinstance(asked, Integral):
        values = np.asarray(asked, dtype=float)
        with np.errstate(divide="ignore"):
            return np.sort(1 / values if Cs is None else values)
    problem = restatement.problem(1.0)
    if restatement.specification.l1_ratio == 0:
        start, usual_eps = first_C(problem) * _RIDGE_START, _RIDGE_EPS
    else:
        start = path_start(problem) * _INSIDE
        usual_eps = _WIDE_EPS if n_features > problem.n_rows else _EPS
    return np.geomspace(start, start / (eps or usual_eps), int(asked or _USUAL_LENGTH))


def _warn(
    worst_of_each_outcome: Iterable[Solution], tol: float, restatement: Restatement, names: Any
) -> None:
    for solution in worst_of_each_outcome:
        warn_if_unfinished(solution, tol, restatement, names)
