"""Tables, printed row by row and then written between the page's markers."""

import os
import platform
import re
from collections.abc import Iterable
from datetime import date
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

from joblib import cpu_count


class Table:
    def __init__(self, *headings: str) -> None:
        self.headings = headings
        self.rows: list[tuple[object, ...]] = []

    def add(self, *cells: object) -> None:
        pairs = zip(self.headings[1:], cells[1:], strict=True)
        print(f"{cells[0]}: " + " | ".join(f"{h}: {c}" for h, c in pairs if c != ""), flush=True)
        self.rows.append(cells)

    def __str__(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        text = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
        return text if self.rows else ""


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            break
    return (
        f"{seconds / size:.0f} {unit}" if seconds >= 99 * size else f"{seconds / size:.3g} {unit}"
    )


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"


def distance(objective: float, optimum: float) -> str:
    relative = objective / optimum - 1
    return "< 1e-10" if relative < 1e-10 else f"{relative:.1e}"


def ratio(value: float, is_lower_bound: bool = False) -> str:
    return f"{'≥ ' if is_lower_bound else ''}{value:.{1 if value >= 2 else 2}f}x"


def overall(ratios: Iterable[float | None]) -> str:
    """A row with no ratio, because no peer ran to the end, is left out and counted."""
    ratios = list(ratios)
    if not (known := [value for value in ratios if value is not None]):
        return "not measured"
    share = f", on {len(known)} of {len(ratios)} rows" if len(known) < len(ratios) else ""
    mean, least = ratio(geometric_mean(known)), ratio(min(known))
    return f"**{mean}** by geometric mean, {least} at least{share}"


def environment() -> str:
    processor = platform.processor() or platform.machine()
    information = Path("/proc/cpuinfo")
    if information.exists() and (
        found := re.search(r"model name\s*: (.*)", information.read_text())
    ):
        processor = found[1]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    libraries = ("multilogit", "numpy", "scipy", "scikit-learn")
    versions = ", ".join(f"{library} {version(library)}" for library in libraries)
    return (
        f"Measured on {date.today()}: {processor}, {cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()}; Python {platform.python_version()}, {versions}."
    )


def write_section(page: Path, suite: str, text: str) -> None:
    """Replace what lies between the suite's markers, or append a section if there are none."""
    start, end = f"<!-- {suite}:start -->", f"<!-- {suite}:end -->"
    content = page.read_text(encoding="utf-8") if page.exists() else "# Performance\n"
    if start not in content:
        content += f"\n## {suite.capitalize()}\n\n{start}\n{end}\n"
    before, after = content[: content.index(start)], content[content.index(end) :]
    page.write_text(f"{before}{start}\n\n{text}\n\n{after}", encoding="utf-8")
