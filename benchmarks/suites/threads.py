"""How fits of generated data speed up with the threads that they are allowed."""

from collections.abc import Callable
from functools import partial

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from benchmarks.datasets import generated_table, generated_tfidf
from benchmarks.problem import Problem
from benchmarks.report import Table, duration, ratio
from benchmarks.settings import Settings
from benchmarks.timing import best_time
from multilogit import SoftmaxRegression, SoftmaxRegressionCV

# Each case's estimator, generator and shape.
_CASES: dict[str, tuple[Callable, Callable, tuple[int, int, int]]] = {
    "small table": (SoftmaxRegression, generated_table, (2_000, 30, 5)),
    "table": (SoftmaxRegression, generated_table, (50_000, 50, 10)),
    "tall table": (SoftmaxRegression, generated_table, (1_000_000, 100, 10)),
    "embeddings": (SoftmaxRegression, generated_table, (50_000, 400, 50)),
    "small text": (SoftmaxRegression, generated_tfidf, (10_000, 20_000, 5)),
    "text": (SoftmaxRegression, generated_tfidf, (20_000, 100_000, 20)),
    "large text": (SoftmaxRegression, generated_tfidf, (300_000, 100_000, 20)),
    "lasso on text": (
        partial(SoftmaxRegression, l1_ratio=1),
        generated_tfidf,
        (50_000, 50_000, 10),
    ),
    "search on a table": (SoftmaxRegressionCV, generated_table, (50_000, 50, 10)),
    "search on text": (SoftmaxRegressionCV, generated_tfidf, (10_000, 20_000, 20)),
}


def run(settings: Settings) -> list[object]:
    counts = [2**power for power in range(1, cpu_count().bit_length())]
    table = Table("Fit", "Rows × columns, classes", "One thread", *map(str, counts))
    for name in settings.chosen(_CASES):
        estimator, generate, (n_rows, *others) = _CASES[name]
        X, y = generate(n_rows // (25 if settings.quick else 1), *others)
        times = []
        for count in (1, *counts):
            with threadpool_limits(count):
                times.append(best_time(partial(estimator().fit, X, y))[0])
        speedups = (ratio(times[0] / each) for each in times[1:])
        table.add(name, Problem(X, y).shape, duration(times[0]), *speedups)
    return [table]
