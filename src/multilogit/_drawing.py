"""What every figure starts from."""

from typing import TYPE_CHECKING

from multilogit._extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def new_axes(width: float, height: float) -> Axes:
    pyplot = import_extra("matplotlib.pyplot", "plot")
    ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: str) -> str:
    """Stop matplotlib from reading ``$`` as mathematics, or a leading ``_`` as "hide this"."""
    text = text.replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text
