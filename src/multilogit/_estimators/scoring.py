"""Calling a user's scorer on a fold's held-out rows."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from inspect import isfunction, signature
from typing import Any

import numpy as np
lazy from sklearn.metrics import get_scorer

from multilogit._data.table import LocalTable
from multilogit._estimators.plain import SoftmaxRegression
from multilogit._model import LinearModel
from multilogit._selection.folds import Fold
from multilogit._typing import Array

# Stand-ins for a missing class weigh too little to move a mean, and are enough to rank at chance.
_STAND_IN_WEIGHT = 1e-12
_MOST_STAND_INS = 64


def is_log_loss(scoring: Any) -> bool:
    return str(scoring) in ("None", "neg_log_loss", "neg_log_loss_scorer")


def _takes_offset(scorer: Callable[..., float]) -> bool:
    """scikit-learn's scorer objects have `**kwargs` too, but pass none to the model."""
    parameters = signature(scorer).parameters
    is_open = isfunction(scorer) and any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return is_open or "offset" in parameters


class Scorer:
    """A scorer, with what it can be given besides the model, `X` and `y`."""

    def __init__(self, scoring: Any, is_weighted: bool, has_offset: bool) -> None:
        self._name, self._function = f"scoring={scoring!r}", get_scorer(scoring)
        if has_offset and not _takes_offset(self._function):
            raise ValueError(
                f"{self._name} can't be given an offset. Leave scoring unset, or use "
                "multilogit.metrics.neg_log_loss_scorer or a function that takes offset=."
            )
        self._is_weighted, self._takes_weights = is_weighted, True

    def __call__(self, model: Any, X: Any, y: Any, weights: Any, offset: Any) -> float:
        extra = {} if offset is None else {"offset": offset}
        if weights is not None and self._takes_weights:
            try:
                return self._function(model, X, y, sample_weight=weights, **extra)
            except TypeError as error:  # a scorer's signature does not show its metric's
                if "unexpected keyword argument 'sample_weight'" not in str(error):
                    raise
            self._takes_weights = False
            if self._is_weighted:
                message = f"{self._name} takes no sample_weight, so its scores are not weighted."
                warnings.warn(message, UserWarning, stacklevel=2)
        return self._function(model, X, y, **extra)

    def of_folds(self, table: LocalTable, classes: Array) -> Callable[[Fold, LinearModel], float]:
        """A function that scores a fold's model of `classes` on its held-out rows."""

        def score(fold: Fold, fitted: LinearModel) -> float:
            model = SoftmaxRegression()
            model.classes_, model.coef_, model.intercept_ = classes, fitted.coef, fitted.intercept
            model.n_features_in_ = table.n_features
            order = fold.split.test.argsort()
            rows, weights = fold.split.test[order], fold.split.test_weights[order]
            if not self._is_weighted:  # the weights count equal rows
                rows = rows.repeat(weights.round().astype(np.intp))
            value = self._of_rows(model, table, rows, weights if self._is_weighted else None)
            if not np.isfinite(value):
                raise ValueError(f"{self._name} is not finite on some fold.")
            return value

        return score

    def _of_rows(self, model: Any, table: LocalTable, rows: Array, weights: Array | None) -> float:
        """Some scorers need every class. They get weightless stand-ins for those that lack."""
        y, offsets = table.labels[table.targets.labels[rows]], table.targets.offsets

        def call(rows: Array, y: Array, weights: Array | None) -> float:
            return self(
                model, table.X[rows], y, weights, None if offsets is None else offsets[rows]
            )

        if not len(lacking := np.setdiff1d(model.classes_, y)):
            return call(rows, y, weights)
        with suppress(ValueError), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"sklearn\.")
            if np.isfinite(value := call(rows, y, weights)):
                return value
        weights = np.ones(len(rows)) if weights is None else weights
        stand_ins = rows[:: -(-len(rows) // _MOST_STAND_INS)]
        light = np.full(len(stand_ins) * len(lacking), _STAND_IN_WEIGHT * weights.mean())
        value = call(
            np.append(rows, np.tile(stand_ins, len(lacking))),
            np.append(y, lacking.repeat(len(stand_ins))),
            np.append(weights, light),
        )
        if not self._takes_weights:
            raise ValueError(
                f"{self._name} failed on a fold that holds out no row of the class "
                f"{lacking.tolist()[0]!r}. Use fewer folds, or a scorer that takes sample_weight."
            )
        return value
