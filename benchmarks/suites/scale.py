"""Large inputs: memory, growth and Dask. Each job runs in a process of its own."""

import re
import resource
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import HashingVectorizer
lazy import dask.array as da
lazy from distributed import Client, LocalCluster, wait

from benchmarks import datasets
from benchmarks.problem import Problem
from benchmarks.processes import Worker
from benchmarks.profiling import counting_passes
from benchmarks.report import Table, duration, megabytes, ratio
from benchmarks.settings import Settings
from benchmarks.timing import best_time, peak_bytes, timed
from benchmarks.worker import time_limit
from multilogit import SoftmaxRegression

_CUTOFF_SECONDS = 300
_QUICK_DIVISOR = 25


def run(settings: Settings) -> list[object]:
    jobs = (memory_map, dense_memory, predict, hashing, next_word, dask)
    return [_cases(settings.chosen(job.__name__ for job in jobs), settings), _growth(settings)]


def _growth(settings: Settings) -> Table:
    table = Table(
        *("Growth", "Rows × columns, classes", "Time", "Times the base's"),
        *("Peak memory", "Times the base's"),
    )
    kinds = {
        "dense growth": (datasets.generated_table, 50_000, 50),
        "sparse growth": (datasets.generated_tfidf, 10_000, 20_000),
    }
    factors = {"base": 1, "rows": (10, 1, 1), "columns": (1, 10, 1), "classes": (1, 1, 10)}
    for kind in settings.chosen(kinds):
        generate, n_rows, n_columns = kinds[kind]
        shape = np.array([n_rows // (_QUICK_DIVISOR if settings.quick else 1), n_columns, 5])
        base = None
        for grown, factor in factors.items():
            X, y = generate(*shape * factor)
            fit = partial(SoftmaxRegression().fit, X, y)
            seconds, peak = best_time(fit)[0], peak_bytes(fit)
            base = base or (seconds, peak)
            table.add(
                f"{kind.split()[0]}, {'' if factor == 1 else 'ten times the '}{grown}",
                *(Problem(X, y).shape, duration(seconds), ratio(seconds / base[0])),
                *(megabytes(peak), ratio(peak / base[1])),
            )
    return table


def _cases(names: list[str], settings: Settings) -> Table:
    table = Table("Case", "Rows × columns, classes", "Result")
    with Worker(__name__) as worker:
        for name in names:
            # Made here, so that a large file is removed even if the job is killed.
            with TemporaryDirectory() as scratch:
                result = worker.run(
                    measure,
                    None,
                    name=name,
                    divisor=_QUICK_DIVISOR if settings.quick else 1,
                    data=settings.data and str(settings.data),
                    scratch=scratch,
                )
            failure = f"failed ({result.get('error')})"
            failure = f"cut off at {_CUTOFF_SECONDS} s" if result["cut_off"] else failure
            table.add(name.replace("_", " "), *result.get("cells", ("", failure)))
    return table


def measure(name: str, divisor: int, data: str | None, scratch: str) -> Iterator[dict]:
    with time_limit(_CUTOFF_SECONDS), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        shape, result = globals()[name](divisor, data and Path(data), Path(scratch))
    if any(issubclass(warning.category, ConvergenceWarning) for warning in caught):
        result += "; **did not converge**"
    yield {"cells": [shape, result]}


def memory_map(divisor: int, data: Path | None, scratch: Path) -> tuple[str, str]:
    n_rows, n_columns, n_classes, step = 7_500_000 // divisor, 100, 5, 50_000
    random, path = np.random.default_rng(0), scratch / "X.bin"
    centres = random.normal(scale=0.05, size=(n_classes, n_columns))
    y = random.integers(n_classes, size=n_rows)
    with path.open("wb") as file:
        for start in range(0, n_rows, step):
            # Uniform noise is the quickest to draw.
            (centres[y[start : start + step]] + random.random((step, n_columns))).tofile(file)
    cap = 2 * 10**9
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    X = np.memmap(path, dtype=np.float64, mode="r", shape=(n_rows, n_columns))
    seconds, passes = _fit(X, y)
    return Problem(X, y).shape, (
        f"A read-only map of {X.nbytes / 1e9:.1f} GB fits under a 2 GB cap on allocated memory, "
        f"in {duration(seconds)} and {passes} passes"
    )


def dense_memory(divisor: int, data: Path | None, scratch: Path) -> tuple[str, str]:
    X, y = datasets.generated_table(500_000 // divisor, 100, 10)
    peak = peak_bytes(lambda: SoftmaxRegression().fit(X, y))
    return Problem(X, y).shape, f"A fit allocates {megabytes(peak)}, {peak / X.nbytes:.2f}x `X`"


def predict(divisor: int, data: Path | None, scratch: Path) -> tuple[str, str]:
    X, y = datasets.generated_table(1_000_000 // divisor, 20, 1_000)
    # Only the model's shape matters here, and a strong penalty is quick to fit.
    model = SoftmaxRegression(C=1e-3, tol=1e-3).fit(X[:20_000], y[:20_000])
    seconds, peak = timed(lambda: peak_bytes(lambda: model.predict(X)))
    return Problem(X, y).shape, f"`predict` allocates {megabytes(peak)} in {duration(seconds)}"


def hashing(divisor: int, data: Path | None, scratch: Path) -> tuple[str, str]:
    texts, y = datasets.labelled_text(data, 11_000 // divisor)
    X = HashingVectorizer(n_features=2**20).transform(texts)
    narrow = X[:, np.unique(X.indices)]
    wide_seconds, _ = best_time(lambda: SoftmaxRegression().fit(X, y))
    narrow_seconds, _ = best_time(lambda: SoftmaxRegression().fit(narrow, y))
    return Problem(X, y).shape, (
        f"{duration(wide_seconds)}, {ratio(wide_seconds / narrow_seconds)} the "
        f"{duration(narrow_seconds)} of its {narrow.shape[1]:,} non-empty columns"
    )


def next_word(divisor: int, data: Path | None, scratch: Path) -> tuple[str, str]:
    n_words, n_rows = 5_000 // divisor, 100_000 // divisor
    texts, _ = datasets.labelled_text(data, 11_000 // divisor)
    words = re.findall(r"\w+", " ".join(texts).lower())
    numbers = {word: n for n, (word, _) in enumerate(Counter(words).most_common(n_words))}
    stream = np.array([numbers.get(word, -1) for word in words])
    random = np.random.default_rng(0)
    pairs = random.permutation(np.flatnonzero((stream[:-1] >= 0) & (stream[1:] >= 0)))
    # One row for each word goes first, so that the sample leaves no class out.
    firsts = np.unique(stream[pairs + 1], return_index=True)[1]
    pairs = np.concatenate([pairs[firsts], np.delete(pairs, firsts)])[:n_rows]
    X = sparse.identity(n_words, format="csr")[stream[pairs]]
    y = np.unique(stream[pairs + 1], return_inverse=True)[1]
    seconds, passes = _fit(X, y)
    return Problem(X, y).shape, f"Trains in {duration(seconds)} and {passes} passes"


def dask(divisor: int, data: Path | None, scratch: Path) -> tuple[str, str]:
    X, y = datasets.generated_table(1_000_000 // divisor, 100, 10)
    local_seconds, local_passes = min(_fit(X, y) for _ in range(2))
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(scratch)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        addresses = list(client.nthreads())

        def spread(array: np.ndarray) -> da.Array:
            chunks = []
            for number, part in enumerate(np.array_split(array, 4)):
                future = client.scatter(part, workers=addresses[number % 2], hash=False)
                chunks.append(da.from_delayed(future, part.shape, part.dtype))
            return da.concatenate(chunks).persist()

        wait(arrays := [spread(X), spread(y)])
        # The first fit also pays for the workers' imports.
        seconds, passes = min(_fit(*arrays, on_dask=True) for _ in range(2))
        # With chunks this small, a pass is all scheduling.
        n_chunks = 100 // divisor
        crumbs = [da.from_array(a[: 50 * n_chunks], (50, *a.shape[1:])) for a in (X, y)]
        crumb_seconds, crumb_passes = _fit(*crumbs, on_dask=True)
        by_chunk = crumb_seconds / crumb_passes / n_chunks
    return Problem(X, y).shape, (
        f"Two single-thread workers: {duration(seconds)} and {passes} passes, "
        f"{ratio(seconds / local_seconds)} the {duration(local_seconds)} "
        f"({local_passes} passes) in memory. Tiny chunks cost {duration(by_chunk)} each a pass"
    )


def _fit(X: object, y: object, on_dask: bool = False) -> tuple[float, int]:
    with counting_passes(on_dask) as passes:
        seconds, _ = timed(lambda: SoftmaxRegression().fit(X, y))
    return seconds, len(passes)
