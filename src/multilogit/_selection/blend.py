"""A weighted sum of the ridge model and naive-Bayes views, fitted to the held-out logits."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize

from multilogit._data.entries import row_lengths, weight_where
from multilogit._data.rows import total
from multilogit._data.threads import Threads
from multilogit._model import LinearModel, to_outputs
from multilogit._selection.folds import Fold, Validation
from multilogit._selection.held_out import HeldOut, laplace_share, total_weight
from multilogit._selection.temperature import fit_temperature
from multilogit._selection.views import VIEWS, Views
from multilogit._typing import Array
from multilogit.special import softmax

# A gain is beyond chance at two standard errors. Each pair of rows meets twice, once with either
# one held out, so the variance is up to twice what the rows' own spread shows.
_LEAST_Z = 2 * np.sqrt(2)
# The weights are drawn toward the ridge model's as if by this many rows that agreed with it.
_PRIOR_ROWS = 3
# In whitened coordinates, this gradient leaves about 1e-5 nats a row to gain.
_GRADIENT_TOL = 3e-3
# Each fit can expose more wild rows to cap.
_MOST_FITS = 3


@dataclass(frozen=True)
class Blend:
    """`weights` are those of the ridge model, each of `VIEWS`, and any class frequencies."""

    weights: Array
    held_out: list[HeldOut]
    loss: float
    gain: float  # in log loss, over the ridge model at its temperature
    standard_error: float

    @classmethod
    def fit(
        cls,
        validation: Validation,
        ridge: list[HeldOut],
        temperature: float,
        has_intercept: bool,
        threads: Threads,
    ) -> Self:
        is_normalized = _is_normalized_vocabulary(validation)
        stacks = threads.map(
            lambda pair: _Stack.of(validation, *pair, has_intercept, is_normalized),
            list(zip(validation.folds, ridge, strict=True)),
        )
        weights = np.eye(len(stacks[0].logits))[0] / temperature
        for number in range(_MOST_FITS):
            were_capped = [stack.cap(weights) for stack in stacks]
            if number and not any(were_capped):
                break
            weights = _least_loss(stacks, weights, threads)
        weights /= fit_temperature([stack.blended(weights) for stack in stacks], 1.0)
        blended = [stack.blended(weights) for stack in stacks]

        shares = np.concatenate([fold.weights for fold in ridge]) / total_weight(ridge)
        before, after = _row_losses(ridge, temperature), _row_losses(blended, 1.0)
        gain = shares @ (before - after)
        variance = shares @ (before - after - gain) ** 2 / total_weight(ridge)
        return cls(weights, blended, shares @ after, gain, np.sqrt(variance))

    @property
    def is_beyond_chance(self) -> bool:
        return self.gain > _LEAST_Z * self.standard_error

    def named_weights(self, temperature: float) -> dict[str, float]:
        """The weights, for a sum that is then divided by `temperature`."""
        names = ("ridge", *VIEWS, "class_frequencies")
        return dict(zip(names, (self.weights * temperature).tolist(), strict=False))

    def model(self, validation: Validation, ridge: LinearModel) -> LinearModel:
        """The same blend of `ridge` and the views of all the rows."""
        views = _views(validation, validation.table.targets.weights_or_ones)
        coef, intercept = self.weights[0] * ridge.coef, self.weights[0] * ridge.intercept
        coef[:, views.columns] += total(
            weight * view.coef for weight, view in zip(self.weights[1:], views, strict=False)
        )
        for weight in self.weights[1 + len(VIEWS) :]:
            intercept += weight * to_outputs(_log_frequencies(validation))
        return LinearModel(coef, intercept)


def _views(validation: Validation, weights: Array) -> Views:
    return Views(
        validation.table.X, validation.labels, weights * validation.observations_per_weight
    )


def _is_normalized_vocabulary(validation: Validation) -> bool:
    """Whether rows have unit length and every column is in use, as after TF-IDF on these rows.

    A new row then loses its unknown words before it is normalized, which makes it bolder than a
    held-out row, unless that is normalized again without the words that its fold never saw.
    """
    X, weights = validation.table.X, validation.table.targets.weights_or_ones
    if not weight_where(X, weights, lambda values: values != 0).all():
        return False
    lengths = row_lengths(X, np.arange(X.shape[1]))[weights > 0]
    return np.allclose(lengths[lengths > 0], 1)


def _log_frequencies(validation: Validation) -> Array:
    """Those of all the rows: a fold's own differ from them just as its held-out rows don't."""
    logs = np.log(validation.classes.weights)
    return (logs - logs.mean()).round(12)  # equal classes must leave nothing to magnify


def _row_losses(folds: list[HeldOut], temperature: float) -> Array:
    return np.concatenate([fold.capped(temperature).row_losses(temperature) for fold in folds])


@dataclass
class _Stack:
    """One fold's held-out logits under every view."""

    rows: HeldOut
    logits: Array  # views × classes × rows
    shrinkage: Array  # of each row, below 1 where it is capped

    @classmethod
    def of(
        cls,
        validation: Validation,
        fold: Fold,
        ridge: HeldOut,
        has_intercept: bool,
        is_normalized: bool,
    ) -> Self:
        logits = np.empty((1 + len(VIEWS) + has_intercept, *ridge.logits.shape), ridge.logits.dtype)
        logits[0] = ridge.logits
        views = _views(validation, fold.split.weights)
        for number, view in enumerate(views, start=1):
            logits[number] = fold.held_out(view, views.columns).logits
        if is_normalized:
            lengths = row_lengths(fold.table.X[fold.split.test], views.columns)
            logits[: 1 + len(VIEWS)] /= np.where(lengths > 0, lengths, 1)
        if has_intercept:
            constant = np.broadcast_to(_log_frequencies(validation)[:, None], ridge.logits.shape)
            logits[-1] = ridge.with_logits(constant).logits
        return cls(ridge, logits, np.ones(len(ridge.labels), logits.dtype))

    def blended(self, weights: Array) -> HeldOut:
        logits = np.tensordot(weights.astype(self.logits.dtype), self.logits, 1)
        return replace(self.rows, logits=logits)

    def shrunk(self, weights: Array) -> HeldOut:
        held_out = self.blended(weights)
        np.multiply(held_out.logits, self.shrinkage, out=held_out.logits)
        return held_out

    def cap(self, weights: Array) -> bool:
        """Shrink the rows whose errors are wild under `weights`, and say if there were any."""
        if (excess := self.shrunk(weights).excess(1.0)) is not None:
            self.shrinkage /= excess
        return excess is not None

    def loss(self, weights: Array) -> tuple[float, Array]:
        loss, residuals = self.shrunk(weights).loss(1.0)
        residuals *= self.shrinkage
        return loss, np.tensordot(self.logits, residuals, 2).astype(np.float64)

    def margins(self) -> Array:
        return -self.logits.mean(axis=1) @ (self.rows.weights * self.shrinkage)

    def hessian(self, weights: Array) -> Array:
        probabilities = softmax(self.shrunk(weights).scaled(1.0), axis=0)
        spread = self.logits - np.einsum("vkn,kn->vn", self.logits, probabilities)[:, None]
        spread *= np.sqrt(probabilities * self.rows.weights) * self.shrinkage
        spread = spread.reshape(len(spread), -1)
        return (spread @ spread.T).astype(np.float64)


