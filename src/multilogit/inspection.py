"""Read which features drive a linear classifier.

Adding the same number to every logit changes no probability, so weights and logits are
class-centred here: each less its mean over the classes. With two classes, that is plus or minus
half of the one row of ``coef_``.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from multilogit._data.apply import present_entries
from multilogit._data.features import check_features
from multilogit._data.lazy import refuse_lazy
from multilogit._data.targets import check_offset
from multilogit._data.truth import class_index
from multilogit._model import LinearModel
from multilogit._pipelines import feature_names, final_estimator, reads_text, transformed

__all__ = ["Explanation", "Explanations", "TopFeatures", "explain", "top_features"]

type _Floats = NDArray[np.float64]

_PRINTED_FEATURES = 10
_PRINTED_ROWS = 10


class TopFeatures(dict[Any, list[tuple[str, float]]]):
    """A dict from each label to its ``(feature, weight)`` pairs, which prints one class a line."""

    def __repr__(self) -> str:
        width = max((len(str(label)) for label in self), default=0)
        lines = []
        for label, pairs in self.items():
            listed = ", ".join(f"{name} {weight:+.3g}" for name, weight in pairs)
            lines.append(f"{label!s:<{width}}  {listed or '(none)'}")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What moved one row toward or away from one class.

    Attributes
    ----------
    label : label
        The class explained.
    probability : float
        Its predicted probability.
    features : ndarray of str
        The features with a non-zero contribution, the largest in magnitude first.
    contributions : ndarray of float
        Each feature's distance from the model's ``baseline_``, times its class-centred weight.
    intercept : float
        The class-centred logit of the baseline: of a row whose features contribute nothing.
    offset : float
        The row's class-centred offset; ``-inf`` if it masks this class.
    has_baseline : bool
        False if the model holds no training mean, so that features are measured from zero.
    """

    label: Any
    probability: float
    features: NDArray[np.object_]
    contributions: _Floats
    intercept: float
    offset: float = 0.0
    has_baseline: bool = False

    @property
    def logit(self) -> float:
        """The class-centred logit: the contributions plus the intercept and any offset."""
        return float(self.contributions.sum() + self.intercept + self.offset)

    def __repr__(self) -> str:
        shown = slice(_PRINTED_FEATURES)
        terms = list(zip(self.features[shown], self.contributions[shown], strict=True))
        rest = self.contributions[_PRINTED_FEATURES:]
        if len(rest):
            terms.append((f"({len(rest)} more)", rest.sum()))
        terms.append(("(intercept)", self.intercept))
        if self.offset:
            terms.append(("(offset)", self.offset))
        width = max(len(name) for name, _ in terms)
        title = f"{self.label}: probability {self.probability:.3f}, centred logit {self.logit:+.3f}"
        if not self.has_baseline:
            title += " (measured from zero: the model holds no training mean)"
        return "\n".join([title, *(f"  {name:<{width}} {value:+8.3f}" for name, value in terms)])


class Explanations(list[Explanation]):
    """A list with one `Explanation` a row, which prints its first few."""

    def __repr__(self) -> str:
        blocks = [repr(explanation) for explanation in self[:_PRINTED_ROWS]]
        if len(self) > _PRINTED_ROWS:
            blocks.append(f"({len(self) - _PRINTED_ROWS} more rows)")
        return "\n\n".join(blocks)


def top_features(model: Any, n: int = 10) -> TopFeatures:
    """List the features that speak most strongly for each class.

    Weights are per unit of each feature, so they compare features that share a scale, such as
    words or standardized columns.

    Parameters
    ----------
    model : fitted linear classifier, or a Pipeline that ends in one
        The model to read.
    n : int, default=10
        The most features to list for a class.

    Returns
    -------
    TopFeatures
        A dict from label to ``(feature, class-centred weight)`` pairs, strongest first. Only
        positive weights are listed, and none whose coefficient is 0.
    """
    if not isinstance(n, Integral) or n < 1:
        raise ValueError(f"n must be a positive integer; got {n!r}.")
    labels, coefficients, _ = _one_row_per_class(final_estimator(model))
    names = feature_names(model)
    mean = coefficients.mean(axis=0)
    result = TopFeatures()
    for label, row in zip(labels, coefficients, strict=True):
        weights = row - mean
        columns = np.flatnonzero((weights > 0) & (row != 0))
        columns = columns[np.argsort(-weights[columns], kind="stable")[:n]]
        result[label] = [(str(names[column]), float(weights[column])) for column in columns]
    return result


