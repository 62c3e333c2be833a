"""The default fit against every peer, each timed to within 1e-6 of the optimum."""

import json
from collections.abc import Iterator
from pathlib import Path

from scipy import sparse
from sklearn.linear_model import LogisticRegression

from benchmarks import chart, datasets
from benchmarks.peers import CAP, Outcome, Peers
from benchmarks.problem import Problem
from benchmarks.processes import saved
from benchmarks.profiling import profile
from benchmarks.report import Table, distance, duration, overall, ratio
from benchmarks.rivals.scikit_learn import WATCHED_SOLVERS
from benchmarks.settings import Settings
from benchmarks.timing import best_time
from multilogit import SoftmaxRegression

# Each problem's C.
PROBLEMS = {
    "vehicle-raw": 1.0,
    "drybean-raw": 1.0,
    "shuttle-raw": 1.0,
    "letter-scaled": 1.0,
    "covtype-scaled": 1.0,
    "fashion": 1.0,
    "banking77-embeddings": 100.0,
    "agnews-counts": 1.0,
    "banking77-tfidf": 10.0,
    "clinc150-bigrams": 10.0,
    "newsgroups-tfidf": 10.0,
    "newsgroups-counts": 1.0,
}
_QUICK = ["vehicle-raw", "letter-scaled", "agnews-counts"]
_BUILT_IN = ["iris-raw", "digits-raw", "generated_table-raw", "generated_text-counts"]
_TOLERANCE = 1e-6
# Beyond this many parameters the Hessian takes over 1 GB, and its factorization copies it.
_LARGEST_HESSIAN = 11_000
_SOLVERS = {
    "scikit-learn": [*WATCHED_SOLVERS, "sag", "saga"],
    "scikit-learn-intelex": ["lbfgs", "newton-cg"],
    "cyanure": ["auto"],
}


def run(settings: Settings) -> list[object]:
    if not (names := settings.problems(PROBLEMS, _QUICK, _BUILT_IN)):
        return []
    speed = Table(
        *("Problem", "Ours", "Distance", "Fastest peer", "Against scikit-learn", "Against all"),
        *("scikit-learn's default", "Its distance"),
    )
    everyone = Table("Problem", *(_label(*peer) for peer in _all_peers()))
    shares = Table("Problem", "Rows × columns, classes", "C", "Passes", "Products", "SciPy", "Ours")
    against_scikit_learn, against_all = {}, {}
    with Peers(list(_SOLVERS), settings.peer_pythons) as peers:
        for name in names:
            problem = datasets.load(name, settings.data, PROBLEMS.get(name, 1.0))
            optimum = _stored_optima(settings.data).get(name) or _tight_optimum(problem)
            model = SoftmaxRegression(C=problem.C)

            def train(model: SoftmaxRegression = model, problem: Problem = problem) -> object:
                return model.fit(problem.X, problem.y)

            ours, _ = best_time(train)
            objective = problem.objective_of(model)
            passes, fractions = profile(train)
            percentages = (f"{fraction:.0%}" for fraction in fractions)
            shares.add(name, problem.shape, f"{problem.C:g}", passes, *percentages)

            with saved(problem) as folder:
                default = peers.workers["scikit-learn"].run(default_fit, folder)
                outcomes = _race_all(peers, problem, folder, optimum, CAP * ours, settings)
            everyone.add(name, *(outcomes[peer] for peer in _all_peers()))

            times = {peer: outcome.seconds for peer, outcome in outcomes.items() if outcome.seconds}
            own = [seconds for (library, _), seconds in times.items() if library == "scikit-learn"]
            against_scikit_learn[name] = min(own) / ours if own else CAP
            against_all[name] = min(times.values()) / ours if times else CAP
            winner = min(times, key=times.__getitem__, default=None)
            mark = " †" if against_all[name] * ours > settings.ladder_cutoff else ""
            missed = "" if objective <= optimum * (1 + _TOLERANCE) else " **did not converge**"
            speed.add(
                name,
                duration(ours),
                distance(objective, optimum) + missed,
                f"{outcomes[winner]}, {_label(*winner)}" if winner else "none arrived",
                ratio(against_scikit_learn[name], not own) + mark,
                ratio(against_all[name], not times) + mark,
                duration(default["seconds"]),
                distance(default["objective"], optimum),
            )
    picture = ""
    if settings.page:
        chart.draw(path := settings.page.with_suffix(".png"), against_all)
        picture = f"![Speed against the fastest peer on each problem]({path.name})"
    footnote = (
        f"† The peers on a tolerance ladder had only {duration(settings.ladder_cutoff)} a run here,"
        " less than the winner's time or the cap. Given longer, one of them could lower the ratio."
        if "†" in str(speed)
        else ""
    )
    return [
        f"Against scikit-learn's fastest solver: {overall(list(against_scikit_learn.values()))}.\n"
        f"Against the fastest of all peers: {overall(list(against_all.values()))}.",
        *(picture, speed, footnote),
        f"Every peer's time to 1e-6 ({'; '.join(peers.notes)}):",
        everyone,
        "Our passes over the data, and the shares of our time:",
        shares,
    ]


def default_fit(problem: Problem) -> Iterator[dict]:
    seconds, model = best_time(lambda: LogisticRegression(C=problem.C).fit(problem.X, problem.y))
    yield {"seconds": seconds, "objective": problem.objective_of(model)}


def _race_all(
    peers: Peers, problem: Problem, folder: str, optimum: float, cutoff: float, settings: Settings
) -> dict[tuple[str, str], Outcome]:
    size = (problem.X.shape[1] + 1) * problem.n_classes
    # An early winner shortens every later run. scikit-learn goes first, so that its own best is
    # known even where another library beats it.
    if size <= 400:
        likeliest = "newton-cholesky"
    elif sparse.issparse(problem.X):
        likeliest = "lbfgs" if problem.X.max() > 100 else "newton-cg"
    else:
        likeliest = "newton-cg" if size <= 10_000 else "lbfgs"
    outcomes = {}
    for library, solver in sorted(_all_peers(), key=lambda p: p != ("scikit-learn", likeliest)):
        if library not in peers.workers:
            outcome = Outcome(None, "not installed")
        elif solver == "newton-cholesky" and size > _LARGEST_HESSIAN:
            outcome = Outcome(None, "Hessian too large")
        elif library == "scikit-learn-intelex" and sparse.issparse(problem.X):
            outcome = Outcome(None, "dense only")
        else:
            is_watched = library == "scikit-learn" and solver in WATCHED_SOLVERS
            limit = cutoff if is_watched else min(cutoff, settings.ladder_cutoff)
            outcome = peers.race(library, solver, folder, optimum, _TOLERANCE, limit)
            print(f"    {_label(library, solver)}: {outcome}", flush=True)
        outcomes[library, solver] = outcome
        cutoff = outcome.seconds or cutoff
    return outcomes


def _all_peers() -> list[tuple[str, str]]:
    return [(library, solver) for library, solvers in _SOLVERS.items() for solver in solvers]


def _label(library: str, solver: str) -> str:
    return {"scikit-learn": solver, "cyanure": library}.get(library, f"intelex {solver}")


def _stored_optima(data: Path | None) -> dict[str, float]:
    for folder in (data, data.parent) if data else ():
        if (path := folder / "optima.json").exists():
            return json.loads(path.read_text())
    return {}


def _tight_optimum(problem: Problem) -> float:
    return problem.objective_of(SoftmaxRegression(C=problem.C, tol=1e-10).fit(problem.X, problem.y))
