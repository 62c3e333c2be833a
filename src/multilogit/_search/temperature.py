"""Temperature scaling of held-out logits."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import brentq

from multilogit._data.block import Block
from multilogit._objective.cross_entropy import cross_entropy
from multilogit._typing import Array

_LOG_LIMIT = np.log(1e6)


@dataclass
class HeldOut:
    """One fold's held-out rows: logits (classes × rows), class indices and weights."""

    logits: Array
    labels: Array
    weights: Array

    def loss(self, temperature: float) -> tuple[float, Array]:
        """The summed log loss, and its derivatives by the scaled logits."""
        rows = Block(None, self.labels, self.weights, (0, 0))
        return cross_entropy(rows, self.logits * self.logits.dtype.type(1 / temperature))

    def total_margin(self) -> float:
        """By how much the true logits exceed their rows' means, summed."""
        true = self.logits[self.labels, np.arange(len(self.labels))]
        return float(self.weights @ (true - self.logits.mean(axis=0)))


def effective_size(folds: list[HeldOut]) -> float:
    """Weights count as repeated rows, unless they are so light that rows would vanish."""
    return sum(max(float(fold.weights.sum()), len(fold.labels)) for fold in folds)


def fit_temperature(folds: list[HeldOut], guess: float) -> float:
    """The temperature of least log loss.

    One row's worth of weight is spread over all the classes, as in Laplace's rule. Otherwise
    folds without an error would ask for a temperature of zero.
    """
    smoothing = sum(fold.total_margin() for fold in folds) / (effective_size(folds) + 2)

    @cache
    def slope(log_temperature: float) -> float:
        """The loss's derivative by 1 / temperature, which falls as the temperature rises."""
        temperature = np.exp(log_temperature)
        return smoothing + sum(
            float(np.vdot(fold.loss(temperature)[1], fold.logits)) for fold in folds
        )

    if not any(fold.logits.any() for fold in folds):
        return 1.0
    near = float(np.log(guess))
    step = float(np.copysign(0.7, slope(near)))
    while abs(near + step) < _LOG_LIMIT:
        if slope(near) * slope(near + step) <= 0:
            precision = 1e-12 if folds[0].logits.dtype == np.float64 else 1e-3
            return float(np.exp(brentq(slope, near, near + step, xtol=precision)))
        near += step
        step *= 1.5
    return float(np.exp(np.copysign(_LOG_LIMIT, step)))
