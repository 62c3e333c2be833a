"""Held-out probabilities of `SoftmaxRegressionCV`, beside its peers' and its own plain search's."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

from joblib import Parallel, delayed
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from benchmarks.problem import Problem
from benchmarks.processes import Worker, saved
from benchmarks.report import Table, duration, overall, ratio
from benchmarks.rivals.naive_bayes import TemperedBayes
from benchmarks.settings import Settings
from benchmarks.timing import timed, wants_repeat
from benchmarks.worker import time_limit
from multilogit import SoftmaxRegressionCV
from multilogit.metrics import calibration_error

_TEXTS = ("banking77", "clinc150", "agnews", "newsgroups", "gnad_de")
_PROBLEMS = [f"{text}-{preparation}" for text in _TEXTS for preparation in ("counts", "tfidf")]
_PROBLEMS += ["banking77-embeddings", "letter-scaled", "drybean-raw", "drybean-scaled-unshuffled"]
_QUICK = ["agnews-tfidf", "drybean-raw"]
_BUILT_IN = ["wine-raw", "digits-scaled", "generated_text-tfidf"]
_OURS, _PLAIN = "SoftmaxRegressionCV", "ours, `blend=False, standardize=False`"
_SEARCH, _TEMPERATURE = "LogisticRegressionCV", "CalibratedClassifierCV"
_DEFAULT, _BAYES = "LogisticRegression", "naive Bayes with a temperature"
_MODELS = {
    _OURS: lambda _: SoftmaxRegressionCV(),
    _PLAIN: lambda _: SoftmaxRegressionCV(blend=False, standardize=False),
    _SEARCH: lambda n_jobs: LogisticRegressionCV(scoring="neg_log_loss", n_jobs=n_jobs),
    _TEMPERATURE: lambda _: CalibratedClassifierCV(LogisticRegression(), method="temperature"),
    _DEFAULT: lambda _: LogisticRegression(),
    _BAYES: lambda _: TemperedBayes(),
}
_COVERAGE = 0.95
_SHORT_SECONDS = 5


def run(settings: Settings) -> list[object]:
    if not (names := settings.problems(_PROBLEMS, _QUICK, _BUILT_IN)):
        return []
    cutoff = settings.calibration_cutoff
    details = Table("Data", "Model", "Log loss", "Calibration error", "Accuracy", "Time")
    brief = Table(
        *("Data", "Test rows", "Log loss", "Against our plain search's", "Against the best peer's"),
        *("Calibration error", "Best peer's", f"Coverage of {_COVERAGE:.0%} sets", "Their size"),
        f"Speed against {_SEARCH}",
    )
    speeds, excesses, text_changes = [], [], []
    with Worker(__name__) as worker, Worker(__name__) as second_worker:
        for name in names:
            problem = datasets.load(name, settings.data, with_test=True)
            results = _measure_all(worker, second_worker, problem, cutoff)
            for model, result in results.items():
                details.add(name, model, *_cells(result, cutoff))
            ours, plain, search = results.pop(_OURS), results.pop(_PLAIN), results[_SEARCH]
            finished = [result for result in results.values() if "loss" in result]
            if "loss" not in ours or "loss" not in plain or not finished or "error" in search:
                brief.add(name, "**failed**", *[""] * 8)
                continue
            change = ours["loss"] / plain["loss"] - 1
            text_changes += [change] if _BAYES in results else []
            excesses.append(ours["loss"] / min(result["loss"] for result in finished) - 1)
            speeds.append(search.get("seconds", cutoff) / ours["seconds"])
            brief.add(
                *(name, f"{len(problem.y_test):,}", f"{ours['loss']:.3f}", f"{change:+.1%}"),
                f"{excesses[-1]:+.1%} ({len(finished)} of {len(results)} finished)",
                f"{ours['calibration']:.3f}",
                f"{min(result['calibration'] for result in finished):.3f}",
                *(f"{ours['coverage']:.1%}", f"{ours['set_size']:.2f}"),
                ratio(speeds[-1], "seconds" not in search),
            )
    compared = {"the best peer that finished": excesses, "our plain search, on text": text_changes}
    lines = [
        f"Log loss against {other}: {fmean(values):+.1%} on average, {max(values):+.1%} at worst."
        for other, values in compared.items()
        if values
    ]
    lines.append(
        f"Speed against `{_SEARCH}`: {overall(speeds)}. Peers were cut off at {cutoff:g} s; "
        "each cut-off (≥) makes these lower bounds."
    )
    return ["\n".join(lines), brief, details]


def evaluate(problem: Problem, model: str, cutoff: float, n_jobs: int = 1) -> Iterator[dict]:
    """The model's scores, and its time if it is one of the two whose speeds are compared."""
    estimator, is_timed = _MODELS[model](n_jobs), model in (_OURS, _SEARCH)
    if n_jobs > 1:
        # Starting joblib's workers is paid once in a session, so keep it off the clock.
        Parallel(n_jobs)(delayed(LogisticRegressionCV)() for _ in range(4 * n_jobs))
    times: list[float] = []
    while not times or (is_timed and wants_repeat(times)):
        with threadpool_limits(None if is_timed else 1), time_limit(cutoff):
            times.append(timed(lambda: estimator.fit(problem.X, problem.y))[0])
    probabilities, labels = estimator.predict_proba(problem.X_test), estimator.classes_
    if model == _OURS:
        sets = estimator.predict_set(problem.X_test, coverage=_COVERAGE)
        covered = sets[problem.y_test[:, None] == labels]
        yield {"coverage": covered.sum() / len(sets), "set_size": sets.sum() / len(sets)}
    yield ({"seconds": min(times)} if is_timed else {}) | {
        "loss": float(log_loss(problem.y_test, probabilities, labels=labels)),
        "calibration": float(calibration_error(problem.y_test, probabilities, labels=labels)),
        "accuracy": float((labels[probabilities.argmax(axis=1)] == problem.y_test).mean()),
    }


