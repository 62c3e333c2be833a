"""Held-out probabilities of `SoftmaxRegressionCV`, beside scikit-learn's three ways to them."""

from collections.abc import Iterator
from statistics import fmean

from joblib import Parallel, delayed
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss

import multilogit
from benchmarks import datasets
from benchmarks.problem import Problem
from benchmarks.processes import Worker, saved
from benchmarks.report import Table, duration, overall, ratio
from benchmarks.settings import Settings
from benchmarks.timing import timed, wants_repeat
from benchmarks.worker import time_limit
from multilogit.metrics import calibration_error

_TEXTS = ("banking77", "clinc150", "agnews", "newsgroups", "gnad_de")
_PROBLEMS = [f"{text}-{preparation}" for text in _TEXTS for preparation in ("counts", "tfidf")]
_PROBLEMS += [
    "banking77-embeddings",
    "letter-scaled",
    "drybean-scaled",
    "drybean-scaled-unshuffled",
]
_QUICK = ["agnews-tfidf", "drybean-scaled"]
_BUILT_IN = ["wine-scaled", "digits-scaled", "generated_text-tfidf"]
_OURS, _DEFAULT = "SoftmaxRegressionCV", "LogisticRegression"
_SEARCH, _TEMPERATURE = "LogisticRegressionCV", "CalibratedClassifierCV"
_MODELS = {
    _OURS: lambda _: multilogit.SoftmaxRegressionCV(),
    _DEFAULT: lambda _: LogisticRegression(),
    _SEARCH: lambda n_jobs: LogisticRegressionCV(scoring="neg_log_loss", n_jobs=n_jobs),
    _TEMPERATURE: lambda _: CalibratedClassifierCV(LogisticRegression(), method="temperature"),
}
_SHORT_SECONDS = 5


def run(settings: Settings) -> list[object]:
    if not (names := settings.problems(_PROBLEMS, _QUICK, _BUILT_IN)):
        return []
    cutoff = settings.calibration_cutoff
    details = Table("Data", "Model", "Log loss", "Calibration error", "Accuracy", "Time")
    brief = Table(
        *("Data", "Test rows", "Log loss", "Against the best peer's", "Calibration error"),
        *("Best peer's", f"Speed against {_SEARCH}"),
    )
    speeds, excesses = [], []
    with Worker(__name__) as worker:
        for name in names:
            problem = datasets.load(name, settings.data, with_test=True)
            results: dict[str, dict] = {}
            with saved(problem) as folder:
                for model in _MODELS:
                    results[model] = _measure(worker, folder, model, cutoff, results)
                    details.add(name, model, *_cells(results[model], cutoff))
            ours, search = results.pop(_OURS), results[_SEARCH]
            finished = [result for result in results.values() if "seconds" in result]
            if "seconds" not in ours or not finished or "error" in search:
                continue
            excesses.append(ours["loss"] / min(result["loss"] for result in finished) - 1)
            speeds.append(search.get("seconds", cutoff) / ours["seconds"])
            brief.add(
                name,
                f"{len(problem.y_test):,}",
                f"{ours['loss']:.3f}",
                f"{excesses[-1]:+.1%} ({len(finished)} of 3 finished)",
                f"{ours['calibration']:.3f}",
                f"{min(result['calibration'] for result in finished):.3f}",
                ratio(speeds[-1], "seconds" not in search),
            )
    if not speeds:
        return [details]
    return [
        f"Log loss against the best peer that finished: {fmean(excesses):+.1%} on average, "
        f"{max(excesses):+.1%} at worst.\nSpeed against `{_SEARCH}`: {overall(speeds)}. Peers were "
        f"cut off at {cutoff:g} s; each cut-off (≥) makes these lower bounds.",
        brief,
        details,
    ]


def evaluate(problem: Problem, model: str, n_jobs: int, cutoff: float) -> Iterator[dict]:
    estimator = _MODELS[model](n_jobs)
    if n_jobs > 1:
        # Starting joblib's workers is paid once in a session, so keep it off the clock.
        Parallel(n_jobs)(delayed(LogisticRegressionCV)() for _ in range(4 * n_jobs))
    times: list[float] = []
    while wants_repeat(times):
        with time_limit(cutoff):
            times.append(timed(lambda: estimator.fit(problem.X, problem.y))[0])
    probabilities, labels = estimator.predict_proba(problem.X_test), estimator.classes_
    yield {
        "seconds": min(times),
        "loss": float(log_loss(problem.y_test, probabilities, labels=labels)),
        "calibration": float(calibration_error(problem.y_test, probabilities, labels=labels)),
        "accuracy": float((labels[probabilities.argmax(axis=1)] == problem.y_test).mean()),
    }


def _measure(worker: Worker, folder: str, model: str, cutoff: float, earlier: dict) -> dict:
    if model == _TEMPERATURE and 3 * earlier[_DEFAULT].get("seconds", cutoff) > cutoff:
        return {"skipped": True}
    # A limit of zero is none: ours must finish for there to be a comparison.
    job = {"model": model, "cutoff": 0 if model == _OURS else cutoff}
    result = worker.run(evaluate, folder, n_jobs=2 if model == _SEARCH else 1, **job)
    if model == _SEARCH and result.get("seconds", _SHORT_SECONDS) < _SHORT_SECONDS:
        serial = worker.run(evaluate, folder, model=model, n_jobs=1, cutoff=result["seconds"])
        result["seconds"] = min(result["seconds"], serial.get("seconds", cutoff))
    return result


def _cells(result: dict, cutoff: float) -> tuple[str, str, str, str]:
    if "seconds" in result:
        scores = f"{result['loss']:.3f}", f"{result['calibration']:.3f}"
        return *scores, f"{result['accuracy']:.1%}", duration(result["seconds"])
    if "skipped" in result:
        return "", "", "", "not run: its five fits would pass the cut-off"
    return "", "", "", f"cut off at {cutoff:g} s" if result["cut_off"] else "failed"
