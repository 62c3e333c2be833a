"""The reliability diagram."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from multilogit._data.truth import class_index
from multilogit._drawing import literal, new_axes
from multilogit._pipelines import final_estimator
from multilogit._typing import Array
from multilogit.metrics import ReliabilityCurve, _check_inputs, reliability_curve
from multilogit.plots._common import legend_above, probabilities

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HISTOGRAM_ID = "multilogit-confidence-histogram"
# The histogram sits inside the main axes, below accuracy 0, so that it fits any layout.
_HISTOGRAM_BOTTOM, _HISTOGRAM_HEIGHT = -0.27, 0.21
_MARGIN = 0.02
# Below this mean probability, bins of equal mass leave a class one or two points away from 0.
_RARE = 0.15
# A rare class's bins each expect at least this many of its rows, where there are that many.
_EXPECTED_A_BIN = 8
_FEWEST_BINS = 3
# Where the axes may end. A curve that stays low would otherwise sit in a corner.
_TOPS = np.outer(10.0 ** np.arange(-3, 1), [0.2, 0.5, 1]).ravel()


class ReliabilityDisplay:
    """A reliability diagram: accuracy against confidence, above a histogram of confidence.

    Each bin has its 95% interval. Points above the diagonal are underconfident, and points below
    it overconfident. Make one with `from_estimator` or `from_predictions`, and pass its ``ax_``
    to the next to compare models.

    Where `label` is a rare class, each bin expects the same number of that class's rows.

    Parameters
    ----------
    curve : ReliabilityCurve
        The result of `multilogit.metrics.reliability_curve`.
    name : str, default=None
        The model's name in the legend.
    label : label, default=None
        The class that `curve` follows, or None for the top label.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    ax_, histogram_ax_ : matplotlib Axes
        The axes of the curve and of the histogram.
    line_, intervals_, histogram_ : matplotlib Artist
        The curve, its intervals and the histogram.
    """

    def __init__(
        self, curve: ReliabilityCurve, *, name: str | None = None, label: Any = None
    ) -> None:
        self.curve = curve
        self.name = name
        self.label = label

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        n_bins: int = 15,
        label: Any = None,
        sample_weight: ArrayLike | None = None,
        offset: Any = None,
        name: str | None = None,
        ax: Axes | None = None,
        **line_options: Any,
    ) -> Self:
        """Plot the reliability of a fitted classifier.

        Parameters
        ----------
        estimator : fitted classifier or Pipeline
            A model with ``predict_proba``.
        X, y : array-like
            Held-out rows and their labels.
        n_bins, label, sample_weight
            As in `multilogit.metrics.reliability_curve`.
        offset : array-like, default=None
            For a model that was fitted with one.
        name : str, default=None
            The name in the legend. By default, that of the classifier's type.
        ax, **line_options
            As in `plot`.

        Returns
        -------
        ReliabilityDisplay
            The drawn display.
        """
        return cls.from_predictions(
            y,
            probabilities(estimator, X, offset),
            labels=estimator.classes_,
            n_bins=n_bins,
            label=label,
            sample_weight=sample_weight,
            name=type(final_estimator(estimator)).__name__ if name is None else name,
            ax=ax,
            **line_options,
        )

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_proba: ArrayLike,
        *,
        labels: ArrayLike | None = None,
        n_bins: int = 15,
        label: Any = None,
        sample_weight: ArrayLike | None = None,
        name: str | None = None,
        ax: Axes | None = None,
        **line_options: Any,
    ) -> Self:
        """Plot the reliability of predicted probabilities.

        Parameters
        ----------
        y_true, y_proba, labels, n_bins, label, sample_weight
            As in `multilogit.metrics.reliability_curve`.
        name : str, default=None
            The name in the legend.
        ax, **line_options
            As in `plot`.

        Returns
        -------
        ReliabilityDisplay
            The drawn display.
        """
        curve = reliability_curve(
            y_true, y_proba, labels=labels, n_bins=n_bins, label=label, sample_weight=sample_weight
        )
        if label is not None and 0 < np.average(curve.confidence, weights=curve.weight) < _RARE:
            truth, predicted, classes, weights = _check_inputs(
                y_true, y_proba, labels, sample_weight
            )
            column = class_index(label, classes)
            weights = np.ones(len(truth)) if weights is None else weights
            probability = np.minimum(predicted[:, column], 1, dtype=float)
            curve = _rare_class_curve(truth == column, probability, weights, n_bins)
        return cls(curve, name=name, label=label).plot(ax=ax, **line_options)

    def plot(self, ax: Axes | None = None, *, name: str | None = None, **line_options: Any) -> Self:
        """Draw the diagram.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; they may already hold other models. By default, a new figure.
        name : str, default=None
            Replaces the display's name in the legend.
        **line_options
            Passed to ``Axes.plot`` for the curve, such as ``color``.

        Returns
        -------
        ReliabilityDisplay
            This display.
        """
        self.ax_ = ax = new_axes(5.6, 6.2) if ax is None else ax
        self.figure_ = ax.figure
        self.histogram_ax_ = _histogram_axes(ax)
        curve = self.curve
        _widen(ax, max(_top(curve.confidence, curve.upper), ax.get_yticks()[-1]))

        name = self.name if name is None else name
        title = "Classifier" if name is None else name
        if self.label is not None:
            title = f"{title}: {self.label}"
        legend_entry = literal(f"{title} (calibration error {curve.error:.3f})")
        (self.line_,) = ax.plot(
            curve.confidence, curve.accuracy, marker="o", markersize=4.5, label=legend_entry
        )
        self.line_.set(**line_options)
        color = self.line_.get_color()
        self.intervals_ = ax.vlines(
            curve.confidence, curve.lower, curve.upper, color=color, alpha=0.4, linewidth=1.5
        )
        edges = np.linspace(0, 1, len(curve.histogram) + 1)
        self.histogram_ = self.histogram_ax_.stairs(
            curve.histogram, edges, fill=True, facecolor=(color, 0.3), edgecolor=color, linewidth=1
        )
        legend_above(ax)
        return self


def _rare_class_curve(
    is_class: Array, probability: Array, weights: Array, n_bins: int
) -> ReliabilityCurve:
    """A curve whose bins each expect the same number of the class's rows."""
    is_class, probability, weights = (
        each[weights > 0] for each in (is_class, probability, weights)
    )
    n_bins = min(n_bins, max(int(probability.sum() / _EXPECTED_A_BIN), _FEWEST_BINS))
    levels = np.arange(1, n_bins) / n_bins
    edges = np.quantile(probability, levels, weights=weights * probability, method="inverted_cdf")
    bins = np.searchsorted(edges, probability)
    parts = [
        reliability_curve(
            is_class[rows],
            probability[rows],
            labels=[False, True],
            n_bins=1,
            label=True,
            sample_weight=weights[rows],
        )
        for rows in (bins == number for number in np.unique(bins))
    ]
    joined = {
        field.name: np.concatenate([getattr(part, field.name) for part in parts])
        for field in fields(ReliabilityCurve)
    }
    n_bars = round(len(parts[0].histogram) / _top(joined["confidence"], joined["upper"]))
    joined["histogram"] = np.histogram(
        probability, n_bars, (0, 1), weights=weights / weights.sum()
    )[0]
    return ReliabilityCurve(**joined)


