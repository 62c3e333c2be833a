"""Naive-Bayes views of non-negative columns. Each is a linear model that takes no fitting.

Logistic regression underuses rare words, and naive Bayes overuses common ones. The views differ
in how far they trust each kind.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from multilogit._data.entries import root_share_sums, weight_where
from multilogit._model import LinearModel
from multilogit._typing import Array, Matrix

VIEWS = ("sharp_bayes", "smooth_bayes", "complement_bayes", "idf_bayes", "entropy_bayes")
# Pseudo-counts, in units of one mention of a word.
_SHARP, _MODERATE, _SMOOTH = 0.03, 0.1, 1.0


class Views:
    """Those of the rows that have weight. `weights` count observations."""

    def __init__(self, X: Matrix, labels: Array, weights: Array) -> None:
        frequencies = weight_where(X, weights, lambda values: values != 0)
        self.columns = np.flatnonzero(frequencies)
        self._idf = 1 + np.log((1 + weights.sum()) / (1 + frequencies[self.columns, None]))
        is_seen = np.bincount(labels, weights) > 0
        codes = (is_seen.cumsum() - 1)[labels]
        # Roots damp a word that one document repeats, and shares keep long ones from ruling.
        self._sums = root_share_sums(X, codes, weights, self.columns)
        if len(self.columns):
            self._sums *= frequencies.sum() / self._sums.sum()

    def __iter__(self) -> Iterator[LinearModel]:
        """In the order of `VIEWS`, for `columns` alone. Each is made when it is asked for."""
        sums = self._sums
        yield _model(_log_shares(sums + _SHARP))
        yield _model(_log_shares(sums + _SMOOTH))
        yield _model(-_log_shares(sums.sum(axis=1, keepdims=True) + _SMOOTH - sums))
        moderate = _log_shares(sums + _MODERATE)
        yield _model(moderate * self._idf)
        yield _model(moderate * _purity(sums))


def _log_shares(counts: Array) -> Array:
    counts /= counts.sum(axis=0)
    return np.log(counts, out=counts)


def _purity(sums: Array) -> Array:
    """From 0 for a word that all the classes use alike, to 1 for a word of a single class."""
    tiny = np.finfo(float).tiny
    shares = sums / (sums.sum(axis=0) + tiny)
    shares /= shares.sum(axis=1, keepdims=True) + tiny
    return 1 + xlogy(shares, shares).sum(axis=1, keepdims=True) / np.log(sums.shape[1])


def _model(by_column: Array) -> LinearModel:
    by_column -= by_column.mean(axis=1, keepdims=True)
    return LinearModel.from_classes(by_column.T, np.zeros(by_column.shape[1]))
