"""python-glmnet: the Fortran glmnet, which averages the loss over the rows."""

import numpy as np
from glmnet import LogitNet

from benchmarks.problem import Problem, Solution

# glmnet is built to walk down from the penalty that zeroes everything, and can fail from cold.
_PATH_LENGTH = 10


def fit(problem: Problem, solver: str, tol: float, max_iter: int, threads: int) -> Solution:
    n_rows = len(problem.y)
    indicators = np.eye(problem.n_classes)[problem.y]
    slopes = problem.X.T @ (indicators - indicators.mean(axis=0))
    penalty = 1 / (problem.C * n_rows)
    strongest = max(np.abs(slopes).max() / (n_rows * problem.l1_ratio), 2 * penalty)
    model = LogitNet(
        alpha=problem.l1_ratio,
        lambda_path=np.geomspace(strongest, penalty, _PATH_LENGTH),
        standardize=False,
        n_splits=0,
        tol=tol,
        max_iter=max_iter,
    ).fit(problem.X, problem.y)
    return model.coef_path_[..., -1], model.intercept_path_[..., -1]
