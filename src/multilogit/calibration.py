"""Carry a fitted model over to a population with other class shares."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from multilogit._data.lazy import refuse_lazy
from multilogit._data.truth import class_index
from multilogit._estimators.base import SoftmaxModel
from multilogit._estimators.decisions import Decisions
from multilogit._model import to_outputs
from multilogit._pipelines import final_estimator
from multilogit._typing import Array
from multilogit.special import softmax

__all__ = ["adjust_priors"]

# Stands in for a share of 0, so that intercepts stay finite and the change can be undone.
_LEAST_SHARE = 1e-300
_SETTLED = 1e-9
_MOST_ITERATIONS = 10_000


def adjust_priors[Model](model: Model, X: Any = None, *, priors: Any = None) -> Model:
    """A copy of `model` for new class shares, given or estimated from unlabelled rows.

    It assumes that each class's rows look as they did, and that only their shares have changed.
    Only the intercepts move. The copy refuses `predict_set` and `confidence_threshold`.

    Parameters
    ----------
    model : fitted SoftmaxRegression or SoftmaxRegressionCV, or a Pipeline that ends in one
    X : array-like, default=None
        Rows from the new population, as `model.predict` takes them. The estimate is only as good
        as the model's calibration.
    priors : dict, Series or array-like, default=None
        The new shares, or counts: by label, or in the order of `classes_`. Give these or `X`.

    Returns
    -------
    estimator or Pipeline
        The copy. Its final estimator's `priors_` are the new shares.
    """
    estimator = final_estimator(model)
    _check_adjustable(estimator)
    if (X is None) == (priors is None):
        raise ValueError("Give either X, to estimate the class shares from, or priors; not both.")
    fitted = estimator._fitted_priors
    current = _shift(estimator.priors_, fitted)
    if X is None:
        shares = _check_priors(priors, estimator.classes_, fitted)
    else:
        refuse_lazy(X)
        shares = _estimate(model.predict_log_proba(X) - current, fitted)  # type: ignore[attr-defined]

    adjusted = deepcopy(model)
    estimator = final_estimator(adjusted)
    estimator.intercept_ = estimator.intercept_ + to_outputs(_shift(shares, fitted) - current)
    estimator.priors_ = shares
    if isinstance(estimator, Decisions):
        estimator._forget_held_out()
    return adjusted


def _shift(shares: Array, fitted: Array) -> Array:
    """What Bayes' rule adds to the fit's logits. An absent class falls with the lowest."""
    is_present = fitted > 0
    known = np.log(np.maximum(shares[is_present], _LEAST_SHARE) / fitted[is_present])
    shift = np.full(len(shares), known.min())
    shift[is_present] = known
    return shift


def _estimate(logits: Array, fitted: Array) -> Array:
    """The EM of Saerens, Latinne and Decaestecker (2002), from the fit's own logits.

    One more row for each class, at the fitted shares, keeps a short sample from ruling one out.
    """
    is_present = fitted > 0
    shares = fitted[is_present]
    likelihoods = softmax(logits[:, is_present] - np.log(shares))
    extra = shares * len(shares)
    for _ in range(_MOST_ITERATIONS):
        counts = shares * ((1 / (likelihoods @ shares)) @ likelihoods) + extra
        previous, shares = shares, counts / counts.sum()
        if np.abs(shares - previous).max() < _SETTLED:
            break
    return np.bincount(np.flatnonzero(is_present), shares, len(fitted))


def _check_adjustable(estimator: Any) -> None:
    if not isinstance(estimator, SoftmaxModel):
        raise ValueError(
            "model must be a SoftmaxRegression or SoftmaxRegressionCV, or a Pipeline that ends in "
            f"one; got {type(estimator).__name__}."
        )
    check_is_fitted(estimator)
    if not hasattr(estimator, "_fitted_priors"):
        raise ValueError(
            "adjust_priors needs the class shares of the training rows, which a model saved by "
            "multilogit 0.1.0 lacks. Refit the model."
        )
    if estimator.uses_offset_:
        raise ValueError(
            "adjust_priors can't take a model that was fitted with an offset, because its class "
            "shares depend on the offset. Add log(new share / old share) to the offset instead."
        )


def _check_priors(priors: Any, classes: Array, fitted: Array) -> Array:
    if hasattr(priors, "items"):
        given = {class_index(label, classes): share for label, share in priors.items()}
        if missing := [classes[k] for k in np.flatnonzero(fitted) if k not in given]:
            raise ValueError(f"priors lacks the class '{missing[0]}'. Give 0 to rule it out.")
        priors = [given.get(index, 0) for index in range(len(classes))]
    shares = np.asarray(priors)
    if shares.shape != classes.shape:
        raise ValueError(
            f"priors needs one number for each of the {len(classes)} classes, but has shape "
            f"{shares.shape}."
        )
    is_numeric = shares.dtype.kind in "fiu"
    if not (is_numeric and np.isfinite(shares).all() and shares.min() >= 0 and shares.any()):
        raise ValueError("priors must be finite numbers, none negative and not all zero.")
    if unseen := classes[(shares > 0) & (fitted == 0)].tolist():
        raise ValueError(
            f"priors gives a share to the class {unseen[0]!r}, but the model can't recognize it: "
            "it had no rows, or no weight."
        )
    return shares / shares.sum(dtype=float)
