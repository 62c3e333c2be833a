"""From the user's table to the solver's problem, and from its solution back to a model."""

from dataclasses import replace
from operator import methodcaller

import numpy as np

from multilogit._data.chunks import Chunks
from multilogit._data.shard import Shard
from multilogit._data.table import LocalTable, Table
from multilogit._data.threads import Threads
from multilogit._model import LinearModel
from multilogit._objective.problem import Problem
from multilogit._restate.baseline import choose_baseline
from multilogit._restate.classes import Classes
from multilogit._restate.reductions import Reduction, UsedColumns, find_row_space
from multilogit._restate.specification import Specification
from multilogit._restate.terms import Terms
from multilogit._restate.working_columns import check_finite, choose_columns
from multilogit._tuning import MANY_COLUMNS
from multilogit._typing import Array

MOST_COEFFICIENTS = 2**29
# A fit holds about twenty arrays of the size of its coefficients, which is 10 GiB at this limit.
MOST_FITTED_COEFFICIENTS = 2**27
# Squared coefficients times a stronger penalty than this could overflow.
_STRONGEST = 1e200
# A column is not scaled up so far that its ridge would pass the square of this.
_STRONGEST_ROOT = 2.0**60


class Restatement:
    """A table, prepared once for fits at any `C`. The `C` given here only guides rescaling."""

    def __init__(
        self, table: Table, threads: Threads, specification: Specification, C: float = np.inf
    ) -> None:
        self.specification, self.threads = specification, threads
        census, n_features = table.sum(LocalTable.census), table.n_features
        self.classes = Classes(census, specification.classes, specification.class_weight)
        self._has_offsets = census.has_offsets
        _check_size(n_features, "features", len(self.classes.labels), MOST_COEFFICIENTS)
        terms = Terms.checked(specification, n_features, self.classes)
        self._reductions: list[Reduction] = []

        used: Array | slice = slice(None)
        if n_features >= MANY_COLUMNS and not terms.excludes_zero.any():
            stored = table.sum(LocalTable.stored_columns)
            used = np.sort(np.concatenate([[0], *stored]))  # a model needs one column
            used = used[np.diff(used, prepend=-1) > 0]  # `unique` would hash them, which is slower
            self._reductions.append(UsedColumns(used, n_features))
            table, terms = table.narrowed(used), terms[used]
        means = table.means(census.weights.sum(), threads)
        if specification.standardize:
            terms = replace(terms, units=table.sum(methodcaller("moments")).deviations)

        strength = 1 / float(C) / float(self.classes.mean_weight)
        if not strength * float(terms.factor.max()) <= _STRONGEST:
            raise ValueError(f"C={C:g} times the mean weight is too small to compute with.")
        is_plain = terms.is_plain_ridge
        if isinstance(table, LocalTable) and table.is_dense and is_plain.all() and terms.factor[0]:
            ridge, fit_intercept = strength * terms.factor[0], specification.fit_intercept
            if space := table.row_space or find_row_space(table.X, fit_intercept, ridge, threads):
                self._reductions.append(space)
                table.row_space = space
                table = replace(table, X=space.features)
                terms, is_plain = terms[: table.n_features], is_plain[: table.n_features]

        rows = table.rows(self.classes.encoding, threads)
        survey = rows.sum(Shard.survey)
        check_finite(survey, used)
        self.columns = choose_columns(
            survey,
            has_intercept=specification.fit_intercept,
            mergeable=is_plain,
            needed=terms.excludes_zero,
            least_reach=np.sqrt(terms.factor * strength) * terms.units / _STRONGEST_ROOT,
        )
        n_present = len(self.classes.present)
        _check_size(self.columns.count, "used features", n_present, MOST_FITTED_COEFFICIENTS)
        self._terms, self._rows = terms[self.columns.source], rows.in_columns(self.columns)
        self._used = used
        self.baseline = np.zeros(n_features)
        self.baseline[used], is_measurement = choose_baseline(survey, means)
        self.measurements = self._features_at(np.flatnonzero(is_measurement))

    def check_absent_classes(self) -> None:
        if not self.classes.has_absent:
            return
        absent = np.delete(self.classes.labels, self.classes.present).tolist()[0]
        lacking = f"The class {absent!r} has no rows, or no weight."
        if not self.columns.has_intercept:
            raise ValueError(
                f"{lacking} Only an intercept can make it improbable: set fit_intercept=True, or "
                "leave that class out."
            )
        if self._terms.bounds is not None:
            raise ValueError(f"{lacking} That can't be combined with bounds: leave the class out.")

    def problem(self, C: float) -> Problem:
        classes = self.classes
        penalty = self._terms.penalty(self.columns, 1 / C / classes.mean_weight)
        return Problem(
            rows=self._rows,
            columns=self.columns,
            chunks=Chunks((self.columns.count, penalty.n_outputs), self.threads),
            penalty=penalty,
            n_rows=classes.n_rows,
            class_weights=classes.weights,
            lightest_weight=classes.lightest_weight,
            has_offsets=self._has_offsets,
        )

    def to_model(self, coefficients: Array) -> LinearModel:
        """The model of the present classes. `classes.with_absent` completes it."""
        coef, intercept = self.columns.to_user(coefficients)
        for reduction in reversed(self._reductions):
            coef, intercept = reduction.to_user(coef, intercept)
        return LinearModel(coef.T, intercept).with_centred_intercepts()

    def from_model(self, labels: Array, model: LinearModel) -> Array:
        """Working coefficients for a model of the classes `labels`."""
        model = self.classes.matched(labels, model)
        coef, intercept = model.coef.T, model.intercept
        for reduction in self._reductions:
            coef, intercept = reduction.from_user(coef, intercept)
        return self.columns.from_user(coef, intercept)

    def features_of(self, columns: Array) -> list[int]:
        """The user's features behind these working columns. The intercept is none of them."""
        features = self.columns.source[columns[columns < len(self.columns.source)]]
        return self._features_at(features).tolist()

    def _features_at(self, places: Array) -> Array:
        """The user's features at these places among the used ones."""
        return places if isinstance(self._used, slice) else self._used[places]


def _check_size(n_columns: int, noun: str, n_classes: int, limit: int) -> None:
    if n_columns * n_classes > limit:
        raise ValueError(
            f"The model is too large: {n_columns:,} {noun} × {n_classes:,} classes is "
            f"{n_columns * n_classes:,} coefficients, and the limit is {limit:,}. Check that y "
            "holds classes and not IDs, or use fewer features."
        )
