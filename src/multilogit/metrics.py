"""Measure how well predicted probabilities match what happens."""

from copy import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri
from sklearn.utils.metadata_routing import UNCHANGED, MetadataRequest

from multilogit._data.labels import positions
from multilogit._data.lazy import refuse_lazy
from multilogit._data.truth import (
    check_score_weights,
    check_truth,
    class_index,
    refuse_masked_truth,
)

__all__ = ["ReliabilityCurve", "calibration_error", "neg_log_loss_scorer", "reliability_curve"]

type _Floats = NDArray[np.float64]
type _Indices = NDArray[np.intp]
type _Request = bool | str | None

# Loose enough for float32 arithmetic and for probabilities saved with a few digits.
_ROW_SUM_TOLERANCE = 1e-3
_Z_95 = ndtri(0.975)


@dataclass(frozen=True, eq=False)
class ReliabilityCurve:
    """Predicted against observed frequency, in bins of ascending confidence.

    Attributes
    ----------
    confidence : ndarray of shape (n_bins,)
        The mean predicted probability of each bin.
    accuracy : ndarray of shape (n_bins,)
        How often the prediction came true.
    lower, upper : ndarray of shape (n_bins,)
        The 95% Wilson interval of `accuracy`. Weighted bins count as ``(Σw)² / Σw²`` rows.
    count : ndarray of shape (n_bins,)
        The number of rows, leaving out those of weight 0.
    weight : ndarray of shape (n_bins,)
        Their total weight.
    histogram : ndarray of shape (20,)
        The share of the weight in each twentieth of the range of confidence, 0 to 1.
    """

    confidence: _Floats
    accuracy: _Floats
    lower: _Floats
    upper: _Floats
    count: _Indices
    weight: _Floats
    histogram: _Floats

    @property
    def error(self) -> float:
        """The calibration error: the weighted mean gap between confidence and accuracy."""
        return float(np.average(np.abs(self.confidence - self.accuracy), weights=self.weight))


