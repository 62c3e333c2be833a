"""How many separate observations a table holds, and which of its rows are copies.

A *record* is all the rows that agree in features, offsets and label. A *source* is all the
records that agree in features and offsets. What follows reads only the records and their weights,
so neither the order of the rows, nor the scale of the weights, nor repeating the table matters.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np

from multilogit._data.apply import apply_model
from multilogit._data.entries import row_hashes, row_lengths, weight_where
from multilogit._data.moments import Moments
from multilogit._data.table import LocalTable
from multilogit._typing import Array, Matrix

# How often a source may occur, over what chance predicts. One-hot columns alone can give 2.
_MOST_LIFT = 4
# Copies agree in their labels. Rows that are equal by accident disagree in a few sources too.
_MOST_MIXED_SHARE = 0.25
# A source with this share of the table, this many rows and mixed labels is a category.
_CATEGORY_SHARE, _CATEGORY_ROWS = 0.02, 20
# A single column that has more values than this is a measurement.
_MOST_CODES = 20
# Fewer than this can agree by chance: counts in having a factor, or rows in their label.
_TELLING_COUNT = 8
# Weights are not counts if the lightest would count more rows than this.
_MOST_LEAST_COUNT = 10**6
# Nobody tallies rows in part: beside equal rows, larger weights than this are survey weights.
_MOST_PARTIAL_TALLY = 50
# Weights that are shares of a cell have no count. This many lets each fold have a fair part.
_COUNT_OF_A_SHARE = 100
# With this many records for each coefficient, a fit can't learn the copies of one by heart.
_AMPLE_RECORDS = 10
# Median counts can differ by a smaller factor, or over fewer records, by chance.
_LEAST_CLASS_FACTOR, _LEAST_CLASS_RECORDS = 3, 20
# In standard errors. Chance gives as much in under 1% of tables.
_LEAST_EVIDENCE = 2.5
# Over fewer sources, a trend in their labels is more likely the levels' own than that of copies.
_LEAST_SOURCES = 50
# The number of copies is known no better than to this factor.
_DIVISOR_STEP = 1.2


@dataclass(frozen=True)
class Observations:
    """Records are in an order that their values fix. Rows without weight belong to none."""

    of_row: Array  # each row's record; 0 if it has no weight
    rows: Array  # a row of each record
    units: Array  # records of one unit are one observation, to be held out together
    counts: Array  # the separate observations in a record that is a unit by itself; otherwise 1

    @classmethod
    def of(cls, table: LocalTable, moments: Moments) -> Self:
        X, targets = table.X, table.targets
        weighted = np.flatnonzero(targets.weights_or_ones)
        hashes = row_hashes(X)
        if targets.offsets is not None:
            hashes += row_hashes(targets.offsets, seed=1)
        _, first, source = np.unique(hashes[weighted], return_index=True, return_inverse=True)
        source = _places(_projection(X, moments)[weighted[first]])[source]
        keys = source * len(table.labels) + targets.labels[weighted]
        _, first, record = np.unique(keys, return_index=True, return_inverse=True)
        rows, source, of_row = weighted[first], source[first], np.zeros(len(targets), np.intp)
        of_row[weighted], labels = record, targets.labels[rows]

        is_tallied = len(rows) == len(weighted)
        repeats = as_counts(targets.weights_or_ones[weighted])
        is_counted = repeats is not None and (
            repeats.mean() <= _MOST_PARTIAL_TALLY
            or (is_tallied and _looks_tallied(X, rows, source, repeats[first]))
        )
        given = np.bincount(record, repeats if is_counted else None).astype(np.int64)
        counts = _without_common_factors(given, labels)
        is_copied = _are_copied(X, moments, hashes, rows, source, counts)[source]
        are_shares = is_tallied and not is_counted and np.median(np.bincount(source)) > 1
        n_coefficients = np.count_nonzero(moments.scatter) * np.count_nonzero(np.bincount(labels))
        if is_copied.mean() > 0.5 or (are_shares and is_copied.any()):
            # What repeated the typical source has repeated those that chance explains, too.
            is_copied |= are_shares
            counts = -(-counts // int(np.median(np.bincount(source, counts))))
        elif are_shares:
            counts *= _COUNT_OF_A_SHARE
        elif len(rows) < _AMPLE_RECORDS * n_coefficients and counts.max() > 1:
            # Copies of rows that are also equal by chance show only in the labels.
            rest = ~is_copied
            counts[rest] = _without_class_copies(counts[rest], labels[rest])
            counts[rest] = _without_scattered_copies(counts[rest], source[rest])
        counts[is_copied] = 1
        if np.bincount(labels, counts).max() == 1:  # as copies, they could not be split at all
            return cls(of_row, rows, np.arange(len(rows)), given)
        is_new = ~is_copied | (np.diff(source, prepend=-1) > 0)
        return cls(of_row, rows, is_new.cumsum() - 1, counts)

    @property
    def sizes(self) -> Array:
        """The observations that each record accounts for."""
        return self.counts / np.bincount(self.units)[self.units]


def _projection(X: Matrix, moments: Moments) -> Array:
    """A number for each row, whose order does not depend on the columns' units or origins."""
    direction = np.random.default_rng(0).uniform(1, 2, X.shape[1]) / moments.deviations
    direction[~(moments.scatter > 0)] = 0
    return apply_model(X, direction[None], np.zeros(1), lambda values: values[:, 0])


