"""Every interface as users call it, beside its counterpart at its best thread count."""

import compileall
import subprocess
import sys
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from scipy import special
from sklearn.calibration import calibration_curve
from sklearn.callback import ScoringMonitor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.api import GLM, Logit, families
from threadpoolctl import threadpool_limits

import multilogit
from benchmarks import datasets
from benchmarks.problem import Problem
from benchmarks.report import Table, distance, duration, megabytes, ratio
from benchmarks.rivals.scikit_learn import watch
from benchmarks.settings import Settings
from benchmarks.suites.headline import PROBLEMS
from benchmarks.timing import best_time, peak_bytes
from multilogit import SoftmaxRegression, SoftmaxRegressionCV, metrics

_Pair = tuple[Callable[[], Any], Callable[[], Any]]
_ESTIMATORS = (SoftmaxRegression, LogisticRegression)
_PATIENCE = 5
_SPARSE = ["agnews-counts", "banking77-tfidf", "clinc150-bigrams"]
_SPARSE += ["newsgroups-tfidf", "newsgroups-counts"]


@dataclass
class _Fit:
    """A problem, the container in which it is passed, and parameters beyond `C`."""

    problem: Problem
    container: Callable[[Any], Any] = lambda X: X
    parameters: dict[str, Any] = field(default_factory=dict)
    solver: str = "lbfgs"


def run(settings: Settings) -> list[object]:
    divisor = 10 if settings.quick else 1
    fits = Table(
        *("Fit", "Rows × columns, classes", "Ours", "Distance", "scikit-learn", "Its distance"),
        *("Ratio", "Its time to 1e-6", "Ratio at 1e-6"),
    )
    calls = Table("Call", "Ours", "Counterpart", "Ratio")
    memory = Table("Peak memory of a fit", "Ours", "scikit-learn", "Ratio")
    with warnings.catch_warnings():
        # The tables show each fit's distance from the optimum instead.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The solver 'liblinear' was deprecated")
        for name in settings.chosen(fit_cases := _fit_cases(divisor)):
            fits.add(name, *_compare_fits(fit_cases[name]()))
        for name in settings.chosen(call_cases := _call_cases(divisor) | _feature_cases(divisor)):
            calls.add(name, *_compare_calls(call_cases[name]))
        for name in settings.problems(_SPARSE, _SPARSE[:2], ["generated_text-tfidf"]):
            memory.add(name, *_compare_memory(name, settings))
    return [fits, calls, memory]


def _compare_calls(build: Callable[[], _Pair]) -> tuple[str, str, str]:
    try:
        our_call, their_call = build()
        ours, theirs = best_time(our_call)[0], _at_best(their_call)[0]
    except Exception as error:
        # One row should not cost the whole suite.
        traceback.print_exc()
        return "", "", f"**failed ({type(error).__name__})**"
    return duration(ours), duration(theirs), ratio(theirs / ours)


def _at_best(
    call: Callable[[], Any], has_failed: Callable[[tuple], bool] = lambda run: False
) -> tuple[float, Any]:
    """A counterpart's time and result, on one thread or on all, whichever is better."""
    runs = [best_time(call)]
    with threadpool_limits(1):
        runs.append(best_time(call))
    return min(runs, key=lambda run: (has_failed(run), run[0]))


