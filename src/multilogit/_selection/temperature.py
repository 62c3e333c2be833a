"""Temperature scaling of held-out logits."""

import operator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.optimize import brentq

from multilogit._data.targets import Targets
from multilogit._objective.cross_entropy import cross_entropy
from multilogit._typing import Array
from multilogit.special import softmax

_LOG_LIMIT = np.log(1e6)
# scikit-learn's log loss charges no row more than this.
_WORST_LOSS = -np.log(np.finfo(float).eps)
_VISIBLE_GAP = 0.02
_NUDGE = 1.02
_LOSS_SPENT = 0.01


@dataclass
class HeldOut:
    """One fold's held-out rows: logits (classes × rows), class indices and weights."""

    logits: Array
    labels: Array
    weights: Array

    def loss(self, temperature: float) -> tuple[float, Array]:
        """The summed log loss, and its derivatives by the scaled logits."""
        rows = Targets(self.labels, self.weights)
        return cross_entropy(rows, self.logits * self.logits.dtype.type(1 / temperature))

    def capped(self, temperature: float) -> HeldOut:
        """With the wildest errors shrunk, so that one freak row can't rule all the others."""
        errors = self.logits.max(axis=0) - self._true_logits()
        excess = np.maximum(errors / float(temperature * _WORST_LOSS), 1)
        return replace(self, logits=self.logits / excess) if excess.max() > 1.1 else self

    def _true_logits(self) -> Array:
        return self.logits[self.labels, np.arange(len(self.labels))]

    def loss_and_confidence(self, temperature: float) -> tuple[float, float]:
        """The log loss and the highest probability, each summed."""
        probabilities = softmax(self.logits * self.logits.dtype.type(1 / temperature), axis=0)
        return self.loss(temperature)[0], float(self.weights @ probabilities.max(axis=0))

    def weight_right(self) -> float:
        return float(self.weights @ (self.logits.argmax(axis=0) == self.labels))

    def total_margin(self) -> float:
        """By how much the true logits exceed their rows' means, summed."""
        return float(self.weights @ (self._true_logits() - self.logits.mean(axis=0)))


def effective_size(folds: list[HeldOut]) -> float:
    """Weights count as repeated rows, unless they are so light that rows would vanish."""
    return sum(max(float(fold.weights.sum()), len(fold.labels)) for fold in folds)


def fit_temperature(folds: list[HeldOut], guess: float) -> float:
    """The temperature of least log loss, nudged if confidence then clearly misses accuracy.

    Where a linear model is the wrong shape, a few wild errors rule the log loss and leave most
    rows underconfident. The log loss is flat near its minimum, so little of it buys much.
    """
    temperature = _least_loss(folds, guess)
    for _ in range(3):  # capping lowers the temperature, which can expose more rows
        capped = [fold.capped(temperature) for fold in folds]
        if all(map(operator.is_, capped, folds, strict=True)):
            break
        folds, temperature = capped, _least_loss(capped, temperature)
    weight = sum(fold.weights.sum() for fold in folds)
    accuracy = sum(fold.weight_right() for fold in folds) / weight

    def measure(temperature: float) -> tuple[float, float]:
        loss, confidence = np.sum([fold.loss_and_confidence(temperature) for fold in folds], axis=0)
        return loss, confidence / weight - accuracy

    least, gap = measure(temperature)
    chance = 2 * np.sqrt(max(accuracy * (1 - accuracy), 0) / effective_size(folds))
    if abs(gap) <= _VISIBLE_GAP + chance:
        return temperature
    direction = np.sign(gap)
    for _ in range(20):
        loss, gap = measure(temperature * _NUDGE**direction)
        if loss > least * (1 + _LOSS_SPENT) or gap * direction < chance:
            break
        temperature *= _NUDGE**direction
    return float(temperature)


def _least_loss(folds: list[HeldOut], guess: float) -> float:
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