def _top(confidence: Array, upper: Array) -> float:
    return float(_TOPS[np.searchsorted(_TOPS[:-1], max(confidence.max(), upper.max()))])


def _widen(ax: Axes, top: float) -> None:
    """Show probabilities up to `top`, with the histogram in the same place whatever that is."""
    ax.set(xlim=top * np.array([-_MARGIN, 1 + _MARGIN]))
    ax.set(ylim=top * np.array([_HISTOGRAM_BOTTOM, 1 + _MARGIN]), yticks=np.linspace(0, top, 6))
    ax.spines["left"].set_bounds(0, top)


def _histogram_axes(ax: Axes) -> Axes:
    """Return the histogram's axes, first drawing what all the models on `ax` share."""
    for child in ax.get_children():
        if child.get_gid() == _HISTOGRAM_ID:
            return child  # type: ignore[return-value]
    ax.plot([0, 1], [0, 1], color="0.5", linestyle="--", linewidth=1, label="Perfect calibration")
    _widen(ax, _TOPS[0])
    ax.set_xlabel("Predicted probability")
    span = 1 + _MARGIN - _HISTOGRAM_BOTTOM
    ax.set_ylabel("Observed frequency, with 95% interval", y=(0.5 - _HISTOGRAM_BOTTOM) / span)
    ax.grid(alpha=0.25)

    histogram = ax.inset_axes((0, 0, 1, _HISTOGRAM_HEIGHT / span), sharex=ax, gid=_HISTOGRAM_ID)
    histogram.patch.set_visible(False)
    histogram.spines[["top", "right"]].set_visible(False)
    histogram.tick_params(bottom=False, labelbottom=False)
    histogram.locator_params(axis="y", nbins=3, steps=[1, 2, 5, 10])
    histogram.yaxis.set_major_formatter("{x:.0%}")
    histogram.set_ylabel("Rows")
    return histogram
