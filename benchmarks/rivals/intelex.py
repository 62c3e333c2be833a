"""scikit-learn-intelex, which has scikit-learn's objective and accelerates dense input."""

from sklearnex.linear_model import LogisticRegression

from benchmarks.problem import Problem, Solution


def fit(problem: Problem, solver: str, tol: float, max_iter: int, threads: int) -> Solution:
    model = LogisticRegression(
        C=problem.C, solver=solver, tol=tol, max_iter=max_iter, n_jobs=threads
    ).fit(problem.X, problem.y)
    return model.coef_, model.intercept_
