"""The maximum-likelihood estimate and its covariance, or why there is none."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from multilogit._data.labels import positions
from multilogit._data.table import LocalTable
from multilogit._data.targets import Targets
from multilogit._data.threads import Threads
from multilogit._inference.estimate import Estimate
from multilogit._inference.identification import (
    SINGULAR,
    CollinearError,
    Design,
    listed,
    spectrum,
)
from multilogit._inference.pieces import piece_slices
from multilogit._inference.sandwich import score_products
from multilogit._model import LinearModel, is_redundant, to_classes
from multilogit._objective.point import Point
from multilogit._objective.problem import Problem
from multilogit._restate.restatement import Restatement
from multilogit._restate.specification import Specification
from multilogit._solver import Outcome, solve
from multilogit._typing import Array

MOST_PARAMETERS = 5_000
_POLISH: dict[str, Any] = {"tol": 1e-14, "max_iter": 500}
# A class that is this far behind has a probability of exactly 0 in float64.
_CERTAIN_MARGIN = 750
# A sandwich variance this far below the model's own is rounding error.
_VANISHED = 1e-8


@dataclass(frozen=True)
class Likelihood:
    """That of the fitted, unpenalized `estimator`. Classes are those that have weight."""

    estimator: Any
    threads: Threads
    names: list[str]
    reference: int
    is_sandwich: bool
    weights_are_counts: bool
    n_clusters: int | None

    def maximize(self, table: LocalTable) -> tuple[Estimate, float]:
        """Polish a copy of the fit, and give its log-likelihood too."""
        _check_connected(table.targets)
        if (clusters := table.targets.clusters) is not None and (np.diff(clusters) < 0).any():
            order = clusters.argsort(kind="stable")
            table = replace(table, X=table.X[order], targets=table.targets[order])
        # A row that is predicted with certainty adds nothing to the likelihood or its derivatives,
        # and an estimate that is finite without it is finite with it. But an extreme value in it
        # would make the other rows look like rounding error.
        is_certain = self._is_certain(table)
        weights, labels = table.targets.weights_or_ones, table.targets.labels
        doubtful = np.where(is_certain, 0, weights)
        if is_certain.any() and np.isin(labels[weights > 0], labels[doubtful > 0]).all():
            rest = replace(table, targets=replace(table.targets, weights=doubtful))
            with suppress(CollinearError):  # all the rows must confirm that
                return self._maximize(rest)
        return self._maximize(table)

    def null_value(self, table: LocalTable, has_constant: bool) -> float:
        """The log-likelihood of a model with only the offsets, and intercepts if `has_constant`."""
        training = self._restated(replace(table, X=np.zeros((len(table.targets), 1))), has_constant)
        problem = training.problem(np.inf)
        needs_fit = has_constant and table.targets.offsets is not None
        value = solve(problem, None, **_POLISH).value if needs_fit else problem.null_value
        return -float(value * training.classes.mean_weight)

    def _restated(self, table: LocalTable, fit_intercept: bool) -> Restatement:
        specification = Specification(fit_intercept=fit_intercept, classes=self.estimator.classes_)
        return Restatement(table, self.threads, specification)

    @np.errstate(over="ignore", invalid="ignore")  # NaN and infinity are reported by the survey
    def _is_certain(self, table: LocalTable) -> Array:
        coef, intercept = LinearModel.of(self.estimator).by_class()
        own = positions(table.labels, self.estimator.classes_)[table.targets.labels]

        def of_piece(rows: slice) -> Array:
            logits = np.add(coef @ table.X[rows].T, intercept[:, None], order="C")
            if table.targets.offsets is not None:
                logits += table.targets.offsets[rows].T
            logits -= np.take_along_axis(logits, own[None, rows], axis=0)
            return np.count_nonzero(logits < -_CERTAIN_MARGIN, axis=0) == len(logits) - 1

        return np.concatenate([*map(of_piece, piece_slices(len(own), sum(coef.shape)))])

    def _maximize(self, table: LocalTable) -> tuple[Estimate, float]:
        training = self._restated(table, self.estimator.fit_intercept)
        problem, weight = training.problem(np.inf), training.classes.mean_weight
        self._check_size(problem)
        design = Design(problem, self.names)
        start = training.from_model(self.estimator.classes_, LinearModel.of(self.estimator))
        solution = solve(problem, start, **_POLISH)
        point = problem.evaluate(solution.coefficients.astype(np.float64))
        optimum, inverse = self._prove_finite(problem, design, point)
        if solution.outcome is Outcome.SEPARATED:
            raise design.separation_error(optimum, optimum)

        distance = problem.evaluate(np.ascontiguousarray(start)).value / point.value - 1
        if distance > self.estimator.tol + 1e-12:
            raise ValueError(
                f"The model is {distance:.1e} from the optimum on this data, and its tol is "
                f"{self.estimator.tol:g}. Pass the X, y, sample_weight and offset that it was "
                "fitted on, and let the fit converge."
            )
        covariance = self._sandwich(problem, optimum, inverse) if self.is_sandwich else inverse
        if self.weights_are_counts and self.n_clusters is None:
            covariance = covariance / weight
        return self._in_user_units(problem, optimum, covariance, design), -point.value * weight

    def _check_size(self, problem: Problem) -> None:
        n_features, n_outputs = len(self.names), problem.shape[1]
        if n_features * n_outputs > MOST_PARAMETERS:
            raise ValueError(
                f"{n_features:,} features × {n_outputs} classes is too many coefficients for "
                f"standard errors; the limit is {MOST_PARAMETERS:,}."
            )
        if n_features >= problem.n_rows:
            raise CollinearError(
                f"{n_features} columns are always collinear on {problem.n_rows} rows."
            )

    def _free(self, problem: Problem) -> Array:
        """Holding the reference class still makes the other classes' coefficients its contrasts."""
        width, n_outputs = problem.shape
        is_held = (np.arange(n_outputs) == self.reference) & is_redundant(n_outputs)
        return np.flatnonzero(~is_held.repeat(width))

    def _prove_finite(self, problem: Problem, design: Design, point: Point) -> tuple[Array, Array]:
        """The optimum near `point`, and the inverse Hessian of the free coefficients."""
        free = self._free(problem)

        def as_coefficients(values: Array) -> Array:
            flat = np.zeros(point.coefficients.size)
            flat[free] = values
            return flat.reshape(problem.shape, order="F")

        scale, values, vectors = spectrum(problem.hessian(point.coefficients)[np.ix_(free, free)])
        if values[0] < SINGULAR / 100:
            flat = np.linalg.norm(vectors[:, values < SINGULAR], axis=1)
            raise design.separation_error(point.coefficients, as_coefficients(scale * flat))
        root = scale[:, None] * vectors / np.sqrt(values)
        inverse = root @ root.T
        # If Newton's step leaves every probability positive to first order, those probabilities
        # solve the score equations, which proves that a finite optimum exists.
        step = as_coefficients(inverse @ point.gradient.T.ravel()[free])
        if design.moves_a_row(step):
            raise design.separation_error(point.coefficients, step)
        return point.coefficients - step, inverse

    def _sandwich(self, problem: Problem, optimum: Array, inverse: Array) -> Array:
        free = self._free(problem)
        filling = score_products(problem.rows, optimum, weights_are_counts=self.weights_are_counts)
        covariance = inverse @ filling[np.ix_(free, free)] @ inverse
        if self.n_clusters is None:
            return covariance
        has_vanished = covariance.diagonal() < _VANISHED * inverse.diagonal()
        if has_vanished.any():
            is_named = np.isin(problem.columns.target, free[has_vanished] % problem.shape[0])
            raise ValueError(
                "There are too few clusters to measure the errors of "
                f"{listed(np.array(self.names, object)[is_named]) or 'the intercept'}: the model "
                "fits each cluster exactly. Drop the columns that identify the clusters."
            )
        return covariance * self.n_clusters / (self.n_clusters - 1)

    def _in_user_units(
        self, problem: Problem, optimum: Array, covariance: Array, design: Design
    ) -> Estimate:
        # The columns are independent, so each term is a multiple of one working column.
        columns, has_intercept = problem.columns, bool(self.estimator.fit_intercept)
        width = problem.shape[0]
        source = np.append([width - 1] * has_intercept, columns.target).astype(np.intp)
        factor = np.append([1.0] * has_intercept, columns.share)
        coefficients = to_classes(optimum.T)[:, source] * factor
        others = np.delete(np.arange(len(coefficients)), self.reference)
        blocks = covariance.reshape(len(others), width, len(others), width)[:, source][..., source]
        whole = np.zeros(coefficients.shape * 2)
        whole[others[:, None], :, others] = (blocks * factor[:, None, None] * factor).swapaxes(1, 2)
        constant = np.eye(width)[-1] if has_intercept else design.constant()
        return Estimate(
            coefficients=coefficients - coefficients[self.reference],
            covariance=whole,
            centre=-columns.to_user(np.eye(width))[1][columns.target] / columns.share,
            has_intercept=has_intercept,
            constant=None if constant is None else constant[source] * factor,
            n_clusters=self.n_clusters,
        )


def _check_connected(targets: Targets) -> None:
    if targets.offsets is None:
        return
    is_open = targets.offsets[targets.weights_or_ones > 0] > -np.inf
    is_open = is_open[:, is_open.any(axis=0)].astype(np.float32)
    if connected_components(is_open.T @ is_open)[0] > 1:
        raise ValueError(
            "The offset's masks split the classes into sets that no row chooses between, so they "
            "have no common reference class. Fit each set on its own rows."
        )
