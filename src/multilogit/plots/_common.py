"""What the plots share."""

from typing import TYPE_CHECKING, Any

import numpy as np

from multilogit._pipelines import final_estimator, transformed
from multilogit._typing import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The least room between the outermost C and the frame, as a factor on C.
_C_MARGIN = 1.5


def legend_above(ax: Axes) -> None:
    """Above the axes, because a curve can pass through any corner of them."""
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, borderaxespad=0.2)


def place_Cs(ax: Axes, Cs: Array) -> Array:
    """Make x an axis of `C`, and return where `Cs` go. No penalty is a decade past the rest."""
    ax.set_xscale("log")
    ax.set_xlabel("C (larger is a weaker penalty)")
    ax.grid(alpha=0.25)
    is_finite = np.isfinite(Cs)
    x = np.where(is_finite, Cs, 10 * Cs[is_finite].max() if is_finite.any() else 1)
    if not is_finite.all():
        finite = Cs[is_finite]
        ticks = np.empty(0)
        if len(finite):
            low, high = finite.min(), finite.max()
            ticks = np.asarray(ax.xaxis.get_major_locator().tick_values(low, x.max()))
            ticks = ticks[(low <= ticks) & (ticks <= high)]
            ticks = ticks if len(ticks) else np.unique([low, high])
        ax.set_xticks([*ticks, x.max()], [*(f"{tick:.3g}" for tick in ticks), "∞"])
        ax.set_xticks([], minor=True)
    ax.update_datalim([(x.min() / _C_MARGIN, 0), (x.max() * _C_MARGIN, 0)], updatey=False)
    return x


def probabilities(model: Any, X: Any, offset: Any) -> Array:
    if offset is None:
        return model.predict_proba(X)
    return final_estimator(model).predict_proba(transformed(model, X), offset=offset)
