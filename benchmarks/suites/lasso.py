"""Lasso and elastic net against saga and glmnet, and `summary` against statsmodels."""

from dataclasses import replace
from importlib.metadata import version

import numpy as np

import multilogit
from benchmarks import datasets
from benchmarks.peers import CAP, Outcome, Peers
from benchmarks.problem import Problem
from benchmarks.processes import saved
from benchmarks.report import Table, distance, duration, overall, ratio
from benchmarks.settings import Settings
from benchmarks.timing import best_time
from multilogit import SoftmaxRegression

# Each problem's C. They are moderate in size, because saga may run 30 times as long as we do.
_PROBLEMS = {
    "agnews-counts": 1.0,
    "gnad_de-tfidf": 10.0,
    "banking77-tfidf": 1.0,
    "vehicle-scaled": 1.0,
    "drybean-scaled": 1.0,
    "letter-scaled": 1.0,
}
_QUICK = ["vehicle-scaled"]
_BUILT_IN = ["wine-scaled", "generated_text-tfidf"]
_TOLERANCE = 1e-4
_RIVALS = {"saga": "scikit-learn", "glmnet": "python-glmnet"}


def run(settings: Settings) -> list[object]:
    names = settings.problems(_PROBLEMS, _QUICK, _BUILT_IN)
    parts = _sparse_models(names, settings) if names else []
    if settings.chosen(["summary"]):
        parts.append(_summary(10_000 if settings.quick else 100_000))
    return parts


def _sparse_models(names: list[str], settings: Settings) -> list[object]:
    table = Table(
        *("Problem", "C", "l1_ratio", "Non-zero", "Ours", "Distance"),
        *("saga", "Against saga", "glmnet", "Against glmnet"),
    )
    ratios: dict[str, list[float]] = {solver: [] for solver in _RIVALS}
    with Peers(list(_RIVALS.values()), settings.peer_pythons) as peers:
        for name in names:
            loaded = datasets.load(name, settings.data, _PROBLEMS.get(name, 1.0))
            for l1_ratio in (1.0, 0.5):
                problem = replace(loaded, l1_ratio=l1_ratio)
                ours, n_nonzero, objective, optimum = _ours(problem)
                cells = [f"{n_nonzero:,}", duration(ours), distance(objective, optimum)]
                with saved(problem) as folder:
                    for solver, library in _RIVALS.items():
                        outcome = Outcome(None, "not installed")
                        if library in peers.workers:
                            goal = optimum, _TOLERANCE, CAP * ours
                            outcome = peers.race(library, solver, folder, *goal)
                        # A rival that failed, or stopped short by itself, gives no ratio.
                        if outcome.seconds or outcome.failure.startswith("cut off"):
                            value = outcome.seconds / ours if outcome.seconds else CAP
                            ratios[solver].append(value)
                            cells += [str(outcome), ratio(value, not outcome.seconds)]
                        else:
                            cells += [str(outcome), ""]
                table.add(name, f"{problem.C:g}", l1_ratio, *cells)
    lines = [f"Against {solver}: {overall(values)}." for solver, values in ratios.items() if values]
    return ["\n".join([*lines, f"Peers: {'; '.join(peers.notes)}."]), table]


def _ours(problem: Problem) -> tuple[float, int, float, float]:
    """Our time, non-zero coefficients and objective, and the optimum from a tighter refit."""
    model = SoftmaxRegression(C=problem.C, l1_ratio=problem.l1_ratio, tol=_TOLERANCE)
    seconds, _ = best_time(lambda: model.fit(problem.X, problem.y))
    n_nonzero, objective = np.count_nonzero(model.coef_), problem.objective_of(model)
    model.set_params(tol=1e-7, warm_start=True).fit(problem.X, problem.y)
    return seconds, n_nonzero, objective, min(objective, problem.objective_of(model))


def _summary(n_rows: int) -> Table:
    from statsmodels.discrete.discrete_model import MNLogit

    X, y = datasets.generated_table(n_rows, 20, 5)
    with_constant = np.column_stack([np.ones(n_rows), X])
    ours, _ = best_time(lambda: multilogit.summary(SoftmaxRegression(C=np.inf).fit(X, y), X, y))
    fit_alone, _ = best_time(lambda: MNLogit(y, with_constant).fit(disp=False).bse)
    theirs, _ = best_time(lambda: MNLogit(y, with_constant).fit(disp=False).summary())
    table = Table(
        "Our fit and `summary`", "Ours", f"statsmodels {version('statsmodels')}", "Time", "Ratio"
    )
    for task, seconds in (("fit and `summary()`", theirs), ("fit and `bse` alone", fit_alone)):
        cells = duration(ours), f"`MNLogit` {task}", duration(seconds), ratio(seconds / ours)
        table.add(Problem(X, y).shape, *cells)
    return table
