"""The progress bar."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import log

lazy from tqdm import tqdm  # the text bar, which needs no widgets in a notebook


@contextmanager
def progress_bar(verbose: bool, title: str) -> Iterator[Callable[[float, str], None]]:
    """Yield `show(fraction, note)`. The bar never moves back, and ends full unless interrupted."""
    if not verbose or sys.stderr is None:  # pythonw and some services have no console
        yield lambda fraction, note: None
        return

    class Bar(tqdm):
        monitor_interval = 0  # tqdm's monitor thread would outlive the fit

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
    with Bar(total=1.0, desc=title, bar_format=layout, miniters=0) as bar:

        def show(fraction: float, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(max(min(fraction, 1.0) - bar.n, 0.0))

        yield show


def toward(tol: float, suboptimality: float) -> tuple[float, str]:
    """How much of the way to `tol` a fit has come, on a log scale, and a note for the bar."""
    note = f"{suboptimality:.0e} from the optimum"
    if suboptimality <= tol:
        return 1.0, note
    return 0.0 if suboptimality >= 1 else log(suboptimality) / log(tol), note
