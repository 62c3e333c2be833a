"""The estimator for a given `C`."""

from contextlib import ExitStack
from math import inf
from typing import Any, ClassVar, Self

from multilogit._data.opening import open_table
from multilogit._data.threads import Threads
from multilogit._estimators.base import SoftmaxModel
from multilogit._estimators.callbacks import Steps, fit_task
from multilogit._estimators.parameters import is_offset
from multilogit._estimators.progress import progress_bar, toward
from multilogit._model import LinearModel
from multilogit._restate.restatement import Restatement
from multilogit._solver import Solution, solve


class SoftmaxRegression(SoftmaxModel):
    """Multiclass logistic regression that reaches the optimum on raw data, or warns.

    It minimizes the weighted sum of cross-entropies plus the penalty over `C`, which is the
    objective of scikit-learn's `LogisticRegression`.

    Parameters
    ----------
    C : float, default=1.0
        Inverse strength of the penalty; `np.inf` for none. The intercept is never penalized.
    alpha : float, default=None
        The strength of the penalty, 1 / `C`; 0 for none. Set one of the two.
    l1_ratio : float, default=0.0
        The penalty is `l1_ratio·|w| + (1 − l1_ratio)·w²/2`: 0 is ridge and 1 is the lasso.
    grouped : bool, default=False
        Whether the L1 part is the Euclidean norm of each feature's coefficients across classes,
        so that a feature is in for all classes or exactly zero for all.
    penalty_factor : array-like of shape (n_features,), default=None
        A non-negative multiplier on each feature's penalty; 0 leaves it unpenalized.
    bounds : (lower, upper), default=None
        Limits on `coef_`, each broadcast to its shape.
    standardize : bool, default=False
        Whether to penalize as if each column had unit variance. `coef_` stays in the units of `X`.
    fit_intercept : bool, default=True
        Whether the logits have a constant term.
    class_weight : dict or "balanced", default=None
        A factor on the weights of each class's rows. "balanced" gives classes equal totals.
    classes : array-like, default=None
        All the labels, where `y` may lack some. A class without rows gets a tiny probability.
    tol : float, default=1e-6
        The largest relative distance from the optimal objective, (F − F*) / F*.
    max_iter : int, default=10_000
        The most L-BFGS iterations, across restarts.
    warm_start : bool, default=False
        Whether to start from the previous fit, with classes matched by label.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
    n_iter_ : ndarray of shape (1,)
        L-BFGS iterations, across restarts.
    suboptimality_ : float
        The final estimate of (F − F*) / F*.
    baseline_ : ndarray of shape (n_features,)
        The row that `explain` measures from: the weighted mean of each column in training, but 0
        for sparse columns that look like words or one-hot levels.
    uses_offset_ : bool
        Whether `fit` was given an offset, so that predictions need one.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` had string column names.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> SoftmaxRegression().fit(X, y).predict(X[:2]).tolist()
    [0, 0]
    """

    # Saved models name the public path, so that private files are free to move.
    __module__ = "multilogit"
    _format_2_parameters: ClassVar[dict[str, Any]] = {
        "alpha": None,
        "grouped": False,
        "bounds": None,
        "standardize": False,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        alpha: float | None = None,
        l1_ratio: float = 0.0,
        grouped: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        standardize: bool = False,
        fit_intercept: bool = True,
        class_weight: Any = None,
        classes: Any = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        warm_start: bool = False,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.grouped = grouped
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.classes = classes
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.verbose = verbose

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix, data frame or Dask collection of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights; a weight of 2 is the same as the row twice.
        offset : array-like of shape (n_samples, n_classes), default=None
            Added to the logits; `-inf` masks a class. For two classes, also one log-odds a row.
        **params
            Metadata for the callbacks, such as `X_val` and `y_val`, under metadata routing.
        """
        own = {"sample_weight": sample_weight, "offset": offset}
        with (
            self._fitting(y),
            fit_task(self, X, y, "lbfgs-iter", params, **own) as steps,
            Threads() as threads,
            ExitStack() as cleanup,
        ):
            table, header = open_table(X, y, sample_weight, offset)
            cleanup.callback(table.close)
            self._record_columns(header)
            restatement = Restatement(table, threads, self._specification(), self._C)
            restatement.check_absent_classes()
            solution = self._solve(restatement, steps, is_offset(offset))
            model = restatement.to_model(solution.coefficients)
            self._keep(restatement, solution, model, uses_offset=is_offset(offset))
        return self

    def _solve(self, restatement: Restatement, steps: Steps, uses_offset: bool) -> Solution:
        start = None
        if (
            self.warm_start
            and hasattr(self, "coef_")
            and self.coef_.shape[1] == self.n_features_in_
        ):
            start = restatement.from_model(self.classes_, LinearModel.of(self))
        problem = restatement.problem(self._C)
        if not (self.verbose or steps.is_watched):
            return solve(problem, start, tol=self.tol, max_iter=self.max_iter)
        with progress_bar(self.verbose, "Fitting") as show:

            def report(off: float, coefficients: Any) -> bool:
                show(*toward(self.tol, off))
                return steps.end(
                    lambda: self._state(
                        restatement, restatement.to_model(coefficients), uses_offset
                    )
                )

            solution = solve(problem, start, tol=self.tol, max_iter=self.max_iter, report=report)
            # The last estimate can come after the last iteration, or with none.
            show(*toward(self.tol, solution.suboptimality))
            return solution

    @property
    def _C(self) -> float:
        if self.alpha is None:
            return self.C
        return 1 / float(self.alpha) if self.alpha else inf

    def _sklearn_parameters(self) -> dict[str, Any]:
        return {"C": self._C, "class_weight": self.class_weight}