def reliability_curve(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    n_bins: int = 15,
    label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> ReliabilityCurve:
    """Compare confidence with accuracy, in bins of equal mass.

    Tied confidences share a bin, so the order of the rows doesn't matter and there may be fewer
    than `n_bins` bins.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_proba : array-like of shape (n_samples, n_classes) or (n_samples,)
        Probabilities, as from ``predict_proba``. A vector is that of the second of two classes.
    labels : array-like of shape (n_classes,), default=None
        The label of each column, in order: the model's ``classes_``. By default, the sorted
        labels of `y_true`.
    n_bins : int, default=15
        The number of bins.
    label : label, default=None
        Follow the probability of this one class. By default, that of each row's top label.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative weights.

    Returns
    -------
    ReliabilityCurve
        Each bin's confidence, accuracy, interval and size.
    """
    truth, probabilities, classes, weight = _check_inputs(y_true, y_proba, labels, sample_weight)
    if label is None:
        return _top_label_curve(truth, probabilities, weight, n_bins)
    column = class_index(label, classes)
    return _curve(probabilities[:, column], truth == column, weight, n_bins)


def calibration_error(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    n_bins: int = 15,
    kind: Literal["top-label", "class-wise"] = "top-label",
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the mean gap between confidence and accuracy, over bins of equal mass.

    Chance alone leaves a gap: up to about ``0.4 * sqrt(n_bins / n_samples)`` for a perfectly
    calibrated model.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true labels.
    y_proba : array-like of shape (n_samples, n_classes) or (n_samples,)
        Probabilities, as from ``predict_proba``. A vector is that of the second of two classes.
    labels : array-like of shape (n_classes,), default=None
        The label of each column, in order: the model's ``classes_``. By default, the sorted
        labels of `y_true`.
    n_bins : int, default=15
        The number of bins. Tied confidences share a bin.
    kind : {"top-label", "class-wise"}, default="top-label"
        Judge each row's highest probability, or each class's column and average the classes.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative weights.

    Returns
    -------
    float
        Between 0 and 1; lower is better.
    """
    if kind not in ("top-label", "class-wise"):
        raise ValueError(f"kind must be 'top-label' or 'class-wise'; got {kind!r}.")
    truth, probabilities, _, weight = _check_inputs(y_true, y_proba, labels, sample_weight)
    if kind == "top-label":
        return _top_label_curve(truth, probabilities, weight, n_bins).error
    errors = [
        _curve(confidence, truth == column, weight, n_bins).error
        for column, confidence in enumerate(probabilities.T)
    ]
    return float(np.mean(errors))


class _NegLogLossScorer:
    """Score a classifier by its negative log loss, reading the columns from its ``classes_``.

    Pass it as ``scoring=``. Unlike ``"neg_log_loss"``, it works when a test fold lacks a class.
    It uses ``predict_log_proba`` where there is one, so confident mistakes count in full. A
    probability of exactly 0 counts as machine epsilon, as in scikit-learn.

    Parameters
    ----------
    estimator : fitted classifier or Pipeline
        The model to score.
    X : array-like or sparse matrix
        The rows to predict.
    y_true : array-like of shape (n_samples,)
        Their labels, all of which the model must know.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative weights. Under metadata routing, they are requested by default.
    offset : array-like, default=None
        Passed to the model's predictions. Under metadata routing, it is requested by default.

    Returns
    -------
    float
        The mean log-probability of the true labels; higher is better.
    """

    _weight_request: _Request = UNCHANGED
    _offset_request: _Request = True
    # Experiment trackers log a scorer's name.
    __name__ = "neg_log_loss_scorer"

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y_true: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        refuse_lazy(X, y_true, sample_weight, offset)
        predicted = _log_probabilities(estimator, X, offset)
        seen, index = check_truth(y_true, len(predicted))
        truth = _columns_of(
            seen,
            np.asarray(estimator.classes_),
            "The model never saw it in training. Declare every label, as in "
            "SoftmaxRegression(classes=np.unique(y)).",
        )[index]
        weight = check_score_weights(sample_weight, len(truth))
        refuse_masked_truth(offset, truth, weight)
        scores = predicted[np.arange(len(truth)), truth].astype(np.float64)
        if np.isnan(scores).any():
            raise ValueError("The model's probabilities contain NaN.")
        scores[scores == -np.inf] = np.log(np.finfo(predicted.dtype).eps)
        return float(np.average(scores, weights=weight))

    def set_score_request(
        self, *, sample_weight: _Request = UNCHANGED, offset: _Request = UNCHANGED
    ) -> _NegLogLossScorer:
        """Take each (True), ignore it (False) or read it from an alias.

        `neg_log_loss_scorer` is shared, so it returns a copy. A copy is changed in place, as
        scikit-learn's scorers are and as `ScoringMonitor` expects.
        """
        scorer = copy(self) if self is neg_log_loss_scorer else self
        if sample_weight != UNCHANGED:
            scorer._weight_request = sample_weight
        if offset != UNCHANGED:
            scorer._offset_request = offset
        return scorer

    def get_metadata_routing(self) -> MetadataRequest:
        """Tell scikit-learn's metadata routing about `sample_weight` and `offset`."""
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="offset", alias=self._offset_request)
        if self._weight_request == UNCHANGED:
            request.score.requests["sample_weight"] = None
            request.score.add_auto_request("sample_weight")
        else:
            request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # A weighted search with a dict of scorers calls this on each, and fails without it.
        return True

    def __repr__(self) -> str:
        return self.__name__


neg_log_loss_scorer = _NegLogLossScorer()


@np.errstate(divide="ignore")  # other libraries' models take the log of 0
def _log_probabilities(estimator: Any, X: Any, offset: ArrayLike | None) -> NDArray[Any]:
    extra = {}
    if offset is not None:  # which GridSearchCV's prediction methods don't pass on
        estimator, extra = getattr(estimator, "best_estimator_", estimator), {"offset": offset}
    if hasattr(estimator, "predict_log_proba"):
        return np.asarray(estimator.predict_log_proba(X, **extra))
    return np.log(np.asarray(estimator.predict_proba(X, **extra)))


def _top_label_curve(
    truth: _Indices, probabilities: NDArray[Any], weight: _Floats | None, n_bins: int
) -> ReliabilityCurve:
    top = probabilities.argmax(axis=1)
    return _curve(probabilities[np.arange(len(top)), top], top == truth, weight, n_bins)


def _curve(
    confidence: NDArray[Any], came_true: NDArray[np.bool_], weight: _Floats | None, n_bins: int
) -> ReliabilityCurve:
    if not isinstance(n_bins, Integral) or n_bins < 1:
        raise ValueError(f"n_bins must be a positive integer; got {n_bins!r}.")
    confidence, exponent = confidence.astype(float, copy=False), 0
    if weight is None:
        ascending, cumulative = np.sort(confidence), np.arange(len(confidence) + 1)
    else:
        # Scaling by a power of two is exact, and keeps the squares below in range.
        exponent = np.frexp(weight.max())[1]
        weight = np.ldexp(weight, -exponent)
        confidence, came_true, weight = (v[weight > 0] for v in (confidence, came_true, weight))
        order = np.argsort(confidence)
        ascending, cumulative = confidence[order], np.append(0, weight[order].cumsum())
    bins = np.searchsorted(_equal_mass_edges(ascending, cumulative, n_bins), confidence, "right")

    def sums(values: NDArray[Any]) -> _Floats:
        return np.bincount(bins, values if weight is None else weight * values).astype(float)

    count = np.bincount(bins)
    mass = np.bincount(bins, weight).astype(float)
    accuracy = sums(came_true) / mass
    # Wilson's interval, in terms of z² over the effective number of rows.
    spread = _Z_95**2 * (1 / count if weight is None else sums(weight / mass[bins]) / mass)
    centre = (accuracy + spread / 2) / (1 + spread)
    radius = np.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4) / (1 + spread)
    twentieths = np.searchsorted(ascending, np.append(np.linspace(0, 1, 21)[:-1], np.inf))
    return ReliabilityCurve(
        confidence=sums(confidence) / mass,
        accuracy=accuracy,
        lower=np.clip(centre - radius, 0, accuracy),
        upper=np.clip(centre + radius, accuracy, 1),
        count=count,
        weight=np.ldexp(mass, exponent),
        histogram=np.diff(cumulative[twentieths]) / cumulative[-1],
    )


