"""Choosing the working columns from a survey of the user's."""

import numpy as np

from multilogit._data.columns import Columns
from multilogit._data.survey import Survey
from multilogit._typing import Array

# Columns that reach further than this, or less far than its inverse, are rescaled: their
# squares, summed over rows, would leave the range of float32. Factors stay within float64's.
_LARGEST_REACH = 2.0**30
_LARGEST_EXPONENT = 1000
# Proportional columns have fingerprints that differ only by rounding, which is less than this.
_SAME_FINGERPRINT = 4e-15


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
    offset = survey.centre * has_intercept
    if survey.counts is not None:
        # Centring fills a column in, so it is only for those that are mostly stored already.
        offset = offset * (survey.counts > survey.n_rows / 2)
    with np.errstate(over="ignore"):
        reach = np.maximum(survey.highest - offset, offset - survey.lowest)
    if np.isinf(reach).any():
        raise ValueError(f"Column {reach.argmax()} of X spans more than float64 can hold.")
    kept = (reach > 0) | needed
    kept[0] |= not (has_intercept or kept.any())  # a model needs one column

    size = np.maximum(reach, least_reach)
    extreme = (reach > 0) & ((size > _LARGEST_REACH) | (size < 1 / _LARGEST_REACH))
    rescale = np.where(
        extreme, np.ldexp(1.0, -np.frexp(size)[1].clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)), 1.0
    )

    leader, ratio = np.arange(len(reach)), np.ones(len(reach))
    if survey.fingerprints is not None:
        candidates = np.flatnonzero(mergeable & (reach > 0) & ~extreme & (offset == 0))
        leader[candidates], ratio[candidates] = _proportional(survey.fingerprints, candidates)
    source = np.flatnonzero(kept & (leader == np.arange(len(reach))))
    position = np.zeros(len(reach), np.intp)
    position[source] = np.arange(len(source))
    # Columns r₁x, r₂x, ... act under L2 as the one column ‖r‖x.
    norm = np.sqrt(np.bincount(leader, ratio**2, len(reach)))
    scale = (norm * rescale)[source]

    ones = np.ones(int(has_intercept))
    fill = None if survey.counts is None else np.append(survey.counts[source] / survey.n_rows, ones)
    return Columns(
        source=source,
        offset=offset[source],
        scale=scale,
        target=position[leader],
        share=kept * rescale * ratio / norm[leader],
        has_intercept=has_intercept,
        reach=np.append(reach[source] * scale, ones),
        span=survey.highest[source] * scale - survey.lowest[source] * scale,
        penalty_scale=rescale[source],
        fill=fill,
    )


def _proportional(fingerprints: Array, columns: Array) -> tuple[Array, Array]:
    """For each column, a leader among those proportional to it, and its ratio to that leader."""
    size, first, second = fingerprints[columns].T
    with np.errstate(divide="ignore", invalid="ignore"):
        first, second = first / size, second / size
        order = np.argsort(first)
        starts = np.ones(len(columns), bool)
        starts[1:] = ~(
            np.abs(np.diff(first[order])) + np.abs(np.diff(second[order])) < _SAME_FINGERPRINT
        )
        leader = np.empty(len(columns), np.intp)
        leader[order] = order[starts][np.cumsum(starts) - 1]
        ratio = np.where(leader == np.arange(len(columns)), 1.0, size / size[leader])
    return columns[leader], ratio
