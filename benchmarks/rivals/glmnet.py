"""python-glmnet: the Fortran glmnet, which averages the loss over the rows. Paths only."""

import numpy as np
from glmnet import LogitNet

from benchmarks.problem import Problem, Solution

LOOSEST_TOLERANCES = {"glmnet": 1e-5}


def fit(problem: Problem, solver: str, tol: float, max_iter: int, threads: int) -> Solution:
    model = LogitNet(
        alpha=problem.l1_ratio,
        lambda_path=1 / (problem.Cs * len(problem.y)),
        standardize=False,
        n_splits=0,
        tol=tol,
        max_iter=max_iter,
    ).fit(problem.X, problem.y)
    return np.moveaxis(model.coef_path_, -1, 0), model.intercept_path_.T
