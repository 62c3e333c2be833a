"""Choosing the working columns from a survey of the user's."""

import numpy as np

from multilogit._data.columns import Columns
from multilogit._data.survey import Survey
from multilogit._typing import Array

# Columns that reach further than this, or less far than its inverse, are rescaled: their
# squares, summed over rows, would leave the range of float32. Factors stay within float64's.
_LARGEST_REACH = 2.0**30
_LARGEST_EXPONENT = 1000


def check_finite(survey: Survey, numbers: Array | slice) -> None:
    """`numbers` are those of the surveyed columns in the user's table."""
    if (is_finite := np.isfinite(survey.lowest) & np.isfinite(survey.highest)).all():
        return
    column = is_finite.argmin()
    found = "NaN" if np.isnan(survey.highest[column]) else "infinity"
    number = column if isinstance(numbers, slice) else numbers[column]
    raise ValueError(
        f"Input X contains {found} in column {number}. Drop those rows, or fill them in with "
        "sklearn.impute.SimpleImputer."
    )


def choose_columns(
    survey: Survey,
    *,
    has_intercept: bool,
    mergeable: Array,
    needed: Array | np.bool_,
    least_reach: Array,
) -> Columns:
    """Centre, drop, merge and rescale the surveyed columns.

    `mergeable` marks columns under one and the same L2 penalty, and `needed` those to keep even if
    they are empty. A column is not scaled up
    past `least_reach`, below which its penalty would overflow instead.
    """
    # Centring fills a sparse column in, so it is only for those that are mostly stored already.
    offset = survey.centre * (has_intercept & np.asarray(survey.is_stored_in(0.5)))
    with np.errstate(over="ignore"):
        reach = np.maximum(survey.highest - offset, offset - survey.lowest)
    if np.isinf(reach).any():
        raise ValueError(f"Column {reach.argmax()} of X spans more than float64 can hold.")
    kept = (reach > 0) | needed
    kept[0] |= not (has_intercept or kept.any())  # a model needs one column

    size, rescale = np.maximum(reach, least_reach), np.ones(len(reach))
    extreme = (reach > 0) & ((size > _LARGEST_REACH) | (size < 1 / _LARGEST_REACH))
    if extreme.any():
        exponents = np.frexp(size[extreme])[1].clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)
        rescale[extreme] = np.ldexp(1.0, -exponents)

    share, scale, fill, ones = kept * rescale, rescale.copy(), None, np.ones(int(has_intercept))
    target = np.zeros(len(reach), np.intp)
    if survey.entries is None:
        source = kept.nonzero()[0]
        target[source] = np.arange(len(source))
    else:
        counts = survey.entries.counts
        is_alone = (counts == 1) & mergeable & (reach > 0) & ~extreme & (offset == 0)
        alone = is_alone.nonzero()[0]
        leader, norm, share[alone] = _by_row(survey, alone)
        kept[alone], kept[leader], scale[leader] = False, True, norm
        # Products run faster through columns in order of length, whose ends can be foreseen.
        source = kept.nonzero()[0]
        source = source[np.minimum(counts[source], 255).astype(np.uint8).argsort(kind="stable")]
        target[source] = np.arange(len(source))
        target[alone] = target[leader]
        fill = np.append(counts[source] / survey.n_rows, ones)

    scale = scale[source]
    return Columns(
        source=source,
        offset=offset[source],
        scale=scale,
        target=target,
        share=share,
        has_intercept=has_intercept,
        reach=np.append(reach[source] * scale, ones),
        span=survey.highest[source] * scale - survey.lowest[source] * scale,
        penalty_scale=rescale[source],
        fill=fill,
        has_indicators=survey.has_indicators,
    )


def _by_row(survey: Survey, columns: Array) -> tuple[Array, Array, Array]:
    """Merge `columns` that have their one entry in the same row, as most words of a corpus do.

    Columns r₁x, r₂x, ... act under L2 as the one column ‖r‖x. For each, this gives the leader of
    its row, ‖r‖ relative to that leader, and its share r / ‖r‖.
    """
    assert survey.entries is not None
    rows, values = survey.entries.rows[columns], (survey.highest + survey.lowest)[columns]
    leaders = np.zeros(rows.max(initial=0) + 1, np.intp)
    leaders[rows] = np.arange(len(columns))
    leader = leaders[rows]
    ratio = values / values[leader]
    norm = np.sqrt(np.bincount(rows, ratio**2))[rows]
    return columns[leader], norm, ratio / norm
