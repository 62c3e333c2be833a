"""What offsets, bounds and the group lasso cost, beside our own fit without them."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import datasets, ours
from benchmarks.report import Table, duration, ratio
from benchmarks.settings import Settings
from benchmarks.timing import best_in_turn

_PROBLEMS = [
    *("cancer-scaled", "digits-scaled", "drybean-scaled", "letter-scaled"),
    *("movie_reviews-counts", "agnews-counts", "banking77-tfidf"),
]
_QUICK = ["cancer-scaled", "digits-scaled"]
_BUILT_IN = ["cancer-scaled", "wine-scaled", "generated_text-tfidf"]


def run(settings: Settings) -> list[object]:
    table = Table("Problem, C=1", "Fit", "Time", "Distance", "Beside", "Its time", "Times as long")
    for name in settings.problems(_PROBLEMS, _QUICK, _BUILT_IN):
        ridge = datasets.load(name, settings.data)
        lasso = replace(ridge, l1_ratio=1.0)
        shape = (len(ridge.y), ridge.n_classes) if ridge.n_classes > 2 else len(ridge.y)
        offset = np.random.default_rng(0).normal(scale=0.5, size=shape)
        plain = {"ridge": ridge, "lasso": lasso}
        for label, beside, problem, parameters in [
            ("ridge with an offset", "ridge", replace(ridge, offset=offset), {}),
            ("ridge, bounded below by 0", "lasso", ridge, {"bounds": (0, np.inf)}),
            ("lasso, bounded by ±0.5", "lasso", lasso, {"bounds": (-0.5, 0.5)}),
            ("group lasso", "lasso", replace(lasso, grouped=True), {}),
        ]:
            seconds, usual = best_in_turn(
                partial(ours.train, ours.estimator(problem, **parameters), problem),
                partial(ours.train, ours.estimator(plain[beside]), plain[beside]),
            )
            distance, cost = ours.fit(problem, **parameters).distance, ratio(seconds / usual)
            table.add(name, label, duration(seconds), distance, beside, duration(usual), cost)
    return [table]
