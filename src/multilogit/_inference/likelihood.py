"""The maximum-likelihood estimate and its standard errors, or why there is none."""

from dataclasses import dataclass

import numpy as np

from multilogit._data.shard import Shard
from multilogit._objective import curvature
from multilogit._objective.cross_entropy import class_logits
from multilogit._objective.problem import Problem
from multilogit._restate.restatement import Restatement
from multilogit._solver import Outcome, solve
from multilogit._typing import Array

MOST_PARAMETERS = 5_000
# An eigenvalue of a correlation matrix below this leaves its inverse under four digits.
_SINGULAR = 1e-11
_SEPARATED = (
    "The classes are separated or quasi-separated: some combination of columns tells a class "
    "from another without error, so a coefficient has no finite estimate. Drop or merge the "
    "columns or rare classes concerned."
)


@dataclass
class Estimate:
    """Terms are the intercept, if any, and then the features, all in the user's units."""

    coefficients: Array  # terms × outputs
    standard_errors: Array  # terms × classes other than the reference
    log_likelihood: float
    null_log_likelihood: float


def maximum_likelihood(
    training: Restatement, start: Array, tol: float, names: list[str], reference: int, robust: bool
) -> Estimate:
    """Polish `start`, which must be within `tol` of the optimum already."""
    problem, weight = training.problem(np.inf), training.classes.mean_weight
    width, n_outputs = problem.shape
    if len(names) * n_outputs > MOST_PARAMETERS:
        raise ValueError(
            f"{len(names):,} features × {n_outputs} classes is too many coefficients for standard "
            f"errors; the limit is {MOST_PARAMETERS:,}."
        )
    if len(names) >= problem.n_rows:
        raise ValueError(f"{len(names)} columns are always collinear on {problem.n_rows} rows.")
    _check_collinear(problem, names)
    solution = solve(problem, start, tol=1e-14, max_iter=500)
    if solution.outcome is Outcome.SEPARATED:
        raise ValueError(_SEPARATED)
    point = problem.evaluate(solution.coefficients.astype(np.float64))

    # Holding the reference class still makes the other classes' coefficients its contrasts.
    is_free = np.repeat((np.arange(n_outputs) != reference) | (n_outputs == 1), width)
    free = np.ix_(is_free, is_free)
    hessian = problem.hessian(point.coefficients)[free]
    scale, eigenvalues, eigenvectors = _spectrum(hessian)
    if eigenvalues[0] < _SINGULAR / 100:
        raise ValueError(_SEPARATED)
    root = scale[:, None] * eigenvectors / np.sqrt(eigenvalues)
    covariance = root @ root.T
    # If Newton's step leaves every probability positive to first order, those probabilities
    # solve the score equations, which proves that a finite optimum exists.
    step = np.zeros(width * n_outputs)
    step[is_free] = covariance @ point.gradient.T.ravel()[is_free]
    if problem.rows.sum(_count_moved_rows, step.reshape(n_outputs, width).T.copy()):
        raise ValueError(_SEPARATED)

    distance = problem.evaluate(np.ascontiguousarray(start)).value / point.value - 1
    if distance > tol + 1e-12:
        raise ValueError(
            f"The model is {distance:.1e} from the optimum on this data, and its tol is {tol:g}. "
            "Pass the X, y and sample_weight that it was fitted on, and let the fit converge."
        )
    if robust:
        scores = problem.rows.sum(curvature.score_products, point.coefficients)[free]
        covariance = covariance @ scores @ covariance

    coef, intercept = training.columns.to_user(np.eye(width))
    to_terms = np.vstack([intercept, coef]) if training.columns.has_intercept else coef
    own = np.arange(len(covariance) // width)
    by_class = covariance.reshape(len(own), width, len(own), width)[own, :, own]
    variances = ((to_terms @ by_class) * to_terms).sum(axis=2).T / weight
    return Estimate(
        to_terms @ point.coefficients,
        np.sqrt(variances),
        -point.value * weight,
        -problem.null_value * weight,
    )


def _spectrum(matrix: Array) -> tuple[Array, Array, Array]:
    """The scale that gives `matrix` a unit diagonal, and its eigenvalues and vectors then."""
    scale = 1 / np.sqrt(np.maximum(matrix.diagonal(), 1e-290))
    values, vectors = np.linalg.eigh(matrix * scale * scale[:, None])
    return scale, values, vectors


def _check_collinear(problem: Problem, names: list[str]) -> None:
    columns = problem.columns
    gram = problem.rows.sum(curvature.gram)
    _, eigenvalues, eigenvectors = _spectrum(gram)
    involved = np.linalg.norm(eigenvectors[:, eigenvalues < _SINGULAR], axis=1) > 1e-4
    is_kept = columns.share != 0
    is_merged = np.bincount(columns.target, is_kept)[columns.target] > 1
    culprits = np.flatnonzero(~is_kept | is_merged | involved[columns.target])
    if len(culprits):
        listed = ", ".join(repr(names[column]) for column in culprits[:20])
        raise ValueError(
            f"These columns are constant, or collinear with each other or the intercept: {listed}"
            f"{' and more' * (len(culprits) > 20)}. Their coefficients can't be told apart: drop "
            "one of each dependent set, such as one level of a one-hot encoding."
        )


def _count_moved_rows(shard: Shard, step: Array) -> int:
    ranges = (np.ptp(class_logits(block, step), axis=0) for block in shard.blocks(step.dtype))
    return sum(int(np.count_nonzero(moved > 0.5)) for moved in ranges)
