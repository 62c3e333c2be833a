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
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from multilogit._data.lazy import refuse_lazy
from multilogit._pipelines import feature_names, final_estimator, transformed

__all__ = ["Explanation", "Explanations", "TopFeatures", "explain", "top_features"]

_Floats = NDArray[np.float64]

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
        Each feature's value times its class-centred weight.
    intercept : float
        The class-centred intercept.
    """

    label: Any
    probability: float
    features: NDArray[np.object_]
    contributions: _Floats
    intercept: float

    @property
    def logit(self) -> float:
        """The class-centred logit: the contributions plus the intercept."""
        return float(self.contributions.sum() + self.intercept)

    def __repr__(self) -> str:
        shown = slice(_PRINTED_FEATURES)
        terms = list(zip(self.features[shown], self.contributions[shown], strict=True))
        rest = self.contributions[_PRINTED_FEATURES:]
        if len(rest):
            terms.append((f"({len(rest)} more)", rest.sum()))
        terms.append(("(intercept)", self.intercept))
        width = max(len(name) for name, _ in terms)
        title = f"{self.label}: probability {self.probability:.3f}, centred logit {self.logit:+.3f}"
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


def explain(model: Any, X: Any, *, label: Any = None) -> Explanations:
    """Split each row's class-centred logit into one contribution a feature, and the intercept.

    Parameters
    ----------
    model : fitted linear classifier, or a Pipeline that ends in one
        The model to read.
    X : array-like, sparse matrix, list of str or str
        Rows, as for ``model.predict``. A bare string is one document.
    label : label, default=None
        The class to explain. By default, each row's predicted class.

    Returns
    -------
    Explanations
        A list with one `Explanation` a row. It holds only non-zero contributions.
    """
    estimator = final_estimator(model)
    labels, coefficients, intercepts = _one_row_per_class(estimator)
    if label is not None and label not in labels:
        raise ValueError(f"label={label!r} is not one of the classes, {estimator.classes_}.")
    if isinstance(X, str):
        if estimator is model:
            raise ValueError("X is text: pass the whole Pipeline, with its vectorizer, as model.")
        X = [X]
    X = transformed(model, X)
    refuse_lazy(X)
    # The estimator checks the columns' number and names before they are trusted below.
    probabilities = estimator.predict_proba(X)
    rows = sparse.csr_array(check_array(X, accept_sparse="csr", dtype=np.float64), copy=True)
    rows.sum_duplicates()

    names = feature_names(model)
    mean = coefficients.mean(axis=0)
    intercepts = intercepts - intercepts.mean()
    chosen = probabilities.argmax(axis=1)
    if label is not None:
        chosen[:] = labels.index(label)
    result = Explanations()
    for row, target in enumerate(chosen):
        stored = slice(rows.indptr[row], rows.indptr[row + 1])
        columns = rows.indices[stored]
        contributions = rows.data[stored] * (coefficients[target, columns] - mean[columns])
        order = np.argsort(-np.abs(contributions), kind="stable")[: np.count_nonzero(contributions)]
        result.append(
            Explanation(
                label=labels[target],
                probability=float(probabilities[row, target]),
                features=names[columns[order]],
                contributions=contributions[order],
                intercept=float(intercepts[target]),
            )
        )
    return result


def _one_row_per_class(estimator: Any) -> tuple[list[Any], _Floats, _Floats]:
    """Return the labels, coefficients and intercepts, with two rows for two classes."""
    check_is_fitted(estimator)
    if not (hasattr(estimator, "coef_") and hasattr(estimator, "classes_")):
        raise ValueError(
            "model must be a linear classifier, or a Pipeline that ends in one; got "
            f"{type(estimator).__name__}. For a search, pass its best_estimator_."
        )
    labels = estimator.classes_.tolist()
    coefficients = estimator.coef_
    if sparse.issparse(coefficients):
        coefficients = coefficients.toarray()
    coefficients = np.asarray(coefficients, dtype=np.float64)
    intercepts = np.zeros(len(coefficients)) + estimator.intercept_
    if len(coefficients) == 1:
        half = np.array([-0.5, 0.5])
        return labels, half[:, None] * coefficients, half * intercepts
    return labels, coefficients, intercepts
