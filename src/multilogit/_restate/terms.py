"""What the user's penalty and bounds ask of each feature, and the penalty that comes of it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from multilogit._data.columns import Columns
from multilogit._model import count_outputs, is_redundant, output_bounds
from multilogit._objective.penalties import Bounded, GroupLasso, Lasso, Penalty, Ridge
from multilogit._restate.classes import Classes
from multilogit._restate.specification import Specification
from multilogit._typing import Array


@dataclass(frozen=True)
class Terms:
    """Each array has a row for each feature."""

    l1_ratio: float
    is_grouped: bool
    n_outputs: int
    factor: Array
    # The penalty is charged on the coefficients of the columns divided by these.
    units: Array
    # Features × (lower, upper) × outputs.
    bounds: Array | None

    @classmethod
    def checked(cls, specification: Specification, n_features: int, classes: Classes) -> Terms:
        n_outputs, ones = count_outputs(len(classes.present)), np.broadcast_to(1.0, n_features)
        is_grouped = (
            specification.grouped and specification.l1_ratio > 0 and is_redundant(n_outputs)
        )
        factor, bounds = specification.penalty_factor, specification.bounds
        if bounds is not None:
            bounds = _checked_bounds(bounds, n_features, classes)
        if is_grouped and bounds is not None:
            raise ValueError("grouped=True can't be combined with bounds, except for two classes.")
        factor = ones if factor is None else _checked_factor(factor, n_features)
        return cls(specification.l1_ratio, is_grouped, n_outputs, factor, ones, bounds)

    def __getitem__(self, features: Array | slice) -> Terms:
        bounds = None if self.bounds is None else self.bounds[features]
        return replace(
            self, factor=self.factor[features], units=self.units[features], bounds=bounds
        )

    @property
    def is_plain_ridge(self) -> Array:
        """The features under one and the same ridge, which may be merged or rotated."""
        is_smooth = self.l1_ratio == 0 and self.bounds is None
        return (self.factor == self.factor.max()) & (self.units == 1) & is_smooth

    @property
    def excludes_zero(self) -> Array | np.bool_:
        """The features that have a coefficient even if they are empty."""
        if self.bounds is None:
            return np.False_
        return (self.bounds[:, 0] > 0).any(axis=1) | (self.bounds[:, 1] < 0).any(axis=1)

    def penalty(self, columns: Columns, strength: float) -> Penalty:
        """The penalty on working `columns`, whose sources are these features."""
        scale = columns.penalty_scale * self.units
        l1, l2 = np.zeros((2, columns.count, 1))
        by_feature = self.factor * strength * scale
        l1[: len(scale), 0] = self.l1_ratio * by_feature
        l2[: len(scale), 0] = (1 - self.l1_ratio) * by_feature * scale
        if self.bounds is not None:
            lower, upper = np.full((2, columns.count, self.n_outputs), [[[-np.inf]], [[np.inf]]])
            # The scales are powers of two, so a bound that is met stays met exactly.
            working = self.bounds / columns.penalty_scale[:, None, None]
            lower[: len(scale)], upper[: len(scale)] = working[:, 0], working[:, 1]
            return Bounded(l1=l1, l2=l2, n_outputs=self.n_outputs, lower=lower, upper=upper)
        kind = Ridge if not l1.any() else GroupLasso if self.is_grouped else Lasso
        return kind(l1=l1, l2=l2, n_outputs=self.n_outputs)


def _checked_factor(penalty_factor: Any, n_features: int) -> Array:
    factor = np.asarray(penalty_factor)
    if factor.shape != (n_features,):
        raise ValueError(
            f"penalty_factor needs one number for each of the {n_features} features, but has "
            f"shape {factor.shape}."
        )
    if factor.dtype.kind not in "fiub" or not (np.isfinite(factor) & (factor >= 0)).all():
        raise ValueError("penalty_factor must hold finite numbers, none of them negative.")
    return factor.astype(np.float64)


def _checked_bounds(bounds: Any, n_features: int, classes: Classes) -> Array | None:
    """Features × (lower, upper) × the outputs of the present classes; None if all are infinite."""
    shape = count_outputs(len(classes.labels)), n_features
    try:
        lower, upper = (np.broadcast_to(np.asarray(each, dtype=float), shape) for each in bounds)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"bounds must be (lower, upper), each of numbers that broadcast to the shape of coef_, "
            f"{shape}. Use -np.inf and np.inf for no bound."
        ) from error
    if np.isnan(lower).any() or np.isnan(upper).any():
        raise ValueError("bounds contains NaN or None. Use -np.inf and np.inf for no bound.")
    if (is_crossed := (lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
        row, column = np.argwhere(is_crossed)[0]
        raise ValueError(
            f"bounds are crossed for coef_[{row}, {column}]: no number lies from the lower, "
            f"{lower[row, column]:g}, to the upper, {upper[row, column]:g}."
        )
    if lower.max() == -np.inf and upper.min() == np.inf:
        return None
    if classes.has_absent:
        lower, upper = output_bounds(lower[classes.present], upper[classes.present])
    return np.stack([lower.T, upper.T], axis=1)
