"""`regularization_path` against glmnet and adelie, each within 1e-6 at every penalty."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

import multilogit
from benchmarks import datasets, ours
from benchmarks.peers import Peers
from benchmarks.problem import Problem
from benchmarks.report import Table, duration, overall
from benchmarks.settings import Settings
from benchmarks.timing import best_time

_RIVALS = ["glmnet", "adelie"]
_GROUPED = ", grouped"
_PROBLEMS = [
    *("cancer-scaled", "vehicle-scaled", "digits-scaled", "drybean-scaled"),
    *("vehicle-scaled" + _GROUPED, "movie_reviews-counts", "agnews-tfidf", "gnad_de-tfidf"),
    "agnews-tfidf" + _GROUPED,
]
_QUICK = ["cancer-scaled", "vehicle-scaled", "vehicle-scaled" + _GROUPED]
_BUILT_IN = ["cancer-scaled", "wine-scaled", "wine-scaled" + _GROUPED]
_N_PENALTIES = 50
# Paths are long, so the peers are cut off sooner than elsewhere. That can only lower a ratio.
_CAP = 5


def run(settings: Settings) -> list[object]:
    if not (names := settings.problems(_PROBLEMS, _QUICK, _BUILT_IN)):
        return []
    table = Table("Problem", "C", "Ours", "Largest distance", *_RIVALS, "Ratio")
    ratios: dict[str, list] = {}
    with Peers(_RIVALS, settings) as peers:
        for name in names:
            problem = datasets.load(name.removesuffix(_GROUPED), settings.data)
            problem = with_path(replace(problem, l1_ratio=1.0, grouped=name.endswith(_GROUPED)))
            seconds, objectives, optima = _ours(problem)
            results = peers.race(problem, optima.tolist(), seconds, _RIVALS, _CAP)
            kind = "text" if sparse.issparse(problem.X) else "tables"
            ratios.setdefault(kind, []).append(results.ratio)
            table.add(
                *(name, f"{problem.Cs[0]:.2g} to {problem.Cs[-1]:.2g}", duration(seconds)),
                ours.judged((objectives / optima).max(), 1),
                *(*results.outcomes.values(), results.describe_ratio()),
            )
    lines = [f"On {kind}: {overall(values)}." for kind, values in ratios.items()]
    return ["\n".join([*lines, f"Peers: {'; '.join(peers.notes)}."]), table]


def with_path(problem: Problem) -> Problem:
    """glmnet's default range: four decades from the null model, or two on wide data."""
    indicators = np.eye(problem.n_classes)[problem.y]
    slopes = problem.X.T @ (indicators - indicators.mean(axis=0))
    is_grouped = problem.grouped and problem.n_classes > 2
    steepest = (np.linalg.norm(slopes, axis=1) if is_grouped else abs(slopes)).max()
    decades = 4 if problem.X.shape[0] >= problem.X.shape[1] else 2
    return replace(problem, Cs=np.logspace(0, decades, _N_PENALTIES) / steepest)


def _ours(problem: Problem) -> tuple[float, np.ndarray, np.ndarray]:
    """Our time and objectives, and the optima from a tighter path."""
    options = {"Cs": problem.Cs, "l1_ratio": problem.l1_ratio, "grouped": problem.grouped}
    walk = partial(multilogit.regularization_path, problem.X, problem.y, **options)
    seconds, path = best_time(walk)
    np.testing.assert_allclose(path.Cs, problem.Cs)
    tight = walk(tol=ours.TIGHT)
    objectives = problem.objectives(path.coef, path.intercept)
    return (
        seconds,
        objectives,
        np.minimum(objectives, problem.objectives(tight.coef, tight.intercept)),
    )
