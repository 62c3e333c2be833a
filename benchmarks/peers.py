"""Finding the rivals, and racing each at its better thread count."""

import math
import subprocess
import sys
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from joblib import cpu_count
from scipy import sparse

from benchmarks import race
from benchmarks.ours import timing
from benchmarks.problem import Problem
from benchmarks.processes import Worker, saved
from benchmarks.report import duration, ratio
from benchmarks.settings import Settings

CAP = 30
_OWN_SOLVERS = (
    *("lbfgs", "newton-cg", "newton-cholesky", "newton-cd", "newton-cd-gram", "sag", "saga"),
)
# Each rival's library and solver.
RIVALS = {solver: ("scikit-learn", solver) for solver in _OWN_SOLVERS} | {
    "liblinear": ("scikit-learn", "liblinear"),
    "intelex lbfgs": ("scikit-learn-intelex", "lbfgs"),
    "intelex newton-cg": ("scikit-learn-intelex", "newton-cg"),
    "cyanure": ("cyanure", "auto"),
    "glmnet": ("python-glmnet", "glmnet"),
    "adelie": ("adelie", "adelie"),
}
_ADAPTERS = {
    "scikit-learn": "benchmarks.rivals.scikit_learn",
    "scikit-learn-intelex": "benchmarks.rivals.intelex",
    "cyanure": "benchmarks.rivals.cyanure",
    "python-glmnet": "benchmarks.rivals.glmnet",
    "adelie": "benchmarks.rivals.adelie",
}
_SERIAL = ("sag", "saga", "liblinear", "glmnet")
_LONG_SECONDS = 4
# A machine's speed drifts by up to this factor, which a short run does not average out. So rivals
# within it of the best stay in the race, and take more turns.
_DRIFT = 2
_SHORT_SECONDS = 1
_MORE_TURNS = 4
# Beyond this many parameters the Hessian takes over 1 GB, and its solvers copy it.
_LARGEST_HESSIAN = 11_000


@dataclass
class Outcome:
    """`seconds` is None if the rival did not arrive, and then `failure` says why."""

    seconds: float | None
    failure: str = ""
    # The time at which it was stopped, if it was.
    stopped_at: float = math.inf

    def __str__(self) -> str:
        return self.failure if self.seconds is None else duration(self.seconds)


