"""Coefficients along a regularization path."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from multilogit._data.truth import class_index
from multilogit._drawing import literal, new_axes
from multilogit._model import is_redundant
from multilogit._typing import Array
from multilogit.paths import RegularizationPath
from multilogit.plots._common import place_Cs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More lines than this only darken the picture, and slow it.
_MOST_LINES = 500
_COLORS_A_STYLE = 10
_STYLES = ("-", "--", "-.", ":")


def plot_path(
    path: RegularizationPath,
    *,
    feature_names: Any = None,
    label: Any = None,
    n_named: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Plot each feature's coefficient against C, and name the first features to enter.

    Parameters
    ----------
    path : RegularizationPath
        The result of `multilogit.regularization_path`.
    feature_names : array-like of shape (n_features,), default=None
        Replaces the path's names: a vectorizer's ``get_feature_names_out()``, say.
    label : label, default=None
        The class whose coefficients to draw. By default, the second of two classes, and with more
        the Euclidean norm of each feature's coefficients across the classes.
    n_named : int, default=10
        How many features to colour and name. The next, up to 500 in all, are grey.
    ax : matplotlib Axes, default=None
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
        Its legend is in order of entry.
    """
    if not isinstance(path, RegularizationPath):
        raise ValueError(f"path must come from regularization_path; got {type(path).__name__}.")
    if not isinstance(n_named, Integral) or n_named < 0:
        raise ValueError(f"n_named must be a non-negative integer; got {n_named!r}.")
    names = path.feature_names if feature_names is None else np.asarray(feature_names, object)
    if names.shape != path.feature_names.shape:
        raise ValueError(
            f"feature_names needs one name for each of the {len(path.feature_names)} features, "
            f"but has shape {names.shape}."
        )
    values, title = _values(path, label)
    features = _in_order_of_entry(values)[: max(n_named, _MOST_LINES)]
    lines = values[:, features].toarray()

    ax = new_axes(7.4, 4.4) if ax is None else ax
    x = place_Cs(ax, path.Cs)
    marker = "o" if len(x) == 1 else None
    for rank, feature in enumerate(features):
        style: dict[str, Any] = {"color": "0.75", "linewidth": 0.6, "zorder": 1}
        if rank < n_named:
            linestyle = _STYLES[rank // _COLORS_A_STYLE % len(_STYLES)]
            style = {"label": literal(str(names[feature])), "linestyle": linestyle}
        ax.plot(x, lines[:, rank], marker=marker, **style)
    ax.set_ylabel(literal(title))
    if n_named and len(features):
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, title="First to enter")
    return ax


def _values(path: RegularizationPath, label: Any) -> tuple[sparse.csr_array, str]:
    """What to draw, as penalties × features, and its name."""
    classes, n_outputs = path.classes, path.intercept.shape[1]
    if label is None and is_redundant(n_outputs):
        squares = [sparse.csr_array(each.power(2).sum(axis=0)[None]) for each in path.sparse_coef]
        return sparse.vstack(squares).sqrt(), "Norm of the coefficients across classes"
    label = classes[-1] if label is None else label
    # The first of two classes has no output: its log-odds are the second's, negated.
    output = class_index(label, classes) - (len(classes) - n_outputs)
    rows = sparse.vstack([each[[output]] for each in path.sparse_coef])
    return -rows if output < 0 else rows, f"Coefficient for class {label}"


def _in_order_of_entry(values: sparse.csr_array) -> Array:
    """The features that are ever in use. Of those that enter together, the largest is first."""
    features, first = np.unique(values.indices, return_index=True)
    step = np.searchsorted(values.indptr, first, side="right")
    return features[np.lexsort((-np.abs(values.data[first]), step))]
