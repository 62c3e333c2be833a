"""The headline chart."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.peers import CAP
from benchmarks.report import ratio


def draw(path: Path, ratios: dict[str, float]) -> None:
    figure = Figure(figsize=(7.5, 1.3 + 0.32 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(list(ratios), list(ratios.values()), color="#2a6f97")
    axes.bar_label(bars, [ratio(value, value >= CAP) for value in ratios.values()], padding=3)
    axes.axvline(1, color="#d1495b", linewidth=1)
    axes.invert_yaxis()
    axes.margins(x=0.14)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title("Default fit against the fastest peer, to 1e-6 of the optimum", loc="left")
    axes.set_xlabel(f"Times as fast (capped at {CAP}; the line marks equal speed)")
    figure.savefig(path, dpi=130)