def _equal_mass_edges(ascending: _Floats, cumulative: NDArray[Any], n_bins: int) -> _Floats:
    """Where each bin but the first starts. Tied rows join the bin that holds their middle."""
    starts = np.flatnonzero(np.concatenate([[True], ascending[1:] != ascending[:-1], [True]]))
    below = cumulative[starts]
    position = (below[:-1] + below[1:]) * (n_bins / 2 / cumulative[-1])
    # A middle that lies on an edge goes up, however the weights' sums were rounded.
    bins = np.minimum(np.floor(position + 1e-9), n_bins - 1)
    return ascending[starts[1:-1][bins[1:] != bins[:-1]]]


def _check_inputs(
    y_true: ArrayLike, y_proba: ArrayLike, labels: ArrayLike | None, sample_weight: ArrayLike | None
) -> tuple[_Indices, NDArray[Any], NDArray[Any], _Floats | None]:
    """Return each row's true column, the probabilities, the columns' labels and the weights."""
    refuse_lazy(y_true, y_proba, sample_weight)
    probabilities = _check_probabilities(y_proba)
    n_samples, n_classes = probabilities.shape
    seen, index = check_truth(y_true, n_samples)
    advice = "Pass labels=model.classes_, the label of each column in order."
    if labels is None and set(getattr(y_proba, "columns", ())) == set(seen.tolist()):
        labels = list(y_proba.columns)  # type: ignore[union-attr]
    classes = seen if labels is None else np.asarray(labels)
    if classes.shape != (n_classes,) or len(set(classes.tolist())) != n_classes:
        source = "y_true" if labels is None else "labels"
        raise ValueError(
            f"y_proba has {n_classes} columns, which need as many distinct labels, but {source} "
            f"has {np.array2string(classes, threshold=20)}. {advice}"
        )
    truth = _columns_of(seen, classes, advice)[index]
    return truth, probabilities, classes, check_score_weights(sample_weight, n_samples)


def _check_probabilities(y_proba: ArrayLike) -> NDArray[Any]:
    probabilities = np.asarray(y_proba)
    if probabilities.dtype != np.float32:
        probabilities = probabilities.astype(np.float64, copy=False)
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    if probabilities.ndim != 2 or probabilities.size == 0:
        raise ValueError(
            f"y_proba must be a non-empty table of rows × classes; got shape {np.shape(y_proba)}."
        )
    lowest, highest = probabilities.min(), probabilities.max()
    if np.isnan(lowest):
        raise ValueError("y_proba contains NaN.")
    if lowest < 0 or highest > 1 + _ROW_SUM_TOLERANCE:
        raise ValueError(
            f"y_proba must lie between 0 and 1, but runs from {lowest:.4g} to {highest:.4g}. "
            "Pass the output of predict_proba."
        )
    sums = probabilities @ np.ones(probabilities.shape[1], probabilities.dtype)
    worst = np.abs(sums - 1).argmax()
    if abs(sums[worst] - 1) > _ROW_SUM_TOLERANCE:
        raise ValueError(f"Rows of y_proba must sum to 1; row {worst} sums to {sums[worst]:.4g}.")
    return probabilities


def _columns_of(seen: NDArray[Any], classes: NDArray[Any], advice: str) -> _Indices:
    columns = positions(seen, classes)
    if (columns < 0).any():
        raise ValueError(
            f"y_true has the label {seen[columns < 0].tolist()[0]!r}, which is not among the "
            f"classes {np.array2string(classes, threshold=20)}. {advice}"
        )
    return columns