def _places(values: Array) -> Array:
    places = np.empty(len(values), np.intp)
    places[values.argsort(kind="stable")] = np.arange(len(values))
    return places


def as_counts(weights: Array) -> Array | None:
    """The smallest integers that are proportional to `weights`, if there are any."""
    if weights.max() / _MOST_LEAST_COUNT**2 > weights.min():
        return None
    least = 1
    while least <= _MOST_LEAST_COUNT:
        counts = weights / weights.min() * least
        uneven = counts[np.abs(counts - counts.round()) > 1e-13 * counts]
        if not len(uneven):
            return counts.round()
        least *= max(Fraction(uneven.min()).limit_denominator(_MOST_LEAST_COUNT).denominator, 2)
    return None


def _without_common_factors(counts: Array, labels: Array) -> Array:
    """Repeating a whole table, or a whole class, adds no observation."""
    by_class = np.zeros(int(labels.max()) + 1, np.int64)
    np.gcd.at(by_class, labels, counts)
    overall = np.gcd.reduce(by_class) if len(counts) >= _TELLING_COUNT else 1
    is_telling = np.bincount(labels) >= _TELLING_COUNT
    return counts // np.where(is_telling, by_class, overall)[labels]


def _looks_tallied(X: Matrix, rows: Array, source: Array, counts: Array) -> bool:
    """Whether large weights on rows that all differ are counts, as opposed to a small survey's.

    So many observations would bring out several labels in most sources, or else a stray one.
    """
    is_mixed = np.bincount(source) > 1
    if len(rows) < _TELLING_COUNT or is_mixed.mean() > 0.5:
        return True
    if (counts[is_mixed[source]] == 1).any():
        return True
    # A list of all the levels of a category: held out whole, none could be predicted.
    rows = rows[np.diff(source, prepend=-1) > 0]
    uses = weight_where(X, np.bincount(rows, minlength=X.shape[0]), lambda values: values != 0)
    return bool(uses.all() and row_lengths(X, np.flatnonzero(uses == 1))[rows].all())


