"""Where a fit's time goes."""

import cProfile
import pstats
from collections.abc import Callable
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.timing import counting_passes
from multilogit._data.rows import LocalRows

_PRODUCTS = {("block", "logits"), ("block", "column_sums"), ("whitening", "whiten")}
# These also sample and copy rows, in calls of their own; their own time is the `@`.
_PRODUCTS_BY_OWN_TIME = {("curvature", "class_blocks"), ("curvature", "hessian")}


def profile(train: Callable[[], Any]) -> tuple[int, tuple[float, float, float]]:
    """Passes over the data, and the shares of products, SciPy's optimizer and everything else."""
    profiler = cProfile.Profile()
    # The profiler sees only the calling thread.
    with threadpool_limits(1), counting_passes(LocalRows) as passes:
        profiler.runcall(train)
    statistics = pstats.Stats(profiler)
    products = optimizer = 0.0
    for (file, _, function), (_, _, own, cumulative, callers) in statistics.stats.items():
        place = (Path(file).stem, function)
        if _in_optimizer(file):
            optimizer += own
        elif "multilogit" not in Path(file).parts[-3:]:
            # `setulb`, and the NumPy calls that the optimizer makes around it.
            optimizer += sum(row[3] for caller, row in callers.items() if _in_optimizer(caller[0]))
        elif place in _PRODUCTS:
            products += cumulative
        elif place in _PRODUCTS_BY_OWN_TIME:
            products += own
    products, optimizer = products / statistics.total_tt, optimizer / statistics.total_tt
    return len(passes), (products, optimizer, 1 - products - optimizer)


def _in_optimizer(file: str) -> bool:
    # The optimizer calls our objective through wrappers in `_util`; as outside callees, they
    # would bring all of the objective's time with them.
    path = Path(file).as_posix()
    return "scipy/optimize/" in path or path.endswith("scipy/_lib/_util.py")
