"""The estimator that chooses its own penalty, and calibrates its probabilities."""

from collections.abc import Callable
from itertools import count
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
lazy from sklearn.metrics import log_loss

from multilogit._data.table import LocalTable
from multilogit._data.threads import Threads, allowed_threads, core_count
from multilogit._estimators.base import SoftmaxModel
from multilogit._estimators.callbacks import Steps, fit_task
from multilogit._estimators.decisions import Decisions
from multilogit._estimators.parameters import is_offset
from multilogit._estimators.progress import progress_bar
from multilogit._estimators.scoring import Scorer, is_log_loss
from multilogit._model import LinearModel
from multilogit._restate.restatement import Restatement
from multilogit._restate.specification import Specification
from multilogit._selection.folds import Validation
from multilogit._selection.search import Choice, Plan, Restater, Search
from multilogit._solver import solve
from multilogit._typing import Array

_USUAL_PATH_LENGTH = 5


class SoftmaxRegressionCV(Decisions, SoftmaxModel):
    """Multiclass logistic regression with calibrated probabilities, and nothing to tune.

    It picks `C` by the held-out log loss that remains after temperature scaling, refits on all
    the rows, and divides `coef_` and `intercept_` by the temperature. Where the held-out rows
    favour it, it also standardizes the columns or blends in naive Bayes.

    Parameters
    ----------
    Cs : array-like or int, default=None
        The values of `C` to try. None finds a path from the data. A count means that many
        values from 1e-4 to 1e4, as in scikit-learn.
    alphas : array-like or int, default=None
        The same, spelled as `alpha` = 1 / `C`; 0 is no penalty. Set this or `Cs`.
    cv : int, splitter or iterable of splits, default=None
        None means five stratified folds. They, like those of any count, ignore the order of the
        rows and keep copies of a row together, or whole groups if `fit` is given `groups`.
    scoring : str or callable, default=None
        A scikit-learn scorer to pick `C` by, in place of the log loss, and for `score`. In `fit`
        it is given `X` as an array or a sparse matrix.
    rule : "best" or "1se", default="best"
        "1se" picks the strongest penalty within one standard error of the best score. It needs
        an L1 part, or `calibrate=False`.
    calibrate : bool, default=True
        Whether to apply a temperature. Without, the model is that of `SoftmaxRegression`.
    blend : "auto" or bool, default="auto"
        Whether to add naive-Bayes views to the ridge model. "auto" does where the features are
        never negative, the penalty is a plain ridge, and the held-out gain is beyond chance.
    standardize : "auto" or bool, default="auto"
        As in `SoftmaxRegression`. "auto" lets the held-out rows choose, except on sparse text.
    l1_ratio : float or list of float, default=0.0
        As in `SoftmaxRegression`. A list is searched.
    class_weight : dict or "balanced", default=None
        Factors on the weights. Probabilities are then calibrated for the reweighted classes.
    bounds : pair of array-like, default=None
        As in `SoftmaxRegression`. Any but 0 and ±inf need `calibrate=False`.
    n_jobs : int, default=None
        How many folds to fit at once, on threads. None lets the cores decide.
    grouped, penalty_factor, fit_intercept, classes, tol, max_iter
        As in `SoftmaxRegression`. `tol` is that of the final fit.
    verbose : bool, default=False
        Whether to show one progress bar for the whole search.

    Attributes
    ----------
    C_, alpha_, l1_ratio_ : float
        The chosen penalty.
    standardize_, blend_ : bool
        Whether the columns were standardized, and whether the model is a blend.
    temperature_ : float
        What the logits were divided by; 1 if `calibrate` is false.
    blend_weights_ : dict of str to float
        The model is this weighted sum of views, over `temperature_`. Unblended, `{"ridge": 1.0}`.
    cv_results_ : dict of ndarray
        For each `l1_ratio` and ascending `C` tried, before any blend: `C`, `alpha`, `l1_ratio`,
        `temperature`, `n_features` (those in use, averaged over the folds), `mean_test_score`,
        `std_test_score` and `split<i>_test_score`. It loads into a DataFrame.
    classes_, coef_, intercept_, n_iter_, suboptimality_, n_features_in_, feature_names_in_
        As in `SoftmaxRegression`, for the final fit.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> SoftmaxRegressionCV().fit(X, y).predict_proba(X[:2]).shape
    (2, 3)
    """

    # Saved models name the public path, so that private files are free to move.
    __module__ = "multilogit"
    __metadata_request__fit: ClassVar = {"groups": True}
    _format_2_parameters: ClassVar = {
        "alphas": None,
        "rule": "best",
        "blend": False,
        "standardize": False,
        "grouped": False,
        "bounds": None,
        "class_weight": None,
    }

    def __init__(
        self,
        *,
        Cs: Any = None,
        alphas: Any = None,
        cv: Any = None,
        scoring: Any = None,
        rule: str = "best",
        calibrate: bool = True,
        blend: bool | str = "auto",
        standardize: bool | str = "auto",
        n_jobs: int | None = None,
        l1_ratio: Any = 0.0,
        grouped: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        classes: Any = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        verbose: bool = False,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.cv = cv
        self.scoring = scoring
        self.rule = rule
        self.calibrate = calibrate
        self.blend = blend
        self.standardize = standardize
        self.n_jobs = n_jobs
        self.l1_ratio = l1_ratio
        self.grouped = grouped
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.classes = classes
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        **params: Any,
    ) -> Self:
        """Search, and fit the chosen model to all the rows.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the fits, the scores and the temperature.
        groups : array-like of shape (n_samples,), default=None
            Group labels for the splitter.
        offset : array-like of shape (n_samples, n_classes), default=None
            As in `SoftmaxRegression`. The temperature never divides it.
        **params
            Metadata for the callbacks, such as `X_val` and `y_val`, under metadata routing.
        """
        n_threads, own = allowed_threads(), {"sample_weight": sample_weight, "offset": offset}
        with (
            self._fitting(y),
            fit_task(self, X, y, "candidate", params, **own) as steps,
            Threads() as threads,
            progress_bar(self.verbose, "Searching") as show,
        ):
            table = LocalTable.checked(X, y, sample_weight, offset)
            self._record_columns(X)
            specification = self._specification(
                l1_ratio=self._l1_ratios[0], standardize=self.standardize not in ("auto", False)
            )
            restate = Restater(table, threads)
            classes = restate(specification).classes
            self._check_combinations(specification)
            score = None
            if not is_log_loss(self.scoring):
                is_weighted = sample_weight is not None or self.class_weight is not None
                scorer = Scorer(self.scoring, is_weighted, is_offset(offset))
                score = scorer.of_folds(table, classes.labels)
            report = self._reporter(show, steps, classes.labels, is_offset(offset))
            validation = Validation.of(table, classes, self.cv, groups)
            plan = self._plan(n_threads, score, report)
            choice = Search(plan, validation, restate).run(specification)
            self._refit(restate(choice.specification), choice, validation)
            show(1.0, f"chose C={self.C_:.3g}")
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The value of `scoring` if there is one, and otherwise the accuracy."""
        if self.scoring is None:
            return super().score(X, y, sample_weight, offset)
        if not (is_offset(offset) or getattr(self, "uses_offset_", False)):
            offset = None
        elif self.scoring == "neg_log_loss":  # whose scorer can't pass an offset
            probabilities = self.predict_proba(X, offset)
            return -log_loss(y, probabilities, sample_weight=sample_weight, labels=self.classes_)
        scorer = Scorer(self.scoring, sample_weight is not None, offset is not None)
        return scorer(self, X, y, sample_weight, offset)

    @property
    def _l1_ratios(self) -> list[float]:
        return np.unique(self.l1_ratio).astype(float).tolist()

    @property
    def _Cs(self) -> Array | None:
        given = self.Cs if self.alphas is None else self.alphas
        if given is None:
            return None
        values = np.logspace(-4, 4, int(given)) if isinstance(given, Integral) else given
        if self.alphas is not None:
            with np.errstate(divide="ignore"):
                values = 1 / np.asarray(values, dtype=float)
        return np.unique(values)

    def _check_combinations(self, specification: Specification) -> None:
        if not self.calibrate:
            return
        if self.rule == "1se" and min(self._l1_ratios) == 0:
            raise ValueError(
                "rule='1se' means nothing for a calibrated ridge (l1_ratio=0), whose score is "
                "flat for decades of C. Set l1_ratio above 0, or calibrate=False."
            )
        sides = () if specification.bounds is None else specification.bounds
        if any(not np.isin(side, [0, -np.inf, np.inf]).all() for side in sides if side is not None):
            raise ValueError(
                "bounds other than 0 and ±inf need calibrate=False, because the temperature "
                "rescales coef_."
            )

    def _plan(self, n_threads: int, score: Any, report: Any) -> Plan:
        n_jobs = self.n_jobs or -1
        return Plan(
            l1_ratios=self._l1_ratios,
            Cs=self._Cs,
            standardize=self.standardize,
            blend=self.blend,
            calibrate=self.calibrate,
            rule=self.rule,
            tol=self.tol,
            max_iter=self.max_iter,
            n_threads=n_threads,
            # As joblib counts, but its own function warns inside a process pool.
            n_jobs=n_jobs if n_jobs > 0 else max(core_count() + 1 + n_jobs, 1),
            score=score,
            report=report,
        )

    def _reporter(
        self, show: Callable[[float, str], None], steps: Steps, classes: Array, uses_offset: bool
    ) -> Callable[[float, Callable[[], LinearModel]], bool]:
        expected = len(self._l1_ratios) * (
            _USUAL_PATH_LENGTH if self._Cs is None else len(self._Cs)
        )
        counter = count(1)

        def report(C: float, model: Callable[[], LinearModel]) -> bool:
            def state() -> dict[str, Any]:
                fitted = model()
                named = {"coef_": fitted.coef, "intercept_": fitted.intercept}
                return named | {"classes_": classes, "uses_offset_": uses_offset}

            n_tried = next(counter)
            show(n_tried / (max(expected, n_tried) + 1), f"tried C={C:.3g}")
            return steps.end(state)

        return report

    def _refit(self, training: Restatement, choice: Choice, validation: Validation) -> None:
        self.C_, self.alpha_ = float(choice.candidate.C), float(1 / choice.candidate.C)
        self.l1_ratio_ = choice.specification.l1_ratio
        self.standardize_, self.blend_ = choice.specification.standardize, bool(choice.blend)
        self.temperature_ = temperature = choice.candidate.temperature if self.calibrate else 1.0
        self.blend_weights_ = (
            choice.blend.named_weights(temperature) if choice.blend else {"ridge": 1.0}
        )
        self.cv_results_ = choice.results()
        solution = solve(training.problem(self.C_), None, tol=self.tol, max_iter=self.max_iter)
        model = choice.model(validation, training.to_model(solution.coefficients), temperature)
        self._keep_held_out(*validation.summary(choice.held_out_logits(temperature), model))
        self._keep(training, solution, model, validation.table.targets.offsets is not None)

    def _sklearn_parameters(self) -> dict[str, Any]:
        return {"C": self.C_, "class_weight": self.class_weight}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "C_" in state and "alpha_" not in state:  # saved in format 1
            state = state | {
                "alpha_": 1 / state["C_"],
                "l1_ratio_": float(state["l1_ratio"]),
                "standardize_": False,
                "blend_": False,
                "blend_weights_": {"ridge": 1.0},
            }
        super().__setstate__(state)
