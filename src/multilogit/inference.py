"""Standard errors, tests and fit statistics for an unpenalized model."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri
from sklearn.utils.validation import check_is_fitted, validate_data

from multilogit._data.labels import positions
from multilogit._data.lazy import refuse_lazy
from multilogit._data.table import LocalTable
from multilogit._data.threads import Threads
from multilogit._estimators.base import SoftmaxModel
from multilogit._extras import import_extra
from multilogit._inference.likelihood import maximum_likelihood
from multilogit._model import LinearModel, to_classes
from multilogit._pipelines import feature_names, final_estimator, transformed
from multilogit._restate.restatement import Restatement
from multilogit._restate.specification import Specification

__all__ = ["Summary", "summary"]


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """The result of `summary`.

    Attributes
    ----------
    coefficients : DataFrame
        Indexed by class and term, with the columns `coef`, `std_err`, `z`, `p_value`,
        `ci_lower`, `ci_upper` (95%) and `odds_ratio`, all against the reference class.
    reference : label
    robust : bool
        Whether the errors are sandwich errors.
    n_observations : float
        The total weight.
    log_likelihood, null_log_likelihood : float
        The null model has only the intercepts; without those, equal probabilities.
    lr_statistic, lr_df, lr_p_value
        The likelihood-ratio test against the null model.
    mcfadden_r2, aic, bic : float
    """

    coefficients: Any
    reference: Any
    robust: bool
    n_observations: float
    log_likelihood: float
    null_log_likelihood: float
    lr_df: int

    @property
    def lr_statistic(self) -> float:
        return max(2 * (self.log_likelihood - self.null_log_likelihood), 0.0)

    @property
    def lr_p_value(self) -> float:
        return float(chdtrc(self.lr_df, self.lr_statistic))

    @property
    def mcfadden_r2(self) -> float:
        return 1 - self.log_likelihood / self.null_log_likelihood

    @property
    def aic(self) -> float:
        return 2 * len(self.coefficients) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(np.log(self.n_observations)) * len(self.coefficients) - 2 * self.log_likelihood

    def __repr__(self) -> str:
        table = self.coefficients.to_string(float_format="{:.4g}".format)
        return "\n".join([*self._heading(), "", table])

    def _repr_html_(self) -> str:
        heading = "<br>".join(map(escape, self._heading()))
        table = self.coefficients.to_html(float_format="{:.4g}".format)
        # The classes keep a notebook from reading dollar signs in names as formulas.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{table}</div>'

    def _heading(self) -> list[str]:
        p_value = f"= {self.lr_p_value:.3g}" if self.lr_p_value > 1e-300 else "< 1e-300"
        return [
            f"Multinomial logit on {self.n_observations:,.10g} observations, "
            f"against the class {self.reference!r}",
            f"Log-likelihood {self.log_likelihood:.4f} (null {self.null_log_likelihood:.4f})",
            f"Likelihood ratio chi2({self.lr_df}) = {self.lr_statistic:.2f}, p {p_value}"
            + (" (assumes that the model is right)" if self.robust else ""),
            f"McFadden's R2 {self.mcfadden_r2:.4f}, AIC {self.aic:.2f}, BIC {self.bic:.2f}",
            f"{'Sandwich' if self.robust else 'Model-based'} standard errors, 95% intervals",
        ]


def summary(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    reference: Any = None,
    robust: bool = False,
) -> Summary:
    """Coefficients with standard errors, and the usual statistics of fit.

    Parameters
    ----------
    model : SoftmaxRegression, or a Pipeline that ends in one
        Fitted with `C=np.inf`. It is not changed.
    X, y, sample_weight
        The data that it was fitted on. Weights are frequencies.
    reference : label, default=None
        The class that the others are compared with; by default the first.
    robust : bool, default=False
        Whether to give sandwich errors (HC0).

    Raises
    ------
    ValueError
        Where the numbers would not be valid: for a penalized, class-weighted or
        temperature-scaled model, other data than the model's, separated classes, or collinear
        columns.
    """
    pandas = import_extra("pandas", "pandas")
    refuse_lazy(X, y, sample_weight)
    estimator = final_estimator(model)
    _check_unpenalized(estimator)
    X = transformed(model, X)
    table = LocalTable.checked(X, y, sample_weight)
    validate_data(estimator, X, reset=False, skip_check_array=True)
    terms = list(feature_names(model))
    if (positions(table.labels, estimator.classes_) < 0).any():
        raise ValueError("y has labels that the model lacks: pass the data that it was fitted on.")

    with Threads() as threads:
        training = Restatement(table, threads, Specification(fit_intercept=estimator.fit_intercept))
        labels = training.classes.labels[training.classes.present].tolist()
        reference = labels[0] if reference is None else reference
        if reference not in labels:
            raise ValueError(f"reference={reference!r} is not among the classes in y, {labels}.")
        base = labels.index(reference)
        start = training.from_model(estimator.classes_, LinearModel.of(estimator))
        fit = maximum_likelihood(training, start, estimator.tol, terms, base, robust)

    model_by_class = to_classes(fit.coefficients, axis=1)
    coef = np.delete(model_by_class - model_by_class[:, [base]], base, axis=1).T.ravel()
    error = fit.standard_errors.T.ravel()
    margin = ndtri(0.975) * error
    with np.errstate(over="ignore"):
        columns = {
            "coef": coef,
            "std_err": error,
            "z": coef / error,
            "p_value": 2 * ndtr(-np.abs(coef / error)),
            "ci_lower": coef - margin,
            "ci_upper": coef + margin,
            "odds_ratio": np.exp(coef),
        }
    others = labels[:base] + labels[base + 1 :]
    index = pandas.MultiIndex.from_product(
        [others, ["intercept"] * estimator.fit_intercept + terms], names=["class", "term"]
    )
    return Summary(
        coefficients=pandas.DataFrame(columns, index),
        reference=labels[base],
        robust=robust,
        n_observations=float(training.classes.n_rows * training.classes.mean_weight),
        log_likelihood=fit.log_likelihood,
        null_log_likelihood=fit.null_log_likelihood,
        lr_df=len(others) * len(terms),
    )


def _check_unpenalized(estimator: Any) -> None:
    if not isinstance(estimator, SoftmaxModel):
        raise ValueError(f"summary needs a SoftmaxRegression, not {type(estimator).__name__}.")
    check_is_fitted(estimator)
    parameters = estimator.get_params()
    advice = "Fit SoftmaxRegression(C=np.inf) for inference."
    if getattr(estimator, "temperature_", 1) != 1:
        raise ValueError(f"The model is temperature-scaled, so it is not the likeliest. {advice}")
    factor = parameters["penalty_factor"]
    C = getattr(estimator, "C_", parameters.get("C"))
    if np.inf != C and (factor is None or np.any(factor)):
        raise ValueError(
            f"The model is penalized (C={C:g}), which biases its coefficients. {advice}"
        )
    if parameters.get("class_weight") is not None:
        raise ValueError(f"class_weight invents observations, so errors would be wrong. {advice}")
