"""Naive Bayes with a fitted temperature: the peer to beat in log loss on text."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import ComplementNB, MultinomialNB

# Amounts of smoothing, in units of the mean non-zero entry.
_VARIANTS = [(MultinomialNB, 0.03), (MultinomialNB, 0.2), (MultinomialNB, 1), (ComplementNB, 1)]


class TemperedBayes:
    """The variant, temperature and weight on the log prior with the best held-out log loss."""

    def fit(self, X: Any, y: np.ndarray) -> "TemperedBayes":
        self.classes_, counts = np.unique(y, return_counts=True)
        self._log_prior = np.log(counts / len(y))
        unit = X.sum() / (X != 0).sum()
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
        tuned = []
        for variant, smoothing in _VARIANTS:
            model, logits = variant(alpha=smoothing * unit), np.empty((len(y), len(counts)))
            for train, test in folds:
                logits[test] = _evidence(model, X[train], y[train], X[test])
            tuned.append((*self._temper(logits, y), model))
        _, self._weights, self._model = min(tuned, key=lambda entry: entry[0])
        self._model.fit(X, y)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._logits(X @ self._model.feature_log_prob_.T, self._weights), axis=1)

    def _logits(self, evidence: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.exp(weights[0]) * evidence + weights[1] * self._log_prior

    def _temper(self, evidence: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
        def loss(weights: np.ndarray) -> float:
            return -log_softmax(self._logits(evidence, weights), axis=1)[range(len(y)), y].mean()

        best = minimize(loss, [-np.log(evidence.std(axis=1).mean()), 1.0], method="L-BFGS-B")
        return best.fun, best.x


def _evidence(model: Any, X: Any, y: np.ndarray, held_out: Any) -> np.ndarray:
    """Held-out logits from only the words seen in training, as a vectorizer would give."""
    seen = np.flatnonzero(np.asarray(X.sum(axis=0)))
    return held_out[:, seen] @ model.fit(X[:, seen], y).feature_log_prob_.T
