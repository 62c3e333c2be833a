"""The search's scores against C."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from multilogit._drawing import literal, new_axes
from multilogit._pipelines import final_estimator
from multilogit._typing import Array
from multilogit.plots._common import legend_above, place_Cs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# What the search may try besides C. It keeps its choice of each under this name plus "_".
_SETTINGS = ("l1_ratio", "standardize")
_MOST_COUNTS = 8


def plot_scores(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the cross-validated score against C, and mark the C that was chosen.

    There is a curve for each `l1_ratio` and `standardize` that was tried. Under an L1 penalty,
    the numbers along the chosen curve count the features in use.

    Parameters
    ----------
    model : fitted SoftmaxRegressionCV, or a Pipeline that ends in one
        The search to show.
    ax : matplotlib Axes, default=None
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
        The mean score, in a band of one standard deviation over the folds.
    """
    search = final_estimator(model)
    check_is_fitted(search)
    if not (hasattr(search, "cv_results_") and hasattr(search, "C_")):
        raise ValueError(
            "model must be a SoftmaxRegressionCV, or a Pipeline that ends in one; got "
            f"{type(search).__name__}."
        )
    results = {key: np.asarray(column) for key, column in search.cv_results_.items()}
    Cs, mean, deviation = results["C"], results["mean_test_score"], results["std_test_score"]
    ax = new_axes(6.4, 4.6) if ax is None else ax
    x = place_Cs(ax, Cs)
    for setting, rows in _curves(results):
        name = (
            ", ".join(f"{key}={value}" for key, value in setting.items()) or "Mean over the folds"
        )
        (line,) = ax.plot(x[rows], mean[rows], marker="o", markersize=4.5, label=name)
        color = line.get_color()
        band = mean[rows] - deviation[rows], mean[rows] + deviation[rows]
        ax.fill_between(x[rows], *band, color=color, alpha=0.15, linewidth=0)
        if all(getattr(search, f"{key}_") == value for key, value in setting.items()):
            chosen = np.searchsorted(Cs[rows], search.C_)
            point = x[rows][chosen], mean[rows][chosen]
            label = _choice(search, chosen, mean[rows])
            ax.axvline(point[0], color=color, linestyle="--", linewidth=1, label=label)
            ax.scatter(*point, s=130, facecolor="none", edgecolor=color, linewidth=1.5)
            if "n_features" in results and np.ptp(results["n_features"][rows]):
                _count_features(ax, x[rows], results["n_features"][rows], color)
    ax.set_ylabel(literal(f"{_score_name(search)}, ± s.d. (higher is better)"))
    legend_above(ax)
    return ax


def _curves(results: dict[str, Array]) -> Iterator[tuple[dict[str, Any], Array]]:
    """Each combination of the settings that vary, and its rows in order of C."""
    keys = [key for key in _SETTINGS if key in results and len(np.unique(results[key])) > 1]
    order = np.argsort(results["C"])
    settings = [tuple(results[key][row].item() for key in keys) for row in order]
    for setting in sorted(set(settings)):
        yield dict(zip(keys, setting, strict=True)), order[[each == setting for each in settings]]


def _choice(search: Any, chosen: int, scores: Array) -> str:
    """The choice, with its reason where the curve alone would make it look like a mistake."""
    text = f"Chosen: C = {search.C_:.3g}, temperature {search.temperature_:.3g}"
    if scores[chosen] < scores.max():
        if getattr(search, "rule", "best") == "1se":
            return f"{text}\nThe strongest penalty within a standard error of the best"
        return f"{text}\nNearly tied with the best, with a temperature nearer 1"
    if len(scores) == 1 or 0 < chosen < len(scores) - 1:
        return text
    if np.isinf(search.C_):
        return f"{text}\nThe largest C there is: no penalty"
    edge = "smallest" if chosen == 0 else "largest"
    if search.Cs is None and getattr(search, "alphas", None) is None:
        return f"{text}\nThe {edge} C tried: the search stopped where the score levels off"
    return f"{text}\nThe {edge} C tried: a wider range might score better"


def _count_features(ax: Axes, x: Array, counts: Array, color: Any) -> None:
    """Write counts along the top, far enough apart to read."""
    place = {"transform": ax.get_xaxis_transform(), "ha": "center", "va": "top", "color": color}
    spaced = np.geomspace(x[0], x[-1], _MOST_COUNTS)
    for row in np.unique(np.abs(np.log(x / spaced[:, None])).argmin(axis=1)):
        ax.text(x[row], 0.94, f"{counts[row]:,.0f}", fontsize="small", **place)
    ax.text(np.sqrt(x[0] * x[-1]), 0.99, "Features in use", fontsize="small", **place)
    ax.margins(y=0.18)


def _score_name(search: Any) -> str:
    if search.scoring is None:
        return "Negative log loss"
    if isinstance(search.scoring, str):
        return search.scoring
    return getattr(search.scoring, "__name__", "Score")
