"""Checks of what `summary` is given."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from multilogit._data.labels import as_array
from multilogit._data.targets import check_offset, check_offset_classes
from multilogit._estimators.base import SoftmaxModel
from multilogit._extras import import_extra
from multilogit._typing import Array


def check_unpenalized(estimator: Any) -> None:
    if not isinstance(estimator, SoftmaxModel):
        raise ValueError(f"summary needs a SoftmaxRegression, not {type(estimator).__name__}.")
    check_is_fitted(estimator)
    parameters = estimator.get_params()
    advice = "Fit SoftmaxRegression(C=np.inf) for inference."
    if getattr(estimator, "temperature_", 1) != 1:
        raise ValueError(f"The model is temperature-scaled, so it is not the likeliest. {advice}")
    if parameters.get("bounds") is not None:
        raise ValueError(
            f"The model has bounds, and a bounded coefficient is not normally distributed. {advice}"
        )
    factor, alpha = parameters["penalty_factor"], parameters.get("alpha")
    if alpha is None:
        C = getattr(estimator, "C_", parameters.get("C"))
        is_penalized, strength = np.inf != C, f"C={C:g}"
    else:
        is_penalized, strength = alpha > 0, f"alpha={alpha:g}"
    if is_penalized and (factor is None or np.any(factor)):
        raise ValueError(
            f"The model is penalized ({strength}), which biases its coefficients. {advice}"
        )
    if parameters.get("class_weight") is not None:
        raise ValueError(f"class_weight invents observations, so errors would be wrong. {advice}")


def check_options(robust: Any, level: Any, weight_kind: Any, has_weights: bool) -> None:
    if not isinstance(robust, bool | np.bool_):
        raise ValueError(
            f"robust must be True or False. Got {robust!r} instead. For clustered errors, pass "
            "cluster=."
        )
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise ValueError(f"level must be between 0 and 1, such as 0.95. Got {level!r} instead.")
    is_known = isinstance(weight_kind, str) and weight_kind in ("frequency", "sampling")
    if not is_known and (has_weights or weight_kind is not None):
        raise ValueError(
            'Say what the weights are: weight_kind="frequency" if a weight of 3 is three '
            'observations, or weight_kind="sampling" for survey and inverse-probability weights. '
            f"Got weight_kind={weight_kind!r}."
        )


def check_offsets(offset: Any, n_rows: int, classes: Array, is_needed: bool) -> Array | None:
    if is_needed and offset is None:
        raise ValueError(
            "The model was fitted with an offset, so this needs one too. Pass offset=, or "
            "offset=0 for none."
        )
    offsets = check_offset(offset, n_rows, classes)
    check_offset_classes(offsets, len(classes))
    return offsets


def check_clusters(cluster: Any, weights: Array) -> tuple[Array | None, int | None]:
    """An integer for each row, and the number of clusters that have weight."""
    if cluster is None:
        return None, None
    pandas = import_extra("pandas", "pandas")
    # A Series keeps a list's tuples whole, and its numbers apart from its strings.
    labels = as_array(pandas.Series(cluster) if isinstance(cluster, list) else cluster, "cluster")
    if labels.shape not in (weights.shape, (*weights.shape, 1)):
        raise ValueError(
            f"cluster must hold one label for each of the {len(weights)} rows, but has shape "
            f"{labels.shape}."
        )
    codes = pandas.factorize(labels.ravel())[0]
    if (codes[weights > 0] < 0).any():
        raise ValueError("cluster has missing labels. Drop those rows, or give each a cluster.")
    n_clusters = np.count_nonzero(np.bincount(codes[weights > 0]))
    if n_clusters < 2:
        raise ValueError("There are too few clusters: all the rows are in one.")
    return codes, int(n_clusters)


def class_order(y: Any, labels: Any) -> Array:
    """Positions in the Index `labels`: in the order of `y`'s categories if it has any."""
    if getattr(y, "shape", ())[1:] == (1,) and hasattr(y, "dtypes"):
        (dtype,) = y.dtypes
    else:
        dtype = getattr(y, "dtype", None)
    categories: Any = getattr(dtype, "categories", None)
    # Polars has a column of categories for an Enum only. Its Categorical sorts as text.
    if not hasattr(categories, "to_numpy"):
        return np.arange(len(labels))
    order = labels.get_indexer(categories.to_numpy())
    return order[order >= 0] if (order >= 0).sum() == len(labels) else np.arange(len(labels))
