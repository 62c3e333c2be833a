"""adelie, which averages the loss over rows and outputs. Paths only, grouped beyond two classes."""

import adelie
import numpy as np
from scipy import sparse

from benchmarks.problem import Problem, Solution

LOOSEST_TOLERANCES = {"adelie": 1e-5}


def fit(problem: Problem, solver: str, tol: float, max_iter: int, threads: int) -> Solution:
    n_rows, n_columns = problem.X.shape
    if problem.n_classes == 2:
        n_outputs, family = 1, adelie.glm.binomial(problem.y.astype(float))
    else:
        n_outputs = problem.n_classes
        family = adelie.glm.multinomial(np.eye(n_outputs)[problem.y])
    if sparse.issparse(problem.X):
        X = adelie.matrix.sparse(sparse.csc_matrix(problem.X), n_threads=threads)
    else:
        X = np.asfortranarray(problem.X)
    state = adelie.grpnet(
        X,
        family,
        alpha=problem.l1_ratio,
        penalty=np.ones(n_columns),
        lmda_path=1 / (problem.Cs * n_rows * n_outputs),
        tol=tol,
        irls_tol=tol,
        max_iters=max_iter,
        irls_max_iters=max_iter,
        early_exit=False,
        n_threads=threads,
        progress_bar=False,
    )
    coefficients = state.betas.toarray().reshape(-1, n_columns, n_outputs)
    return coefficients.transpose(0, 2, 1), state.intercepts.reshape(-1, n_outputs)