def explain(model: Any, X: Any, *, label: Any = None, offset: Any = None) -> Explanations:
    """Split each row's class-centred logit into one contribution a feature, and the intercept.

    Features are measured from their training mean, so a column's origin doesn't matter. A sparse
    row lists only the words and one-hot levels that are present in it.

    Parameters
    ----------
    model : fitted linear classifier, or a Pipeline that ends in one
        The model to read.
    X : array-like, sparse matrix, list of str or str
        Rows, as for ``model.predict``. A bare string is one document.
    label : label, default=None
        The class to explain. By default, each row's predicted class.
    offset : array-like, default=None
        As for ``model.predict``.

    Returns
    -------
    Explanations
        A list with one `Explanation` a row. It holds only non-zero contributions.
    """
    estimator = final_estimator(model)
    labels, coefficients, intercepts = _one_row_per_class(estimator)
    asked = None if label is None else class_index(label, estimator.classes_)
    is_text = isinstance(X, str)
    X = transformed(model, [X] if is_text else X)
    if is_text and isinstance(X, list):
        raise ValueError("X is text: pass the whole Pipeline, with its vectorizer, as model.")
    refuse_lazy(X)
    # The estimator checks the columns' number and names before they are trusted below.
    probabilities = estimator.predict_proba(X, **({} if offset is None else {"offset": offset}))
    offsets = _centred(check_offset(offset, len(probabilities)))

    names = feature_names(model)
    baseline = getattr(estimator, "baseline_", None)
    origin = np.zeros(len(names)) if baseline is None else baseline.copy()
    measurements = getattr(estimator, "_measurements", np.empty(0, np.intp))
    if baseline is None or reads_text(model):  # counts of a few words pass for measurements
        origin[measurements], measurements = 0, measurements[:0]
    mean = coefficients.mean(axis=0)
    intercepts = intercepts - intercepts.mean()
    chosen = probabilities.argmax(axis=1)
    if asked is not None:
        chosen[:] = asked
    result = Explanations()
    for row, (columns, values) in enumerate(present_entries(check_features(X), measurements)):
        target = chosen[row]
        weights = coefficients[target, columns] - mean[columns]
        contributions = (values - origin[columns]) * weights
        order = np.argsort(-np.abs(contributions), kind="stable")[: np.count_nonzero(contributions)]
        result.append(
            Explanation(
                label=labels[target],
                probability=float(probabilities[row, target]),
                features=names[columns[order]],
                contributions=contributions[order],
                intercept=float(intercepts[target] + origin[columns] @ weights),
                offset=0.0 if offsets is None else float(offsets[row, target]),
                has_baseline=baseline is not None,
            )
        )
    return result


def _centred(offsets: _Floats | None) -> _Floats | None:
    """Each row less its mean over the classes that it leaves open."""
    if offsets is None:
        return None
    return offsets - offsets.mean(axis=1, keepdims=True, where=offsets > -np.inf)


def _one_row_per_class(estimator: Any) -> tuple[list[Any], _Floats, _Floats]:
    """Return the labels, coefficients and intercepts, with two rows for two classes."""
    check_is_fitted(estimator)
    if not (hasattr(estimator, "coef_") and hasattr(estimator, "classes_")):
        raise ValueError(
            "model must be a linear classifier, or a Pipeline that ends in one; got "
            f"{type(estimator).__name__}. For a search, pass its best_estimator_."
        )
    classes = estimator.classes_
    # `tolist` turns times in nanoseconds into integers.
    labels = list(classes) if classes.dtype.kind in "mM" else classes.tolist()
    return labels, *LinearModel.of(estimator).by_class()
