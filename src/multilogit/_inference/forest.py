"""A forest plot: each term's estimates and intervals, in a colour for each class."""

from typing import TYPE_CHECKING, Any

import numpy as np

from multilogit._drawing import literal, new_axes
from multilogit._typing import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Shapes as well as colours, for print in grey. Seven, so that pairs with ten colours don't repeat.
_MARKERS = "osD^vPX"
# The part of the space between two terms that the classes are spread over.
_BAND = 0.7
# Past this, labels at 2 and 5 would run into those at the powers of ten.
_MOST_LABELLED_DECADES = 3


def draw_forest(
    values: Array, classes: list[Any], terms: list[str], label: str, is_ratio: bool, ax: Axes | None
) -> Axes:
    """`values` are classes × terms × (estimate, lower, upper)."""
    if ax is None:
        ax = new_axes(7, 1.2 + len(terms) * max(0.3, 0.14 * len(classes)))
    rows = np.arange(len(terms))
    for index, (name, (estimate, lower, upper)) in enumerate(zip(classes, values.mT, strict=True)):
        heights = rows + _BAND * ((index + 0.5) / len(classes) - 0.5)
        marker = _MARKERS[index % len(_MARKERS)]
        (points,) = ax.plot(estimate, heights, marker, markersize=4, label=literal(str(name)))
        ax.hlines(heights, lower, upper, color=points.get_color())
    if is_ratio:
        ax.set_xscale("log", subs=[2, 5])
        has_room = np.ptp(np.log10(ax.get_xlim())) < _MOST_LABELLED_DECADES
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter("{x:g}" if has_room else "")
    ax.axvline(float(is_ratio), color="0.5", linestyle="--", linewidth=1, zorder=0)
    ax.set_yticks(rows, [literal(term) for term in terms])
    ax.set(ylim=(len(terms) - 0.5, -0.5), xlabel=literal(label))
    ax.legend(title="Class", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