def _measure_all(
    worker: Worker, second: Worker, problem: Problem, cutoff: float
) -> dict[str, dict]:
    with saved(problem) as folder:

        def measure(worker: Worker, model: str, cutoff: float = cutoff, n_jobs: int = 1) -> dict:
            # A limit of zero is none: ours must finish for there to be a comparison.
            limit = 0 if model in (_OURS, _PLAIN) else cutoff
            return worker.run(evaluate, folder, model=model, cutoff=limit, n_jobs=n_jobs)

        results = {_OURS: measure(worker, _OURS), _SEARCH: measure(worker, _SEARCH, n_jobs=2)}
        if (seconds := results[_SEARCH].get("seconds", _SHORT_SECONDS)) < _SHORT_SECONDS:
            serial = measure(worker, _SEARCH, seconds).get("seconds", seconds)
            results[_SEARCH]["seconds"] = min(seconds, serial)
        # The rest are only scored, so they can share the machine.
        others = [_PLAIN, _DEFAULT, _BAYES] if sparse.issparse(problem.X) else [_PLAIN, _DEFAULT]
        with ThreadPoolExecutor(1) as pool:
            tempered = pool.submit(measure, second, _TEMPERATURE)
            results |= {model: measure(worker, model) for model in others}
            results[_TEMPERATURE] = tempered.result()
    return {model: results[model] for model in _MODELS if model in results}


def _cells(result: dict, cutoff: float) -> tuple[str, str, str, str]:
    if "loss" not in result:
        return "", "", "", f"cut off at {cutoff:g} s" if result["cut_off"] else "failed"
    time = duration(result["seconds"]) if "seconds" in result else ""
    return (
        f"{result['loss']:.3f}",
        f"{result['calibration']:.3f}",
        f"{result['accuracy']:.1%}",
        time,
    )
