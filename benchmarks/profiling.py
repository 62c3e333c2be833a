"""Where a fit's time goes. This is the only benchmark that looks inside the package."""

import cProfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType
from typing import Any
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from multilogit._data.block import Block
from multilogit._data.rows import LocalRows
lazy from multilogit._data.dask_rows import DaskRows

# The functions themselves, so that one that has moved is an error and not a share of zero.
PRODUCTS = (Block.logits, Block.column_sums)


def profile(train: Callable[[], Any]) -> tuple[int, tuple[float, float, float]]:
    """Passes over the data, and the shares of products, SciPy's optimizer and everything else."""
    profiler = cProfile.Profile()
    # The profiler sees only the calling thread.
    with threadpool_limits(1), counting_passes() as passes:
        profiler.runcall(train)
    entries = {entry.code: entry for entry in profiler.getstats()}
    if unused := [f.__qualname__ for f in PRODUCTS if f.__code__ not in entries]:
        raise LookupError(f"The fit never called {', '.join(unused)}; update PRODUCTS.")
    products = sum(entries[function.__code__].totaltime for function in PRODUCTS)
    optimizer = 0.0
    for entry in filter(lambda entry: _in_optimizer(entry.code), entries.values()):
        # Its calls into compiled code, `setulb` among them, count as its own time.
        compiled = (call for call in entry.calls or () if isinstance(call.code, str))
        optimizer += entry.inlinetime + sum(call.totaltime for call in compiled)
    if not optimizer:
        raise LookupError("The fit spent no time in scipy.optimize.")
    total = sum(entry.inlinetime for entry in entries.values())
    return len(passes), (products / total, optimizer / total, 1 - (products + optimizer) / total)


@contextmanager
def counting_passes(on_dask: bool = False) -> Iterator[list[None]]:
    """A list that gains an entry for each pass over the data."""
    rows_class = DaskRows if on_dask else LocalRows
    passes: list[None] = []
    original = rows_class.sum

    def counted(*arguments: Any, **keywords: Any) -> Any:
        passes.append(None)
        return original(*arguments, **keywords)

    with patch.object(rows_class, "sum", counted):
        yield passes
    if not passes:
        raise LookupError(f"The fit never called {original.__qualname__}.")


def _in_optimizer(code: CodeType | str) -> bool:
    return isinstance(code, CodeType) and "scipy/optimize/" in Path(code.co_filename).as_posix()
