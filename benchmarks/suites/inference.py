"""An unpenalized fit with its standard errors and marginal effects, against statsmodels."""

from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
from joblib import cpu_count
from statsmodels.discrete.discrete_model import MNLogit
from threadpoolctl import threadpool_limits

import multilogit
from benchmarks import datasets
from benchmarks.peers import CAP
from benchmarks.problem import Problem
from benchmarks.processes import Worker, saved
from benchmarks.report import Table, duration, megabytes, ratio
from benchmarks.settings import Settings
from benchmarks.timing import best_time, peak_bytes
from benchmarks.worker import time_limit

_SUMMARY, _CLUSTERED, _EFFECTS = "summary", "clustered errors", "summary and marginal effects"
_N_CLUSTERS = 500


def run(settings: Settings) -> list[object]:
    if not (tasks := settings.chosen([_SUMMARY, _CLUSTERED, _EFFECTS])):
        return []
    problem = Problem(*datasets.generated_table(2_000 if settings.quick else 100_000, 20, 5))
    table = Table(
        *("A fit, and then", "Rows × columns, classes", "Ours", "Our peak memory"),
        *(f"statsmodels {version('statsmodels')}", "Ratio"),
    )
    with Worker(__name__) as worker, saved(problem) as folder:
        for task in tasks:
            seconds, _ = best_time(lambda task=task: _ours(problem, task))
            peak = peak_bytes(lambda task=task: _ours(problem, task))
            best, cells = CAP * seconds, [f"cut off at {duration(CAP * seconds)}", ratio(CAP, True)]
            for threads in {1, cpu_count()}:
                result = worker.run(theirs, folder, task=task, threads=threads, cutoff=best)
                if "error" in result:
                    raise RuntimeError(f"statsmodels failed with {result['error']}.")
                if result.get("seconds", best) < best:
                    best = result["seconds"]
                    cells = [duration(best), ratio(best / seconds)]
            table.add(task, problem.shape, duration(seconds), megabytes(peak), *cells)
    return [table]


def theirs(problem: Problem, task: str, threads: int, cutoff: float) -> Iterator[dict]:
    with_constant = np.column_stack([np.ones(len(problem.y)), problem.X])
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": _clusters(problem)}}

    def analyse() -> object:
        with time_limit(cutoff):
            model = MNLogit(problem.y, with_constant)
            result = model.fit(disp=False, **clustered if task == _CLUSTERED else {})
            return result.get_margeff() if task == _EFFECTS else result.bse

    with threadpool_limits(threads):
        yield {"seconds": best_time(analyse)[0]}


def _ours(problem: Problem, task: str) -> object:
    X, y = problem.X, problem.y
    options = {"cluster": _clusters(problem)} if task == _CLUSTERED else {}
    result = multilogit.summary(multilogit.SoftmaxRegression(alpha=0).fit(X, y), X, y, **options)
    return result.marginal_effects(X) if task == _EFFECTS else result


def _clusters(problem: Problem) -> np.ndarray:
    return np.arange(len(problem.y)) % _N_CLUSTERS
