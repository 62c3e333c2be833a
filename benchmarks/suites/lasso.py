"""The default lasso and elastic net against scikit-learn's solvers, to 1e-6 of the optimum."""

from dataclasses import replace

from scipy import sparse

from benchmarks import datasets, ours
from benchmarks.peers import Peers
from benchmarks.report import Table, duration, overall
from benchmarks.settings import Settings

RIVALS = ["newton-cd-gram", "newton-cd", "saga", "liblinear"]
_PROBLEMS = [
    *("cancer-scaled", "vehicle-scaled", "drybean-scaled", "digits-scaled"),
    *("movie_reviews-counts", "letter-scaled", "agnews-counts", "banking77-tfidf"),
]
_QUICK = ["cancer-scaled", "vehicle-scaled", "movie_reviews-counts"]
_BUILT_IN = ["cancer-scaled", "wine-scaled", "generated_text-tfidf"]


def run(settings: Settings) -> list[object]:
    if not (names := settings.problems(_PROBLEMS, _QUICK, _BUILT_IN)):
        return []
    table = Table(
        *("Problem, C=1", "l1_ratio", "Non-zero", "Ours", "Distance", *RIVALS),
        *("Ratio", "With liblinear"),
    )
    ratios, with_liblinear = [], []
    with Peers(RIVALS, settings) as peers:
        for name in names:
            loaded = datasets.load(name, settings.data)
            is_text = sparse.issparse(loaded.X)
            favourites = ["newton-cd" if is_text else "newton-cd-gram", "saga"]
            for l1_ratio in (1.0, 0.5):
                problem = replace(loaded, l1_ratio=l1_ratio)
                fit = ours.fit(problem)
                results = peers.race(problem, fit.optimum, fit.seconds, favourites, in_turns=True)
                own = results.of_scikit_learn()
                ratios.append(own.ratio)
                with_liblinear.append(results.ratio)
                table.add(
                    *(name, l1_ratio, f"{fit.n_nonzero:,}", duration(results.ours), fit.distance),
                    *(*results.outcomes.values(), own.describe_ratio(), results.describe_ratio()),
                )
    return [
        f"Against the fastest of `newton-cd-gram`, `newton-cd` and `saga`: {overall(ratios)}.\n"
        f"With `liblinear` too: {overall(with_liblinear)}.",
        *(table, peers.footnote(table)),
    ]
