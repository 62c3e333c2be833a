"""Problems that could cost far more than their neighbours, beside those neighbours and a peer."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cache, partial

import numpy as np
from scipy.ndimage import gaussian_filter1d
from sklearn.preprocessing import scale

from benchmarks import datasets, ours
from benchmarks.peers import Peers
from benchmarks.problem import Problem
from benchmarks.processes import Worker, saved
from benchmarks.report import Table, duration, ratio
from benchmarks.settings import Settings
from benchmarks.worker import time_limit

_CUTOFF_SECONDS = 120
# The question is only whether the peer suffers as much, so it need not run for long.
_CAP = 2
_LASSO_RIVALS = ["newton-cd-gram", "newton-cd"]
_RIDGE_RIVALS = ["newton-cholesky", "newton-cg"]


def run(settings: Settings) -> list[object]:
    families = _families(settings)
    if not (names := settings.chosen(families)):
        return []
    table = Table(
        *("Problem", "Case", "Ours", "Iterations", "Distance", "Times the case before"),
        *("Fastest peer", "Ratio"),
    )
    with (
        Worker(__name__) as worker,
        Peers(_LASSO_RIVALS, settings) as lasso_peers,
        Peers(_RIDGE_RIVALS, settings) as ridge_peers,
    ):
        for name in names:
            before = None
            for case, build in families[name].items():
                problem = build()
                with saved(problem) as folder:
                    result = worker.run(measure, folder)
                if "fit" not in result:
                    failure = result.get("error", f"cut off at {_CUTOFF_SECONDS} s")
                    table.add(name, case, f"**{failure}**", *[""] * 5)
                    break
                fit = ours.Fit(**result["fit"])
                peers = lasso_peers if problem.l1_ratio else ridge_peers
                results = peers.race(problem, fit.optimum, fit.seconds, peers.rivals, _CAP)
                table.add(
                    *(name, case, duration(fit.seconds), f"{fit.n_iterations:,}", fit.distance),
                    ratio(fit.seconds / before) if before else "",
                    *(results.describe_winner(), results.describe_ratio()),
                )
                before = fit.seconds
    return [table]


def measure(problem: Problem) -> Iterator[dict]:
    with time_limit(_CUTOFF_SECONDS):
        yield {"fit": asdict(ours.fit(problem))}


def _families(settings: Settings) -> dict[str, dict[str, Callable[[], Problem]]]:
    divisor = 10 if settings.quick else 1
    text_name = "agnews-tfidf" if settings.data else "generated_text-tfidf"
    loaded = cache(partial(datasets.load, text_name, settings.data))

    def text(C: float) -> Problem:
        X, y = loaded().X, loaded().y
        return Problem(X[: len(y) // divisor], y[: len(y) // divisor], C, l1_ratio=1.0)

    def spectra(width: float) -> Problem:
        """Noise smoothed along the columns, so that neighbours correlate over about `width`."""
        random = np.random.default_rng(0)
        noise = random.normal(size=(2, 1_000 // divisor, 300 // divisor))
        X = scale(gaussian_filter1d(noise[0], width, axis=1)) + 0.01 * noise[1]
        logits = X[:, random.choice(X.shape[1], 9)] @ random.normal(size=(9, 3))
        y = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
        return Problem(X, y, l1_ratio=1.0)

    def table(l1_ratio: float, cell: float | None = None) -> Problem:
        problem = Problem(*datasets.generated_table(20_000 // divisor, 20, 5))
        if cell:
            problem.X[0, 0] = cell
        return replace(problem, l1_ratio=l1_ratio)

    def cells(l1_ratio: float) -> dict[str, Callable[[], Problem]]:
        return {
            "as it is": partial(table, l1_ratio),
            "one cell of 999999999": partial(table, l1_ratio, 999_999_999),
        }

    return {
        f"lasso on {text_name}": {f"C={C}": partial(text, C) for C in (1, 10, 100, 1000)},
        "lasso on spectra": {f"peaks {w:g} wide": partial(spectra, w) for w in (0.3, 3, 30)},
        "ridge on a table": cells(0.0),
        "lasso on a table": cells(1.0),
    }
