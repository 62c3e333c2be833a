"""From the user's table to the solver's problem, and from its solution back to a model."""

from dataclasses import replace
from typing import Any

import numpy as np

from multilogit._data.columns import choose_columns
from multilogit._data.row_space import find_row_space
from multilogit._data.shard import Shard
from multilogit._data.table import LocalTable, Table
from multilogit._data.threads import Threads
from multilogit._model import LinearModel
from multilogit._objective.problem import Problem
from multilogit._restate.classes import Classes
from multilogit._restate.specification import Specification
from multilogit._typing import Array

MOST_COEFFICIENTS = 2**29
# SciPy indexes its workspace of at least 11 vectors with 32-bit integers.
MOST_FITTED_COEFFICIENTS = 2**27


class Restatement:
    """A table, prepared once for fits at any `C`. The `C` given here only guides rescaling."""

    def __init__(
        self, table: Table, threads: Threads, specification: Specification, C: float = np.inf
    ) -> None:
        census, l1_ratio = table.census(), specification.l1_ratio
        fit_intercept, penalty_factor = specification.fit_intercept, specification.penalty_factor
        self.classes = Classes(census, specification.classes, specification.class_weight)
        self._has_offsets = census.has_offsets
        _check_size(table.n_features, "features", len(self.classes.labels), MOST_COEFFICIENTS)
        self.specification, self.threads = specification, threads
        factor = _check_penalty_factor(penalty_factor, table.n_features)
        self.baseline = np.zeros(table.n_features)
        units = np.ones(table.n_features)
        if specification.standardize and (moments := table.moments()):
            units = moments.deviations

        self._row_space = None
        is_rotatable = l1_ratio == 0 and factor.min() == factor.max() > 0 and (units == 1).all()
        if is_rotatable and isinstance(table, LocalTable) and isinstance(table.X, np.ndarray):
            self._row_space = table.row_space = table.row_space or find_row_space(
                table.X, fit_intercept, C * self.classes.mean_weight / factor[0], threads
            )
            if self._row_space is not None:
                table = replace(table, X=self._row_space.features)
                factor, units = factor[: table.n_features], units[: table.n_features]

        rows = table.rows(self.classes.encoding, threads)
        with np.errstate(over="ignore"):
            strength = factor / C / self.classes.mean_weight
        if strength.max() > 1e200:
            raise ValueError(f"C={C:g} times the mean weight is too small to compute with.")
        self.columns = choose_columns(
            rows.sum(Shard.survey),
            has_intercept=fit_intercept,
            mergeable=(factor == factor.max()) & (l1_ratio == 0) & (units == 1),
            least_reach=np.sqrt(strength) * units * 2.0**-60,
        )
        n_present = len(self.classes.present)
        _check_size(self.columns.count, "used features", n_present, MOST_FITTED_COEFFICIENTS)
        self._factor = factor[self.columns.source]
        self._units = units[self.columns.source]
        self._rows = rows.in_columns(self.columns)

    def check_absent_classes(self) -> None:
        if self.classes.has_absent and not self.columns.has_intercept:
            absent = np.delete(self.classes.labels, self.classes.present).tolist()[0]
            raise ValueError(
                f"The class {absent!r} has no rows, or no weight. Only an intercept can make it "
                "improbable: set fit_intercept=True, or leave that class out."
            )

    def problem(self, C: float) -> Problem:
        scale, classes = self.columns.penalty_scale * self._units, self.classes
        l1, l2 = np.zeros((2, self.columns.count, 1))
        strength = self._factor / C / classes.mean_weight * scale
        l1[: len(scale), 0] = self.specification.l1_ratio * strength
        l2[: len(scale), 0] = (1 - self.specification.l1_ratio) * strength * scale
        return Problem(
            self._rows,
            self.columns,
            classes.n_rows,
            classes.weights,
            classes.lightest_weight,
            l1,
            l2,
            self.threads.map,
            self._has_offsets,
        )

    def to_model(self, coefficients: Array) -> LinearModel:
        """The model of the present classes. `classes.with_absent` completes it."""
        coef, intercept = self.columns.to_user(coefficients.astype(np.float64))
        if self._row_space is not None:
            coef, intercept = self._row_space.to_user(coef, intercept)
        return LinearModel(coef.T, intercept).with_centred_intercepts()

    def from_model(self, labels: Array, model: LinearModel) -> Array:
        """Working coefficients for a model of the classes `labels`."""
        model = self.classes.matched(labels, model)
        coef, intercept = model.coef.T, model.intercept
        if self._row_space is not None:
            coef, intercept = self._row_space.from_user(coef, intercept)
        return self.columns.from_user(coef, intercept)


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
