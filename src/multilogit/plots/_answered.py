"""Accuracy against the share of rows answered."""

from typing import TYPE_CHECKING, Any

import numpy as np

from multilogit._data.targets import Targets
from multilogit._drawing import new_axes
from multilogit._estimators.decisions import Decisions, check_share
from multilogit._extras import import_extra
from multilogit._pipelines import final_estimator
from multilogit._selection.quantiles import Answers, accuracy_table
from multilogit.metrics import _check_inputs
from multilogit.plots._common import legend_above, probabilities

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_answered(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    accuracy: float | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot accuracy against the share of rows answered, taking the most confident first.

    Parameters
    ----------
    model : fitted classifier or Pipeline
        Without `X` and `y`, it must end in a `SoftmaxRegressionCV`.
    X, y : array-like, default=None
        Test rows and their labels. By default, the search's own held-out rows are shown.
    accuracy : float, default=None
        Mark where the search's ``confidence_threshold(accuracy)`` falls, or say that it has none.
    sample_weight, offset : array-like, default=None
        Those of the rows of `X`.
    ax : matplotlib Axes, default=None
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib Axes
    """
    search = final_estimator(model)
    if (X is None) != (y is None) or (X is None and not (sample_weight is offset is None)):
        raise ValueError("Give X and y together. sample_weight and offset go with them.")
    if X is None or accuracy is not None:
        if not isinstance(search, Decisions):
            raise ValueError(
                f"Only a SoftmaxRegressionCV has held-out rows and thresholds; got "
                f"{type(search).__name__}. Give X and y, and no accuracy."
            )
        search._check_held_out("plot_answered")
    if X is None:
        table = search._accuracy_table
    else:
        predicted = probabilities(model, X, offset)
        truth, predicted, _, weights = _check_inputs(y, predicted, search.classes_, sample_weight)
        with np.errstate(divide="ignore"):
            answers = Answers.of(np.log(predicted), Targets(truth, weights))
        table = accuracy_table([answers], len(truth), predicted.shape[1])
    thresholds, share, observed, _ = table

    ax = new_axes(6.4, 4.4) if ax is None else ax
    name = "Held-out rows" if X is None else "Test rows"
    # Ties can leave so few points that the line between them would mislead.
    marker = "o" if len(np.unique(share)) < 30 else None
    (line,) = ax.plot(share, observed, marker=marker, markersize=4.5, label=name)
    if accuracy is not None:
        check_share(accuracy, "accuracy")
        target = f"{100 * accuracy:g}%"
        label = f"The data supports no threshold for {target}"
        if search._accuracy_table[-1].max() >= accuracy:
            threshold = search.confidence_threshold(accuracy)
            if X is None:
                answered = share[thresholds == threshold][0]
            else:
                answered = np.average(answers.confidence >= threshold, weights=answers.weights)
            ax.axvline(answered, color=line.get_color(), linestyle="--", linewidth=1)
            label = f"For {target}: confidence above {threshold:.4g}, {answered:.0%} answered"
        ax.axhline(accuracy, color=line.get_color(), linestyle="--", linewidth=1, label=label)
    ax.set(xlim=(0, 1.02), xlabel="Share of rows answered", ylabel="Accuracy of those answers")
    percent = import_extra("matplotlib.ticker", "plot").PercentFormatter
    ax.xaxis.set_major_formatter(percent(1))
    ax.yaxis.set_major_formatter(percent(1))
    ax.grid(alpha=0.25)
    legend_above(ax)
    return ax