def _fit_cases(divisor: int) -> dict[str, Callable[[], _Fit]]:
    @cache
    def table(n_rows: int = 50_000, n_columns: int = 50, n_classes: int = 10) -> Problem:
        return Problem(*datasets.generated_table(n_rows // divisor, n_columns, n_classes))

    @cache
    def text(n_classes: int = 20) -> Problem:
        texts, y = datasets.generated_text(10_000 // divisor, n_classes)
        return Problem(TfidfVectorizer().fit_transform(texts), y)

    def mixed() -> Problem:
        X, y = table().X, table().y
        categories = np.clip(X[:, :5] * 4 + 15, 0, 29).astype(int)
        one_hot = np.eye(30)[categories].reshape(len(y), -1)
        return Problem(np.hstack([one_hot, (X[:, 5:11] + 10) * np.logspace(0, 5, 6)]), y)

    def weighted() -> Problem:
        return replace(table(), weights=np.random.default_rng(0).lognormal(size=len(table().y)))

    def against_liblinear(problem: Problem) -> _Fit:
        # liblinear penalizes the intercept, so only without one is the problem the same.
        return _Fit(problem, parameters={"fit_intercept": False}, solver="liblinear")

    return {
        "iris": lambda: _Fit(datasets.load("iris-raw", None)),
        "wine": lambda: _Fit(datasets.load("wine-raw", None)),
        "digits": lambda: _Fit(datasets.load("digits-raw", None)),
        "dense": lambda: _Fit(table()),
        "two classes, dense": lambda: _Fit(table(200_000, 50, 2)),
        "two classes, dense, liblinear": lambda: against_liblinear(table(200_000, 50, 2)),
        "two classes, sparse": lambda: _Fit(text(2)),
        "two classes, sparse, liblinear": lambda: against_liblinear(text(2)),
        "many classes": lambda: _Fit(table(20_000, 30, 1_000 // divisor)),
        "wide, dense": lambda: _Fit(table(500, 20_000, 5)),
        "one-hot beside raw numeric": lambda: _Fit(mixed()),
        "weak penalty, C=1e6": lambda: _Fit(replace(table(), C=1e6)),
        "weak penalty, C=1e4, sparse": lambda: _Fit(replace(text(), C=1e4)),
        "strong penalty, C=1e-4": lambda: _Fit(replace(table(), C=1e-4)),
        "sample weights": lambda: _Fit(weighted()),
        "float32": lambda: _Fit(table(), lambda X: X.astype(np.float32)),
        "Fortran order": lambda: _Fit(table(), np.asfortranarray),
        "pandas": lambda: _Fit(table(), pd.DataFrame),
        "polars": lambda: _Fit(table(), pl.DataFrame),
        "CSR": lambda: _Fit(text()),
        "CSC": lambda: _Fit(text(), lambda X: X.tocsc()),
        "COO": lambda: _Fit(text(), lambda X: X.tocoo()),
    }


def _compare_fits(case: _Fit) -> list[str]:
    problem, X = case.problem, case.container(case.problem.X)

    def train(estimator: type, **parameters: Any) -> Any:
        model = estimator(alpha=1 / problem.C, **case.parameters, **parameters)
        return model.fit(X, problem.y, sample_weight=problem.weights)

    ours, model = best_time(partial(train, SoftmaxRegression))
    theirs, counterpart = _at_best(partial(train, LogisticRegression, solver=case.solver))
    our_objective, their_objective = map(problem.objective_of, (model, counterpart))
    model.set_params(tol=1e-9, max_iter=500, warm_start=True).fit(
        X, problem.y, sample_weight=problem.weights
    )
    optimum = min(problem.objective_of(model), our_objective, their_objective)
    missed = "" if our_objective <= optimum * (1 + 1e-6) else " **did not converge**"
    cells = [problem.shape, duration(ours), distance(our_objective, optimum) + missed]
    cells += [duration(theirs), distance(their_objective, optimum), ratio(theirs / ours)]

    target, cutoff = optimum * (1 + 1e-6), _PATIENCE * ours
    if their_objective <= target:
        return [*cells, duration(theirs), ratio(theirs / ours)]
    total_weight = len(problem.y) if problem.weights is None else problem.weights.sum()
    endless = partial(train, LogisticRegression, tol=1e-14, max_iter=10**6)
    seconds, (_, lowest) = _at_best(
        partial(watch, endless, total_weight, target, cutoff), lambda run: run[1][1] > target
    )
    if lowest <= target:
        return [*cells, duration(seconds), ratio(seconds / ours)]
    if seconds < cutoff:
        return [*cells, f"did not converge ({distance(lowest, optimum)})", ""]
    return [*cells, f"cut off at {duration(cutoff)}", ratio(_PATIENCE, is_lower_bound=True)]


def _call_cases(divisor: int) -> dict[str, Callable[[], _Pair]]:
    many = 1_000_000 // divisor

    @cache
    def fitted() -> tuple[np.ndarray, np.ndarray, list[Any]]:
        X, y = datasets.generated_table(many, 50, 10)
        return X, y, [estimator().fit(X[:5_000], y[:5_000]) for estimator in _ESTIMATORS]

    def prediction(method: str, n_rows: int) -> _Pair:
        X, _, models = fitted()
        return tuple(partial(getattr(model, method), X[:n_rows]) for model in models)

    def normalization(function: str, n_rows: int) -> _Pair:
        logits = np.ascontiguousarray(fitted()[0][:n_rows, :10])
        return tuple(partial(getattr(m, function), logits, axis=1) for m in (multilogit, special))

    def binning(function: Callable[..., Any]) -> _Pair:
        X, y, (model, _) = fitted()
        probabilities = model.predict_proba(X)

        def counterpart() -> Any:
            is_right, confidence = probabilities.argmax(axis=1) == y, probabilities.max(axis=1)
            return calibration_curve(is_right, confidence, n_bins=15, strategy="quantile")

        return partial(function, y, probabilities), counterpart

    def scoring() -> _Pair:
        X, y, models = fitted()
        scorers = metrics.neg_log_loss_scorer, get_scorer("neg_log_loss")
        return tuple(partial(s, model, X, y) for s, model in zip(scorers, models, strict=True))

    def selection(is_grid: bool, n_jobs: int) -> _Pair:
        X, y = datasets.generated_table(30_000 // divisor, 50, 10)

        def select(estimator: type) -> Any:
            if is_grid:
                return GridSearchCV(estimator(), {"alpha": [0.01, 1, 100]}, n_jobs=n_jobs).fit(X, y)
            return cross_val_score(estimator(), X, y, n_jobs=n_jobs)

        for estimator in _ESTIMATORS:
            # Starts joblib's workers and has them import both libraries, off the clock.
            cross_val_score(estimator(), X[:300], y[:300], n_jobs=n_jobs)
        return tuple(partial(select, estimator) for estimator in _ESTIMATORS)

    def text_pipeline() -> _Pair:
        texts, y = datasets.generated_text(10_000 // divisor, 20)
        pipelines = [make_pipeline(TfidfVectorizer(), estimator()) for estimator in _ESTIMATORS]
        return tuple(partial(lambda p: p.fit(texts, y).predict_proba(texts), p) for p in pipelines)

    def importing() -> _Pair:
        # pip compiles what it installs, but not an editable package.
        compileall.compile_dir(multilogit.__path__[0], quiet=1)
        lines = (
            "from multilogit import SoftmaxRegression",
            "from sklearn.linear_model import LogisticRegression",
        )
        commands = ([sys.executable, "-c", line] for line in lines)
        return tuple(partial(subprocess.run, command, check=True) for command in commands)

    cases: dict[str, Callable[[], _Pair]] = {}
    for n_rows, rows in ((1, "one row"), (many, f"{many:,} rows")):
        for method in ("predict", "predict_proba"):
            cases[f"`{method}`, {rows}"] = partial(prediction, method, n_rows)
        for function in ("softmax", "log_softmax"):
            cases[f"`{function}`, {rows}"] = partial(normalization, function, n_rows)
    for metric in (metrics.calibration_error, metrics.reliability_curve):
        cases[f"`{metric.__name__}`, {many:,} rows"] = partial(binning, metric)
    cases[f"`neg_log_loss_scorer`, {many:,} rows"] = scoring
    for n_jobs in (1, 2):
        cases[f"`cross_val_score`, n_jobs={n_jobs}"] = partial(selection, False, n_jobs)
        cases[f"`GridSearchCV`, n_jobs={n_jobs}"] = partial(selection, True, n_jobs)
    return cases | {"text `Pipeline`, fit and predict": text_pipeline, "import": importing}


def _feature_cases(divisor: int) -> dict[str, Callable[[], _Pair]]:
    """Options and follow-up calls, each beside the nearest way to it in another library."""

    @cache
    def table(n_rows: int, n_classes: int = 5) -> tuple[np.ndarray, np.ndarray]:
        return datasets.generated_table(n_rows // divisor, 20, n_classes)

    def fits(ours: Any, theirs: Any, n_rows: int) -> _Pair:
        return partial(ours.fit, *table(n_rows)), partial(theirs.fit, *table(n_rows))

    def standardized() -> _Pair:
        pipeline = make_pipeline(StandardScaler(), LogisticRegression())
        return fits(SoftmaxRegression(standardize=True), pipeline, 50_000)

    def monitored() -> _Pair:
        # Under its default solver, "auto", the peer ignores callbacks.
        models = SoftmaxRegression(), LogisticRegression(solver="lbfgs")
        for model in models:
            model.set_callbacks(ScoringMonitor(scoring_train="accuracy"))
        return fits(*models, 20_000)

    def search(ours: dict, theirs: dict) -> _Pair:
        peer = LogisticRegressionCV(scoring="neg_log_loss", **theirs)
        return fits(SoftmaxRegressionCV(**ours), peer, 5_000)

    def with_offset() -> _Pair:
        X, y = table(100_000, 2)
        offset, with_constant = X[:, 0] ** 2 / 10, np.c_[np.ones(len(y)), X]
        return (
            partial(SoftmaxRegression(alpha=0).fit, X, y, offset=offset),
            lambda: GLM(y, with_constant, families.Binomial(), offset=offset).fit(),
        )

    def sparsified() -> _Pair:
        X, y = datasets.generated_tfidf(100_000 // divisor, 20_000, 2)
        models = (e(l1_ratio=1).fit(X[:3_000], y[:3_000]).sparsify() for e in _ESTIMATORS)
        return tuple(partial(model.predict_proba, X) for model in models)

    def sets() -> _Pair:
        X, y = table(1_000_000)
        ours, theirs = (
            e().fit(X[:5_000], y[:5_000]) for e in (SoftmaxRegressionCV, LogisticRegression)
        )
        return partial(ours.predict_set, X), lambda: theirs.predict_proba(X) >= 0.05

    def intervals() -> _Pair:
        X, y = table(100_000, 2)
        ours = multilogit.summary(SoftmaxRegression(alpha=0).fit(X, y), X, y)
        with_constant = np.c_[np.ones(len(y)), X]
        theirs = Logit(y, with_constant).fit(disp=False)
        return (
            partial(ours.predict_interval, X),
            lambda: theirs.get_prediction(with_constant).conf_int(),
        )

    balanced, mixes = {"class_weight": "balanced"}, [0.5, 1.0]
    return {
        "`standardize=True`, beside a `StandardScaler` pipeline": standardized,
        "a fit with a `ScoringMonitor`": monitored,
        "the search, with `class_weight`": partial(search, balanced, balanced),
        "the search, over two `l1_ratio`s": partial(
            search, {"l1_ratio": mixes}, {"l1_ratios": mixes}
        ),
        "`offset`, beside statsmodels' `GLM`": with_offset,
        "`predict_proba` after `sparsify`": sparsified,
        "`predict_set`, beside a threshold on `predict_proba`": sets,
        "`predict_interval`, beside statsmodels' `get_prediction`": intervals,
    }


def _compare_memory(name: str, settings: Settings) -> tuple[str, str, str]:
    problem = datasets.load(name, settings.data, PROBLEMS.get(name, [1.0])[0])
    # scikit-learn allocates its whole workspace at the start, so a few iterations show its peak.
    models = SoftmaxRegression(C=problem.C), LogisticRegression(alpha=1 / problem.C, max_iter=3)
    ours, theirs = (peak_bytes(partial(model.fit, problem.X, problem.y)) for model in models)
    return megabytes(ours), megabytes(theirs), ratio(theirs / ours)
