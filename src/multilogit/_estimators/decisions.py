"""Prediction sets and confidence thresholds, read from the search's held-out rows."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from multilogit._data.targets import Targets
from multilogit._selection.quantiles import Answers, accuracy_table, set_cut, true_class_quantiles
from multilogit._typing import Array


class Decisions:
    """A mixin for an estimator that calls `_keep_held_out` at the end of `fit`."""

    predict_log_proba: Callable[..., Array]

    def predict_set(self, X: Any, coverage: float = 0.95, *, offset: Any = None) -> Array:
        """For each row, the most probable classes, which hold the true one `coverage` of the time.

        That is over all rows like those of `fit`, not within each class. A set can be empty, if
        `coverage` is below the model's accuracy: those are the most doubtful rows.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
        coverage : float, default=0.95
            Between 0 and 1.
        offset : array-like, default=None
            As in `predict_proba`.

        Returns
        -------
        ndarray of bool, of shape (n_samples, n_classes)
            Its columns are in the order of `classes_`.
        """
        self._check_held_out("predict_set")
        check_share(coverage, "coverage")
        cut = set_cut(self._true_class_quantiles, self._n_held_out, float(coverage))
        return self.predict_log_proba(X, offset) > cut

    def confidence_threshold(self, accuracy: float = 0.99) -> float:
        """The confidence above which answers are right at least `accuracy` of the time.

        A row's confidence is its highest probability. The threshold allows for chance: it falls
        short for at most one training set in twenty.

        Parameters
        ----------
        accuracy : float, default=0.99
            Between 0 and 1.

        Raises
        ------
        ValueError
            If the held-out rows are too few, or too often wrong, to support `accuracy`.
        """
        self._check_held_out("confidence_threshold")
        check_share(accuracy, "accuracy")
        thresholds, _, _, assured = self._accuracy_table
        if assured.max() < accuracy:
            raise ValueError(
                f"The data can't support accuracy={accuracy}. Allowing for chance, the most that "
                f"the held-out rows support is {np.floor(assured.max() * 1e4) / 1e4:g}. Ask for "
                "less, or fit on more rows."
            )
        return float(thresholds[assured >= accuracy].min())

    def _keep_held_out(
        self,
        logits: Array,
        targets: Targets,
        effective_size: float,
        refit_logits: Array | None = None,
    ) -> None:
        """Summarize the held-out `logits`: rows × all the classes, calibrated, offsets added.

        `effective_size` counts their separate observations. `refit_logits` are the final model's
        for the same rows: without them, sets and thresholds can fall short where many rows tie.
        """
        models = [Answers.of(each, targets) for each in (logits, refit_logits) if each is not None]
        self._n_held_out = float(effective_size)
        self._true_class_quantiles = true_class_quantiles(models)
        self._accuracy_table = accuracy_table(models, self._n_held_out, logits.shape[1])

    def _forget_held_out(self) -> None:
        """For new class shares, which reorder the rows in ways that quantiles can't follow."""
        self._n_held_out = 0.0
        self._true_class_quantiles, self._accuracy_table = np.empty(0), np.empty((4, 0))

    def _check_held_out(self, purpose: str) -> None:
        check_is_fitted(self)
        if not hasattr(self, "_n_held_out"):
            raise ValueError(
                f"{purpose} needs a summary of the held-out rows, which a model saved by "
                "multilogit 0.1.0 lacks. Refit the model."
            )
        if not self._n_held_out:
            raise ValueError(
                f"{purpose} would be wrong after adjust_priors, because the held-out rows had the "
                "old class shares. Refit with class_weight set to each class's new share over "
                "its share of y."
            )


def check_share(value: Any, name: str) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must be a number between 0 and 1. Got {value!r} instead.")