@dataclass
class Results:
    """Each rival's outcome on a problem on which we took `ours` seconds."""

    outcomes: dict[str, Outcome]
    ours: float
    cap: float

    def of_scikit_learn(self) -> Results:
        """Without liblinear, which is deprecated, and penalizes the intercept a little."""
        own = {name: outcome for name, outcome in self.outcomes.items() if name in _OWN_SOLVERS}
        return Results(own, self.ours, self.cap)

    @property
    def winner(self) -> str | None:
        times = {name: o.seconds for name, o in self.outcomes.items() if o.seconds}
        return min(times, key=times.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """None if every rival was absent or failed, which shows nothing about speed."""
        if self.winner:
            return min(self.outcomes[self.winner].seconds / self.ours, self.cap)
        return self.cap if self._first_stop < math.inf else None

    @property
    def _first_stop(self) -> float:
        return min(outcome.stopped_at for outcome in self.outcomes.values())

    def describe_winner(self) -> str:
        return f"{self.outcomes[self.winner]}, {self.winner}" if self.winner else "none arrived"

    def describe_ratio(self) -> str:
        if self.ratio is None:
            return ""
        was_hurried = self._first_stop / self.ours < 0.999 * self.ratio
        return ratio(self.ratio, not self.winner) + (" †" if was_hurried else "")


class Peers(ExitStack):
    """A worker for each library of `rivals` that this interpreter, or a peer's, has."""

    def __init__(self, rivals: Sequence[str], settings: Settings) -> None:
        super().__init__()
        self.rivals = rivals
        self.workers: dict[str, Worker] = {}
        self.notes: list[str] = []
        self._outsider_cutoff = settings.outsider_cutoff
        for library in dict.fromkeys(RIVALS[rival][0] for rival in rivals):
            for python in [sys.executable, *settings.peer_pythons]:
                if version := _version(python, library):
                    self.workers[library] = self.enter_context(Worker(_ADAPTERS[library], python))
                    self.workers[library].run(race.ready, None)
                    self.notes.append(f"{library} {version}")
                    break
            else:
                self.notes.append(f"{library} was not installed")

    def race(
        self,
        problem: Problem,
        optimum: Any,
        ours: float,
        favourites: Collection[str],
        cap: float = CAP,
        in_turns: bool = False,
    ) -> Results:
        """Time every rival to the optimum, cutting each off at the best time so far.

        The `favourites` are the likely winners. They go first, which shortens the other runs, but
        scikit-learn goes before all, so that its best is known where another library beats it.
        `in_turns` times our default fit afresh, and `ours` only sets the cut-off.
        """
        outcomes, cutoff = {}, cap * ours
        order = sorted(self.rivals, key=lambda r: (r not in _OWN_SOLVERS, r not in favourites))
        with saved(problem) as folder:
            for rival in order:
                if RIVALS[rival][0] not in self.workers:
                    outcomes[rival] = Outcome(None, "not installed")
                elif obstacle := _obstacle(rival, problem):
                    outcomes[rival] = Outcome(None, obstacle)
                else:
                    limit = cutoff if rival in favourites else min(cutoff, self._outsider_cutoff)
                    limit *= _DRIFT if in_turns and limit < _SHORT_SECONDS else 1
                    outcomes[rival] = self._run(rival, folder, optimum, limit)
                    print(f"    {rival}: {outcomes[rival]}", flush=True)
                    cutoff = min(outcomes[rival].seconds or cutoff, cutoff)
            results = Results({rival: outcomes[rival] for rival in self.rivals}, ours, cap)
            if in_turns:
                self._take_turns(results, folder, optimum)
        return results

    def _take_turns(self, results: Results, folder: str, optimum: Any) -> None:
        """Time us as the rivals are timed, in turn with those that came near the best."""
        outcomes, time_ours = results.outcomes, partial(self.workers["scikit-learn"].run, timing)
        results.ours = time_ours(folder)["seconds"]
        best = results.of_scikit_learn().winner
        if best is None or outcomes[best].seconds > _SHORT_SECONDS:
            return
        limit = _DRIFT * outcomes[best].seconds
        contenders = [name for name, each in outcomes.items() if (each.seconds or math.inf) < limit]
        for _ in range(_MORE_TURNS):
            for rival in contenders:
                if seconds := self._run(rival, folder, optimum, limit).seconds:
                    outcomes[rival].seconds = min(outcomes[rival].seconds, seconds)
            results.ours = min(results.ours, time_ours(folder)["seconds"])

    def footnote(self, table: object) -> str:
        if "†" not in str(table):
            return ""
        return (
            f"† Only the likely winners had the full time here, and the other peers had "
            f"{duration(self._outsider_cutoff)} a run. Given longer, one could lower the ratio."
        )

    def _run(self, rival: str, folder: str, optimum: Any, cutoff: float) -> Outcome:
        library, solver = RIVALS[rival]
        worker, job = self.workers[library], {"adapter": _ADAPTERS[library], "solver": solver}
        counts = [1] if rival in _SERIAL else sorted({1, cpu_count()}, reverse=True)
        if len(counts) > 1 and cutoff > _LONG_SECONDS:
            probes = {n: worker.run(race.probe, folder, threads=n, **job) for n in counts}
            counts.sort(key=lambda count: probes[count].get("seconds", math.inf))
        outcome = Outcome(None)
        for threads in counts:
            result = worker.run(
                race.reach, folder, threads=threads, cutoff=cutoff, optimum=optimum, **job
            )
            if "undercuts" in result:
                raise RuntimeError(f"{rival} went below the supposed optimum, which is wrong.")
            if result.get("seconds", math.inf) <= cutoff:
                cutoff = result["seconds"]
                outcome = Outcome(cutoff)
            elif outcome.seconds is None:
                outcome = _failure(result, cutoff)
            if cutoff > _LONG_SECONDS:
                break
        return outcome


def _obstacle(rival: str, problem: Problem) -> str:
    """Why the rival can't take this problem, if it can't."""
    is_multiclass = problem.n_classes > 2
    size = (problem.X.shape[1] + 1) * (problem.n_classes if is_multiclass else 1)
    if rival in ("newton-cholesky", "newton-cd-gram") and size > _LARGEST_HESSIAN:
        return "Hessian too large"
    if rival.startswith("intelex") and sparse.issparse(problem.X):
        return "dense only"
    is_another_model = {
        "liblinear": is_multiclass or 0 < problem.l1_ratio < 1,
        "glmnet": is_multiclass and problem.grouped,
        "adelie": is_multiclass and not problem.grouped,
    }
    return "lacks this model" if is_another_model.get(rival) else ""


def _failure(result: dict, cutoff: float) -> Outcome:
    if "error" in result:
        return Outcome(None, f"failed ({result['error']})")
    if result["cut_off"] or "seconds" in result:
        is_known = "distance" in result and result["cut_off"]
        nearest = f" ({result['distance']:.0e})" if is_known else ""
        return Outcome(None, f"cut off at {duration(cutoff)}{nearest}", cutoff)
    return Outcome(None, f"did not converge ({result['distance']:.0e})")


def _version(python: str, library: str) -> str:
    code = f"from importlib.metadata import version; print(version({library!r}))"
    return subprocess.run([python, "-c", code], capture_output=True, text=True).stdout.strip()
