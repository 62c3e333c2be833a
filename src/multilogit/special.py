"""Softmax and log-softmax, accurate for any finite logits."""

from collections.abc import Callable

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, NDArray

__all__ = ["log_softmax", "softmax"]

_Floats = NDArray[np.floating]
_Kernel = Callable[[_Floats, _Floats], None]

# A block and its temporaries stay in the L2 cache.
_BLOCK_BYTES = 2**17
# NumPy pays a fixed cost for each contiguous run, so short rows are worth transposing, and blocks
# of an array that is laid out by class must keep its runs long.
_FEW_CLASSES = 32
_LONG_RUN = 16384
# Up to this size, the number of NumPy calls is all that matters.
_FEW_ENTRIES = 256


def softmax(x: ArrayLike, axis: int = -1) -> _Floats:
    """Turn logits into probabilities, ``exp(x) / exp(x).sum(axis)``, without overflow.

    Parameters
    ----------
    x : array-like
        Logits. ``-inf`` masks a candidate, which gets probability 0.
    axis : int, default=-1
        The axis that holds the candidates.

    Returns
    -------
    ndarray
        The shape of `x`; float32 if `x` is, else float64.

    Raises
    ------
    ValueError
        If `x` holds NaN or ``+inf``, if `axis` is empty, or if a row is fully masked.
    """
    return _map_rows(_softmax_rows, x, axis)


def log_softmax(x: ArrayLike, axis: int = -1) -> _Floats:
    """Turn logits into log-probabilities, each with full relative precision.

    The top entry keeps its digits: ``log_softmax([0, -40])[0]`` is -4.248e-18, not 0.

    Parameters
    ----------
    x : array-like
        Logits. ``-inf`` masks a candidate, which stays ``-inf``.
    axis : int, default=-1
        The axis that holds the candidates.

    Returns
    -------
    ndarray
        The shape of `x`; float32 if `x` is, else float64. It is finite wherever `x` is: a value
        below the type's range becomes the type's lowest number.

    Raises
    ------
    ValueError
        If `x` holds NaN or ``+inf``, if `axis` is empty, or if a row is fully masked.
    """
    return _map_rows(_log_softmax_rows, x, axis)


# Trapping overflow lets `_shift` notice it without another pass over the data.
@np.errstate(over="raise", under="ignore")
def _map_rows(kernel: _Kernel, x: ArrayLike, axis: int) -> _Floats:
    """Apply `kernel`, which fills one rows × classes array from another, along `axis` of `x`."""
    logits = np.asarray(x)
    if logits.dtype.kind not in "fiubO":
        raise ValueError(f"Logits must be real numbers; got dtype {logits.dtype}.")
    logits = logits.astype(np.float32 if logits.dtype.char == "f" else np.float64, copy=False)
    axis = normalize_axis_index(axis, logits.ndim)
    logits = logits.swapaxes(axis, -1)
    n_classes = logits.shape[-1]
    if n_classes == 0:
        raise ValueError(f"Axis {axis} of the logits is empty: there is no candidate.")

    rows = logits.reshape(-1, n_classes)
    result = np.empty_like(rows)
    if rows.size <= _FEW_ENTRIES or (rows.flags.f_contiguous and len(rows) <= _LONG_RUN):
        kernel(rows, result)
    else:
        _map_blocks(kernel, rows, result)
    return result.reshape(logits.shape).swapaxes(axis, -1)


def _map_blocks(kernel: _Kernel, rows: _Floats, result: _Floats) -> None:
    n_rows, n_classes = rows.shape
    by_class = result.flags.f_contiguous
    transpose = not by_class and n_classes <= _FEW_CLASSES
    step = max(_LONG_RUN if by_class else 1, _BLOCK_BYTES // (n_classes * rows.itemsize))
    for start in range(0, n_rows, step):
        block, out = rows[start : start + step], result[start : start + step]
        if transpose:
            scratch = np.empty_like(block, order="F")
            kernel(np.asfortranarray(block), scratch)
            out[...] = scratch
        else:
            kernel(block, out)


def _softmax_rows(rows: _Floats, out: _Floats) -> None:
    _shift(rows, np.maximum.reduce(rows, axis=1, keepdims=True), out)
    np.exp(out, out=out)
    out /= np.add.reduce(out, axis=1, keepdims=True)


def _log_softmax_rows(rows: _Floats, out: _Floats) -> None:
    # The top entry's exp is exactly 1. Leaving it out of the sum keeps the others' digits.
    if rows.flags.c_contiguous:
        top = rows.argmax(axis=1)
        top += np.arange(0, rows.size, rows.shape[1])
        _shift(rows, rows.take(top)[:, None], out)
        terms = np.exp(out)
        terms.put(top, 0)
        rest = np.add.reduce(terms, axis=1, keepdims=True)
    else:
        # argmax is slow across memory, so find the top entries by value, which may tie.
        _shift(rows, np.maximum.reduce(rows, axis=1, keepdims=True), out)
        terms = np.exp(out)
        is_top = terms == 1
        terms -= is_top
        rest = np.add.reduce(terms, axis=1, keepdims=True)
        if np.count_nonzero(is_top) > len(rows):
            rest += np.add.reduce(is_top, axis=1, dtype=rest.dtype, keepdims=True) - 1
    out -= _log1p(rest)


def _log1p(x: _Floats) -> _Floats:
    """Return log(1 + x) for x ≥ 0, overwriting `x`."""
    if x.size <= _FEW_ENTRIES:
        return np.log1p(x, out=x)
    # NumPy vectorizes log but seldom log1p, so take the log and add back what 1 + x rounded off.
    total = x + 1
    x -= total - 1
    x /= total
    x += np.log(total, out=total)
    return x


def _shift(rows: _Floats, maxima: _Floats, out: _Floats) -> None:
    """Subtract each row's maximum, which also reveals every kind of invalid row."""
    if np.count_nonzero(np.isfinite(maxima)) < len(maxima):
        if np.isnan(maxima).any():
            raise ValueError("The logits contain NaN.")
        if maxima.max() == np.inf:
            raise ValueError("The logits contain +inf. Only -inf, to mask a candidate, is allowed.")
        raise ValueError("A row of logits is fully masked: every candidate is -inf.")
    try:
        np.subtract(rows, maxima, out=out)
    except FloatingPointError:
        with np.errstate(over="ignore"):
            np.subtract(rows, maxima, out=out)
        np.maximum(out, np.finfo(rows.dtype).min, out=out, where=rows > -np.inf)
