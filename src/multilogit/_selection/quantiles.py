"""Summaries of held-out rows, of a fixed size, from which sets and thresholds are read.

The rows were predicted by the folds' models, but the cuts are applied to the refitted one. Where
many rows tie, as in a table of categories, the least difference between the two moves a whole
cell across a cut. So a cut must also hold for the refit on those rows. Elsewhere that asks
nothing more, because a model flatters the rows that it was fitted to.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv

from multilogit._data.shard import even_slices
from multilogit._data.targets import Targets
from multilogit._selection.observations import as_counts
from multilogit._typing import Array
from multilogit.special import log_softmax

_N_QUANTILES = 512
# Closest together near 0, where high coverages are read. Saved models depend on these.
_MISS_RATES = (np.arange(_N_QUANTILES) / _N_QUANTILES) ** 2
_SHARES_ANSWERED = np.arange(1, _N_QUANTILES + 1) / _N_QUANTILES
# The chance that a threshold is less accurate than it was said to be.
_RISK = 0.05
# Fewer rows than this support no accuracy worth asking for, so no risk is spent on them.
_FEWEST_ANSWERED = 30
_MOST_STARTS = 8
# Rescaled weights add up differently in their last digits.
_SUM_ROUNDING = 1e-10
# A row's log-probability varies by less than this part of itself, even in float32.
_TIE = 1e-4
_BLOCK_LOGITS = 2**20


@dataclass(frozen=True)
class Answers:
    """How a model did on each row."""

    true_log_probability: Array
    confidence: Array
    is_right: Array
    labels: Array
    weights: Array

    @classmethod
    def of(cls, logits: Array, targets: Targets) -> Self:
        """From rows × classes, in blocks so that no second array is as large."""
        true, top = np.empty((2, len(logits)))
        for rows in even_slices(len(logits), 1 + logits.size // _BLOCK_LOGITS):
            logs = log_softmax(logits[rows].astype(np.float64))
            true[rows] = logs[np.arange(len(logs)), targets.labels[rows]]
            top[rows] = logs.max(axis=1)
        labels, weights = targets.labels.astype(np.intp), targets.weights_or_ones
        fields = true, np.exp(top), logits.argmax(axis=1) == labels, labels, weights / weights.max()
        return cls(*(field[weights > 0] for field in fields))


def true_class_quantiles(models: Sequence[Answers]) -> Array:
    """For each miss rate, a log-probability that at most that share of true classes are below."""
    quantiles = [
        np.quantile(
            answers.true_log_probability,
            _MISS_RATES + _SUM_ROUNDING,
            weights=answers.weights,
            method="inverted_cdf",
        )
        for answers in models
    ]
    return np.min(quantiles, axis=0)


def set_cut(quantiles: Array, n_rows: float, coverage: float) -> float:
    """The log-probability above which a class is in the set. A masked class never is."""
    # As in split conformal prediction, the new row counts as one more miss.
    miss_rate = ((1 - coverage) * (n_rows + 1) - 1) / n_rows
    position = np.searchsorted(_MISS_RATES, miss_rate + _SUM_ROUNDING, side="right") - 1
    limits = np.finfo(np.float32)
    cut = quantiles[position] * (1 + _TIE) - float(limits.tiny) if position >= 0 else -np.inf
    return max(float(cut), float(limits.min))


def accuracy_table(models: Sequence[Answers], n_rows: float, n_classes: int) -> Array:
    """Four rows: falling thresholds, the share answered, its accuracy, and the accuracy assured.

    The first of `models` is the held-out one.
    """
    held_out = models[0]
    values, group = np.unique(held_out.confidence, return_inverse=True)
    weights = np.bincount(group, held_out.weights)[::-1]
    last = np.searchsorted(weights.cumsum() / weights.sum(), _SHARES_ANSWERED - _SUM_ROUNDING)
    # Halfway to the next confidence, so that `>` and `>=` answer the same rows.
    falling = np.append(values[::-1], min(1 / n_classes, values[0]))
    thresholds = (falling[last] + falling[last + 1]) / 2

    # Picking the best of many thresholds would pick a lucky one. So they are tested in a fixed
    # order, down to the first failure, which costs nothing. The order is entered at several
    # shares, since the smallest have too few rows to pass, and those starts divide the risk.
    n_starts = int(np.clip(1 + np.log2(n_rows / _FEWEST_ANSWERED), 1, _MOST_STARTS))
    measured = np.array([_above(thresholds, each, n_rows, _RISK / n_starts) for each in models])
    lower, assured = measured[:, 2].min(axis=0), np.zeros(_N_QUANTILES)
    for start in _N_QUANTILES // 2 ** np.arange(n_starts) - 1:
        assured[start:] = np.maximum(assured[start:], np.minimum.accumulate(lower[start:]))
    return np.array([thresholds, *measured[0, :2], assured])


def _above(thresholds: Array, answers: Answers, n_rows: float, risk: float) -> Array:
    """The share of rows at or above each threshold, their accuracy, and its lower bound."""
    first = np.searchsorted(-thresholds, -answers.confidence)

    def sums(values: Array) -> Array:
        return np.bincount(first, values, len(thresholds) + 1).cumsum()[:-1]

    weights, tiny = answers.weights, np.finfo(float).tiny
    weight = sums(weights)
    share = weight / weights.sum()
    accuracy = sums(weights * answers.is_right) / np.maximum(weight, tiny)
    # Uneven weights leave more to chance: this is Kish's effective number of rows.
    each = _observation_weights(answers.labels, weights, n_rows)
    count = weight**2 / np.maximum(sums(weights * each), tiny)
    right = count * accuracy
    # Clopper and Pearson's bound.
    lower = np.where(right > 0, betaincinv(right, count - right + 1, risk), 0)
    return np.array([share, accuracy, lower])


def _observation_weights(labels: Array, weights: Array, n_rows: float) -> Array:
    """The weight of one of the observations that each row stands for, of `n_rows` in all.

    If they outnumber the rows, the weights are tallies, each class's times a factor of its own.
    """
    counts = np.ones(len(weights))
    if round(n_rows) > len(weights):
        for rows in np.split(labels.argsort(), np.bincount(labels).cumsum()[:-1]):
            if len(rows) and (tallies := as_counts(weights[rows])) is not None:
                counts[rows] = tallies
    return weights / counts * (counts.sum() / n_rows)
