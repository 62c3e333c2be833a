"""Finding the rivals, and racing each at its better thread count."""

import math
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass

from joblib import cpu_count

from benchmarks import race
from benchmarks.processes import Worker
from benchmarks.report import duration

CAP = 30
_ADAPTERS = {
    "scikit-learn": "benchmarks.rivals.scikit_learn",
    "scikit-learn-intelex": "benchmarks.rivals.intelex",
    "cyanure": "benchmarks.rivals.cyanure",
    "python-glmnet": "benchmarks.rivals.glmnet",
}
_SERIAL_SOLVERS = ("sag", "saga", "glmnet")
_LONG_SECONDS = 4


@dataclass
class Outcome:
    """`seconds` is None if the rival did not arrive, and then `failure` says why."""

    seconds: float | None
    failure: str = ""

    def __str__(self) -> str:
        return self.failure if self.seconds is None else duration(self.seconds)


class Peers(ExitStack):
    """A worker for each of `libraries` that this interpreter, or one of `pythons`, has."""

    def __init__(self, libraries: list[str], pythons: list[str]) -> None:
        super().__init__()
        self.workers: dict[str, Worker] = {}
        self.notes: list[str] = []
        for library in libraries:
            for python in [sys.executable, *pythons]:
                if version := _version(python, library):
                    self.workers[library] = self.enter_context(Worker(_ADAPTERS[library], python))
                    self.workers[library].run(race.ready, None)
                    self.notes.append(f"{library} {version}")
                    break
            else:
                self.notes.append(f"{library} was not installed")

    def race(
        self,
        library: str,
        solver: str,
        folder: str,
        optimum: float,
        distance: float,
        cutoff: float,
    ) -> Outcome:
        worker = self.workers[library]
        rival = {"adapter": _ADAPTERS[library], "solver": solver}
        counts = [1] if solver in _SERIAL_SOLVERS else sorted({1, cpu_count()}, reverse=True)
        if len(counts) > 1 and cutoff > _LONG_SECONDS:
            probes = {n: worker.run(race.probe, folder, threads=n, **rival) for n in counts}
            counts.sort(key=lambda count: probes[count].get("seconds", math.inf))
        goal = {"optimum": optimum, "distance": distance, "loosest": _loosest(library, distance)}
        outcome = Outcome(None)
        for threads in counts:
            result = worker.run(race.reach, folder, threads=threads, cutoff=cutoff, **goal, **rival)
            if result.get("seconds", math.inf) <= cutoff:
                cutoff = result["seconds"]
                outcome = Outcome(cutoff)
            elif outcome.seconds is None:
                outcome = Outcome(None, _failure(result, cutoff))
            if cutoff > _LONG_SECONDS:
                break
        return outcome


def _loosest(library: str, distance: float) -> float:
    """The ladder's first rung: looser than any at which the library was seen to arrive."""
    return 1e-4 if library == "python-glmnet" else 1e-3 if distance < 1e-5 else 1e-2


def _failure(result: dict, cutoff: float) -> str:
    if "error" in result:
        return f"failed ({result['error']})"
    if result["cut_off"] or "seconds" in result:
        nearest = (
            f" ({result['distance']:.0e})" if "distance" in result and result["cut_off"] else ""
        )
        return f"cut off at {duration(cutoff)}{nearest}"
    return f"did not converge ({result['distance']:.0e})"


def _version(python: str, library: str) -> str:
    code = f"from importlib.metadata import version; print(version({library!r}))"
    return subprocess.run([python, "-c", code], capture_output=True, text=True).stdout.strip()
