"""The default fit against every peer, each timed to within 1e-6 of the optimum."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sklearn.linear_model import LogisticRegression

from benchmarks import datasets, ours
from benchmarks.peers import RIVALS, Peers
from benchmarks.problem import Problem
from benchmarks.processes import saved
from benchmarks.profiling import profile
from benchmarks.report import Table, distance, duration, overall
from benchmarks.settings import Settings
from benchmarks.timing import best_time
lazy from benchmarks import chart

_RIVALS = [rival for rival in RIVALS if rival not in ("glmnet", "adelie")]


def compare(
    names: list[str], problems: dict[str, tuple], settings: Settings, picture: Path | None
) -> list[object]:
    """`problems` gives each name's `C`, and then its likeliest winners."""
    if not names:
        return []
    speed = Table(
        *("Problem", "Ours", "Distance", "Fastest peer", "Against scikit-learn", "Against all"),
        *("scikit-learn's default", "Its distance"),
    )
    everyone = Table("Problem", *_RIVALS)
    shares = Table("Problem", "Rows × columns, classes", "C", "Passes", "Products", "SciPy", "Ours")
    against_scikit_learn, against_all = {}, {}
    with Peers(_RIVALS, settings) as peers:
        for name in names:
            C, *favourites = problems.get(name, (1.0, "newton-cg"))
            problem = datasets.load(name, settings.data, C)
            fit = ours.fit(problem, _stored_optima(settings.data).get(name))
            passes, fractions = profile(partial(ours.train, ours.estimator(problem), problem))
            shares.add(name, problem.shape, f"{C:g}", passes, *(f"{f:.0%}" for f in fractions))

            with saved(problem) as folder:
                default = peers.workers["scikit-learn"].run(default_fit, folder)
            results = peers.race(problem, fit.optimum, fit.seconds, favourites, in_turns=True)
            own = results.of_scikit_learn()
            against_scikit_learn[name], against_all[name] = own.ratio, results.ratio
            everyone.add(name, *results.outcomes.values())
            speed.add(
                *(name, duration(results.ours), fit.distance, results.describe_winner()),
                *(own.describe_ratio(), results.describe_ratio()),
                *(duration(default["seconds"]), distance(default["objective"], fit.optimum)),
            )
    if picture:
        chart.draw(picture, against_all)
    return [
        f"Against scikit-learn's fastest solver: {overall(against_scikit_learn.values())}.\n"
        f"Against the fastest of all peers: {overall(against_all.values())}.",
        f"![Speed against the fastest peer on each problem]({picture.name})" if picture else "",
        *(speed, peers.footnote(speed)),
        f"Every peer's time to 1e-6 ({'; '.join(peers.notes)}):",
        everyone,
        "Our passes over the data, and the shares of our time:",
        shares,
    ]


def default_fit(problem: Problem) -> Iterator[dict]:
    model = LogisticRegression(alpha=1 / problem.C)
    seconds, _ = best_time(lambda: model.fit(problem.X, problem.y))
    yield {"seconds": seconds, "objective": problem.objective_of(model)}


def _stored_optima(data: Path | None) -> dict[str, float]:
    for folder in (data, data.parent) if data else ():
        if (path := folder / "optima.json").exists():
            return json.loads(path.read_text())
    return {}
