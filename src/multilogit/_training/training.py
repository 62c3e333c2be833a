"""From the user's table to the solver's problem, and from its solution back to a model."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from multilogit._data.columns import choose_columns
from multilogit._data.row_space import find_row_space
from multilogit._data.shard import Shard
from multilogit._data.table import LocalTable, Table
from multilogit._data.threads import Threads
from multilogit._objective.problem import Problem
from multilogit._solver import Outcome, Solution
from multilogit._training.classes import Classes
from multilogit._typing import Array

MOST_COEFFICIENTS = 2**29
# SciPy indexes its workspace of at least 11 vectors with 32-bit integers.
MOST_FITTED_COEFFICIENTS = 2**27


class Training:
    """A table, prepared once for fits at any `C`. The `C` given here only guides rescaling."""

    def __init__(
        self,
        table: Table,
        threads: Threads,
        *,
        C: float,
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        fit_intercept: bool = True,
        classes: Any = None,
        class_weight: Any = None,
    ) -> None:
        self.classes = Classes(table.census(), classes, class_weight)
        _check_size(table.n_features, "features", len(self.classes.labels), MOST_COEFFICIENTS)
        self.l1_ratio, self.threads = l1_ratio, threads
        factor = _check_penalty_factor(penalty_factor, table.n_features)

        self._row_space = None
        is_rotatable = l1_ratio == 0 and factor.min() == factor.max() > 0
        if is_rotatable and isinstance(table, LocalTable) and isinstance(table.X, np.ndarray):
            self._row_space = table.row_space = table.row_space or find_row_space(
                table.X, fit_intercept, C * self.classes.mean_weight / factor[0], threads
            )
            if self._row_space is not None:
                table = replace(table, X=self._row_space.features)
                factor = factor[: table.n_features]

        rows = table.rows(self.classes.encoding, threads)
        with np.errstate(over="ignore"):
            strength = factor / C / self.classes.mean_weight
        if strength.max() > 1e200:
            raise ValueError(f"C={C:g} times the mean weight is too small to compute with.")
        self.columns = choose_columns(
            rows.sum(Shard.survey),
            has_intercept=fit_intercept,
            mergeable=(factor == factor.max()) & (l1_ratio == 0),
            least_reach=np.sqrt(strength) * 2.0**-60,
        )
        n_present = len(self.classes.present)
        _check_size(self.columns.count, "used features", n_present, MOST_FITTED_COEFFICIENTS)
        self._factor = factor[self.columns.source]
        self._rows = rows.in_columns(self.columns)

    def check_absent_classes(self) -> None:
        if self.classes.has_absent and not self.columns.has_intercept:
            absent = np.delete(self.classes.labels, self.classes.present).tolist()[0]
            raise ValueError(
                f"The class {absent!r} has no rows, or no weight. Only an intercept can make it "
                "improbable: set fit_intercept=True, or leave that class out."
            )

    def problem(self, C: float) -> Problem:
        scale, classes = self.columns.penalty_scale, self.classes
        l1, l2 = np.zeros((2, self.columns.count, 1))
        strength = self._factor / C / classes.mean_weight * scale
        l1[: len(scale), 0] = self.l1_ratio * strength
        l2[: len(scale), 0] = (1 - self.l1_ratio) * strength * scale
        return Problem(
            self._rows,
            self.columns,
            classes.n_rows,
            classes.weights,
            classes.lightest_weight,
            l1,
            l2,
            self.threads.map,
        )

    def to_model(self, coefficients: Array, temperature: float = 1.0) -> tuple[Array, Array]:
        """`coef_` and `intercept_` for working coefficients."""
        coef, intercept = self.columns.to_user(coefficients.astype(np.float64) / temperature)
        if self._row_space is not None:
            coef, intercept = self._row_space.to_user(coef, intercept)
        if len(intercept) > 1:
            intercept -= intercept.mean()
        coef, intercept = self.classes.with_absent(coef, intercept)
        return coef.T, intercept

    def from_model(self, labels: Array, coef: Array, intercept: Array) -> Array:
        """Working coefficients for a model's `classes_`, `coef_` and `intercept_`."""
        model = self.classes.matched(labels, coef.T, intercept)
        if self._row_space is not None:
            model = self._row_space.from_user(*model)
        return self.columns.from_user(*model)


def _check_penalty_factor(penalty_factor: Any, n_features: int) -> Array:
    if penalty_factor is None:
        return np.ones(n_features)
    factor = np.asarray(penalty_factor)
    if factor.shape != (n_features,):
        raise ValueError(
            f"penalty_factor needs one number for each of the {n_features} features, but has "
            f"shape {factor.shape}."
        )
    if factor.dtype.kind not in "fiub" or not (np.isfinite(factor) & (factor >= 0)).all():
        raise ValueError("penalty_factor must hold finite numbers, none of them negative.")
    return factor.astype(np.float64)


def _check_size(n_columns: int, noun: str, n_classes: int, limit: int) -> None:
    if n_columns * n_classes > limit:
        raise ValueError(
            f"The model is too large: {n_columns:,} {noun} × {n_classes:,} classes is "
            f"{n_columns * n_classes:,} coefficients, and the limit is {limit:,}. Check that y "
            "holds classes and not IDs, or use fewer features."
        )


def warn_if_unfinished(solution: Solution, tol: float) -> None:
    """Say how far a fit got, and what to change, unless it converged."""
    if solution.outcome is Outcome.CONVERGED:
        return
    if solution.outcome is Outcome.SEPARATED:
        message = (
            "No finite optimum exists: unpenalized features separate at least one class, so their "
            "coefficients could grow without end and their size means nothing. Penalize them, "
            "with a finite C and a positive penalty_factor."
        )
    else:
        distance = f"an estimated {solution.suboptimality:.1e} from the optimum (tol={tol:g})"
        if solution.suboptimality <= tol:
            distance += ", but with some coefficients still unfitted"
        advice = (
            "Raise max_iter."
            if solution.outcome is Outcome.OUT_OF_ITERATIONS
            else "Rounding error hides any further progress: raise tol, lower C, or remove nearly "
            "collinear columns."
        )
        message = f"The fit stopped after {solution.n_iterations} iterations, {distance}. {advice}"
    warnings.warn(message, ConvergenceWarning, stacklevel=4)