def _least_loss(stacks: list[_Stack], start: Array, threads: Threads) -> Array:
    rows = [stack.rows for stack in stacks]
    size = total_weight(rows)
    smoothing = laplace_share(rows) * sum(stack.margins() for stack in stacks) / size
    hessian = total(threads.map(lambda stack: stack.hessian(start), stacks)) / size
    pull = np.diag(hessian) * _PRIOR_ROWS / size
    pull[0] = 0
    # The views are close to each other and far apart in scale, which whitening undoes.
    scales = np.sqrt(np.diag(hessian))
    scales = np.divide(1, scales, out=np.zeros_like(scales), where=scales > 0)
    values, vectors = np.linalg.eigh((hessian + np.diag(pull)) * scales * scales[:, None])
    whitening = scales[:, None] * vectors / np.sqrt(values.clip(min=np.finfo(np.float32).eps))

    def objective(step: Array) -> tuple[float, Array]:
        weights = start + whitening @ step
        loss, gradient = total(threads.map(lambda stack: stack.loss(weights), stacks))
        value = loss / size + weights @ (smoothing + pull * weights / 2)
        return value, (gradient / size + smoothing + pull * weights) @ whitening

    found = minimize(
        objective,
        np.zeros(len(start)),
        jac=True,
        method="L-BFGS-B",
        options={"gtol": _GRADIENT_TOL},
    )
    return start + whitening @ found.x
