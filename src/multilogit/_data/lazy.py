"""Recognize Dask collections without importing Dask."""

from typing import Any


def is_lazy(value: Any) -> bool:
    # xarray has the protocol even in memory. Calling it would plan a frame's whole query.
    return hasattr(value, "__dask_graph__") and getattr(value, "chunks", ()) is not None


def refuse_lazy(*values: Any) -> None:
    """Stop, where going on would gather a Dask collection into this process."""
    if any(map(is_lazy, values)):
        raise ValueError(
            "This can't run on Dask collections: only SoftmaxRegression.fit, the prediction "
            "methods and score can, and only if X is one. If the data fits in memory, call "
            ".compute() on it first."
        )
