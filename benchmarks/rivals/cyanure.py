"""cyanure, which averages the loss over the rows."""

import logging

import numpy as np
from cyanure.estimators import Classifier

from benchmarks.problem import Problem, Solution

# It allocates a log of every iteration in advance.
_MOST_ITERATIONS = 20_000

# It logs a line for each fit, whatever `verbose` says.
logging.disable(logging.INFO)


def fit(problem: Problem, solver: str, tol: float, max_iter: int, threads: int) -> Solution:
    model = Classifier(
        loss="logistic",
        penalty="l2",
        multi_class="multinomial",
        lambda_1=1 / (problem.C * len(problem.y)),
        solver=solver,
        tol=tol,
        max_iter=min(max_iter, _MOST_ITERATIONS),
        n_threads=threads,
        verbose=False,
    )
    model.fit(problem.X, problem.y)
    return model.coef_.reshape(problem.X.shape[1], -1).T, np.ravel(model.intercept_)