def _without_class_copies(counts: Array, labels: Array) -> Array:
    """A class that is in fewer sources than another has no cause to be far more often in each."""
    _, labels, n_records = np.unique(labels, return_inverse=True, return_counts=True)
    ordered = counts[np.lexsort((counts, labels))]
    medians = ordered[n_records.cumsum() - n_records // 2 - 1]
    factors = medians // medians[n_records == n_records.max()].max()
    is_oversampled = (factors >= _LEAST_CLASS_FACTOR) & (n_records >= _LEAST_CLASS_RECORDS)
    return np.maximum(counts // np.where(is_oversampled, factors, 1)[labels], 1)


def _without_scattered_copies(counts: Array, source: Array) -> Array:
    """The counts, divided until small sources disagree in their labels as much as large ones."""
    n_repeated = np.count_nonzero(np.bincount(source, counts) > 1)
    if n_repeated < _LEAST_SOURCES or _purity_of_small_sources(counts, source) < _LEAST_EVIDENCE:
        return counts
    divisor, thinned = 1.0, counts
    while _purity_of_small_sources(thinned, source) > 0:
        divisor *= _DIVISOR_STEP
        thinned = np.maximum(counts / divisor, 1).astype(np.int64)
    return thinned


def _purity_of_small_sources(counts: Array, source: Array) -> float:
    """By how many standard errors two rows of a source agree more in label if the source is small.

    For separate observations that is 0, however strong the signal. But where there are copies,
    two rows of a small source are often the same one.
    """
    sizes, squares = np.bincount(source, counts), np.bincount(source, counts**2.0)
    sizes, squares = sizes[sizes > 1], squares[sizes > 1]
    if len(sizes) < _TELLING_COUNT:
        return 0.0
    agreement, smallness = (squares - sizes) / (sizes * (sizes - 1)), -np.log(sizes)
    if not (np.ptp(agreement) and np.ptp(smallness)):
        return 0.0
    terms = (agreement - agreement.mean()) * (smallness - smallness.mean())
    return float(terms.sum() / np.sqrt(terms @ terms))


def _are_copied(
    X: Matrix, moments: Moments, hashes: Array, rows: Array, source: Array, counts: Array
) -> Array:
    """For each source, whether chance fails to explain how often it occurs.

    Cut the columns in two. In a table of categories, the halves of a row meet about as often as
    their own frequencies predict. The halves of a copied row hardly occur without each other.
    """
    sizes, is_mixed = np.bincount(source, counts), np.bincount(source) > 1
    is_repeated, total = sizes > 1, sizes.sum()
    if not is_repeated.any():
        return is_repeated
    rows = rows[np.diff(source, prepend=-1) > 0]
    varies = moments.scatter != 0
    if varies.sum() == 1:
        is_measured = len(sizes) > _MOST_CODES and is_mixed[is_repeated].mean() <= _MOST_MIXED_SHARE
        return is_repeated & is_measured
    filled = weight_where(X, np.bincount(rows, sizes, X.shape[0]), lambda values: values != 0)
    filled = (filled * varies).cumsum()
    left = row_hashes(X, int(np.abs(filled - filled[-1] / 2).argmin()) + 1)[rows]
    lift, is_unique = sizes * total, is_repeated.copy()
    for half in left, hashes[rows] - left:
        _, pattern, n_sources = np.unique(half, return_inverse=True, return_counts=True)
        # A half that many rare sources share, such as none of its levels, is no surprise either.
        lift /= np.maximum(np.bincount(pattern, sizes), (n_sources - 1) * sizes.mean())[pattern]
        is_unique &= n_sources[pattern] == 1
    is_category = is_mixed & (sizes >= max(_CATEGORY_SHARE * total, _CATEGORY_ROWS))
    is_suspect = is_repeated & ~is_category & (is_unique | (lift > _MOST_LIFT))
    # A few surprises among many repeats are columns that depend on each other.
    is_surprise = (is_suspect & (lift > _MOST_LIFT))[is_repeated]
    if max(is_surprise.mean(), np.average(is_surprise, weights=sizes[is_repeated] - 1)) < 0.5:
        return np.zeros_like(is_repeated)
    if is_mixed[is_suspect].mean() > _MOST_MIXED_SHARE:
        return is_suspect & (is_unique | (~is_mixed & (sizes >= _TELLING_COUNT)))
    return is_suspect
