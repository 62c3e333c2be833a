"""Plots of calibration and of the search for C. They need the extra ``plot``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from multilogit._extras import import_extra
from multilogit._pipelines import final_estimator
from multilogit.metrics import ReliabilityCurve, reliability_curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["ReliabilityDisplay", "plot_scores"]

_HISTOGRAM_ID = "multilogit-confidence-histogram"
# The histogram sits inside the main axes, below accuracy 0, so that it fits any layout.
_HISTOGRAM_BOTTOM, _HISTOGRAM_HEIGHT = -0.27, 0.21
_MARGIN = 0.02


class ReliabilityDisplay:
    """A reliability diagram: accuracy against confidence, above a histogram of confidence.

    Each bin has its 95% interval. Points above the diagonal are underconfident, and points below
    it overconfident. Make one with `from_estimator` or `from_predictions`, and pass its ``ax_``
    to the next to compare models.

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
            estimator.predict_proba(X),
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
        self.ax_ = ax = _new_axes(5.6, 6.2) if ax is None else ax
        self.figure_ = ax.figure
        self.histogram_ax_ = _histogram_axes(ax)
        curve = self.curve

        name = self.name if name is None else name
        title = "Classifier" if name is None else name
        if self.label is not None:
            title = f"{title}: {self.label}"
        legend_entry = _literal(f"{title} (calibration error {curve.error:.3f})")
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
        # Above the axes, because a curve can pass through any corner of them.
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, borderaxespad=0.2)
        return self


def plot_scores(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the cross-validated score against C, and mark the C that was chosen.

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
    Cs, mean, deviation = (
        np.asarray(search.cv_results_[key], dtype=float)
        for key in ("C", "mean_test_score", "std_test_score")
    )
    ax = _new_axes(6.4, 4.0) if ax is None else ax
    ax.set_xscale("log")
    (line,) = ax.plot(Cs, mean, marker="o", markersize=4.5, label="Mean ± s.d. over the folds")
    color = line.get_color()
    ax.fill_between(Cs, mean - deviation, mean + deviation, color=color, alpha=0.15, linewidth=0)
    chosen = f"Chosen: C = {search.C_:.3g}, temperature {search.temperature_:.3g}"
    ax.axvline(search.C_, color=color, linestyle="--", linewidth=1, label=chosen)
    ax.set_xlabel("C (larger is a weaker penalty)")
    ax.set_ylabel(_literal(f"{_score_name(search)} (higher is better)"))
    ax.grid(alpha=0.25)
    ax.legend()
    return ax


def _score_name(search: Any) -> str:
    if search.scoring is None:
        return "Negative log loss"
    if isinstance(search.scoring, str):
        return search.scoring
    return getattr(search.scoring, "__name__", "Score")


def _new_axes(width: float, height: float) -> Axes:
    pyplot = import_extra("matplotlib.pyplot", "plot")
    ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _histogram_axes(ax: Axes) -> Axes:
    """Return the histogram's axes, first drawing what all the models on `ax` share."""
    for child in ax.get_children():
        if child.get_gid() == _HISTOGRAM_ID:
            return child  # type: ignore[return-value]
    ax.plot([0, 1], [0, 1], color="0.5", linestyle="--", linewidth=1, label="Perfect calibration")
    ax.set(xlim=(-_MARGIN, 1 + _MARGIN), ylim=(_HISTOGRAM_BOTTOM, 1 + _MARGIN))
    ax.set_yticks(np.linspace(0, 1, 6))
    ax.set_xlabel("Predicted probability")
    span = 1 + _MARGIN - _HISTOGRAM_BOTTOM
    ax.set_ylabel("Observed frequency, with 95% interval", y=(0.5 - _HISTOGRAM_BOTTOM) / span)
    ax.spines["left"].set_bounds(0, 1)
    ax.grid(alpha=0.25)

    histogram = ax.inset_axes((0, 0, 1, _HISTOGRAM_HEIGHT / span), sharex=ax, gid=_HISTOGRAM_ID)
    histogram.patch.set_visible(False)
    histogram.spines[["top", "right"]].set_visible(False)
    histogram.tick_params(bottom=False, labelbottom=False)
    histogram.locator_params(axis="y", nbins=3, steps=[1, 2, 5, 10])
    histogram.yaxis.set_major_formatter("{x:.0%}")
    histogram.set_ylabel("Rows")
    return histogram


def _literal(text: str) -> str:
    """Stop matplotlib from reading ``$`` as mathematics, or a leading ``_`` as "hide this"."""
    text = text.replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text
