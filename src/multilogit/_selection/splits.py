"""Which rows each fold trains on, and which it holds out."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils import column_or_1d
from sklearn.utils.metadata_routing import get_routing_for_object
lazy from sklearn.model_selection import StratifiedGroupKFold, check_cv

from multilogit._data.table import LocalTable
from multilogit._selection.observations import Observations
from multilogit._typing import Array

_USUAL_FOLDS = 5
_MOST_HELD_OUT_LOGITS = 2**26


@dataclass(frozen=True)
class Split:
    """One row stands for each record, with the weight of all its rows on that side."""

    weights: Array  # of every row in training, mostly 0 on the held-out ones: `X` is never copied
    test: Array
    test_weights: Array


def make_splits(
    cv: Any, table: LocalTable, observations: Observations, groups: Any
) -> tuple[list[Split], float]:
    """The usable splits, and the number of separate observations that they hold out.

    Held-out rows of a class that their fold never saw say nothing about `C`, and are left out.
    """
    rows, sizes, n_labels = observations.rows, observations.sizes, len(table.labels)
    labels = table.targets.labels[rows]
    whole = _by_record(table, observations, slice(None))
    # No split could score the only observation of a class.
    is_alone = (np.bincount(labels, sizes) <= 1)[labels]
    usable, n_held_out, n_usable, n_alone = [], 0.0, 0.0, 0.0
    for train, test in _weights_by_side(cv, table, observations, groups):
        is_seen = np.bincount(labels, train, n_labels) > 0
        is_scored = (test > 0) & is_seen[labels] & (is_seen.sum() > 1)
        held = sizes * np.divide(test, whole, out=np.zeros(len(rows)), where=whole > 0)
        n_held_out, n_usable = n_held_out + held.sum(), n_usable + held[is_scored].sum()
        n_alone += held[is_alone & ~is_scored].sum()
        if is_scored.any():
            usable.append((train, test, np.flatnonzero(is_scored)))
    _check_losses(n_held_out, n_usable, n_alone)

    stride = -(-sum(len(scored) for *_, scored in usable) * n_labels // _MOST_HELD_OUT_LOGITS)
    splits, tested = [], np.zeros(len(rows))
    for train, test, all_scored in usable:
        scored = all_scored[::stride]
        tested[scored] += test[scored] / whole[scored]
        splits.append(
            Split(np.bincount(rows, train, len(table.targets)), rows[scored], test[scored])
        )
    return splits, float(sizes @ tested.clip(max=1))


def _check_losses(n_held_out: float, n_usable: float, n_alone: float) -> None:
    if not n_held_out:
        raise ValueError(
            "cv holds out no rows that have weight. If it is a generator, it is spent."
        )
    message = (
        f"The training folds lack classes: {n_held_out - n_usable:.0f} of {n_held_out:.0f} "
        "held-out rows can't be scored. If the rows are sorted by class, shuffle them or use a "
        "stratified cv; if most classes have one row, or copies of one, use SoftmaxRegression."
    )
    if n_usable <= n_held_out / 4:
        raise ValueError(message)
    if n_held_out - n_usable - n_alone > n_held_out / 10:
        warnings.warn(message, UserWarning, stacklevel=5)


def _by_record(table: LocalTable, observations: Observations, rows: Any) -> Array:
    weights = table.targets.weights_or_ones
    return np.bincount(observations.of_row[rows], weights[rows], len(observations.rows))


def _weights_by_side(
    cv: Any, table: LocalTable, observations: Observations, groups: Any
) -> Iterator[tuple[Array, ...]]:
    """For each fold, the weight of every record in training, and its held-out weight."""
    if cv is not None and not isinstance(cv, Integral):
        splitter, y = check_cv(cv), table.labels[table.targets.labels]
        sides = splitter.split(table.X, y, None if _ignores_groups(splitter) else groups)
    else:
        labels = table.targets.labels[observations.rows]
        n_folds = int(min(cv or _USUAL_FOLDS, np.bincount(labels, observations.counts).max()))
        if n_folds == 1:
            raise ValueError("Every class has 1 sample, so there is nothing to cross-validate on.")
        if groups is None:
            each = _by_record(table, observations, slice(None)) / observations.counts
            for held in _deal(observations, labels, n_folds):
                yield each * (observations.counts - held), each * held
            return
        sides = _split_groups(table, observations, groups, n_folds)
    for both in sides:
        yield tuple(_by_record(table, observations, np.arange(len(table.targets))[s]) for s in both)


def _ignores_groups(splitter: Any) -> bool:
    """Routing brings `groups` unasked, and scikit-learn's splitters warn if they have no use."""
    return (
        get_config()["enable_metadata_routing"]
        and type(splitter).__module__.startswith("sklearn.")
        and not get_routing_for_object(splitter).consumes("split", ["groups"])
    )


def _deal(observations: Observations, labels: Array, n_folds: int) -> Iterator[Array]:
    """For each fold, how many of each record's observations it holds out.

    Units are shuffled, then dealt class by class. A record's further observations fall at random:
    cut evenly, each held-out part would mirror its training part, noise and all.
    """
    rng, units = np.random.default_rng(0), observations.units
    order = rng.permutation(units[-1] + 1)
    classes = labels[np.diff(units, prepend=-1) > 0][order]
    # Classes take their turns as they come up, so that their names don't matter.
    _, first, classes = np.unique(classes, return_index=True, return_inverse=True)
    folds = np.empty(len(order), np.intp)
    folds[order[first[classes].argsort(kind="stable")]] = np.arange(len(order)) % n_folds
    left = observations.counts - 1
    for fold in range(n_folds):
        drawn = rng.binomial(left, 1 / (n_folds - fold))
        left = left - drawn
        yield drawn + (folds[units] == fold)


def _split_groups(
    table: LocalTable, observations: Observations, groups: Any, n_folds: int
) -> Iterator[tuple[Array, Array]]:
    """Stratified folds of whole groups. A record counts once in a group, however many rows."""
    if len(groups := column_or_1d(groups, input_name="groups")) != len(table.targets):
        raise ValueError(f"groups has {len(groups)} entries, but X has {len(table.targets)} rows.")
    weighted = np.flatnonzero(table.targets.weights_or_ones)
    names, group = np.unique(groups[weighted], return_inverse=True)
    if len(names) == 1:
        raise ValueError("groups has 1 group, so there is nothing to cross-validate on.")
    pairs = group * len(observations.rows) + observations.of_row[weighted]
    first = np.unique(pairs, return_index=True)[1]
    labels = table.targets.labels[weighted[first]].astype(np.intp)
    splitter = StratifiedGroupKFold(min(n_folds, len(names), max(np.bincount(labels).max(), 2)))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about rare classes
        tests = [test for _, test in splitter.split(labels, labels, group[first])]
    for test in tests:
        is_held_out = np.isin(group, group[first[test]])
        yield weighted[~is_held_out], weighted[is_held_out]
