"""Which classes a model has, which of them the fit sees, and how much their rows weigh."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from multilogit._data.labels import Census, Encoding, as_keys, distinct, positions
from multilogit._model import LinearModel
from multilogit._typing import Array

_MOST_UNDECLARED_SINGLETONS = 2_000


class Classes:
    """`labels` are all the model's classes; those `present` have weight, and are fitted alone."""

    def __init__(self, census: Census, declared: Any, class_weight: Any) -> None:
        self.labels = _all_labels(census, declared)
        position = positions(census.labels, self.labels)
        if (position < 0).any():
            raise ValueError(
                f"y has the label {as_keys(census.labels[position < 0])[0]!r}, which is not in "
                "classes. cross_val_predict and ensembles recode labels to integers: leave "
                "classes unset there."
            )
        with np.errstate(over="ignore"):
            if not census.weights.sum() < 1e290:
                raise ValueError("sample_weight is too large to add up. Scale it down, and C up.")
        factors = _class_factors(class_weight, census, self.labels, position)
        weights = census.weights * factors
        has_weight = weights > 0
        if not has_weight.any():
            raise ValueError("The weights are all zero: there is nothing to fit.")
        if has_weight.sum() == 1:
            raise ValueError(
                f"The rows that have weight are all of one class, "
                f"{as_keys(census.labels[has_weight])[0]!r}; a fit needs at least two classes."
            )
        self.present = position[has_weight]
        self.n_rows = int(census.counts[has_weight].sum())
        # The solver sees weights of mean 1, whatever their units.
        self.mean_weight = weights.sum() / self.n_rows
        self.weights = weights[has_weight] / self.mean_weight
        self.lightest_weight = census.lightest * factors[has_weight].min() / self.mean_weight
        self._effective_size = max(self.n_rows, weights.sum(), census.weights.sum())
        codes = (np.cumsum(has_weight) - 1).clip(0).astype(np.min_scalar_type(len(weights)))
        is_present = np.zeros(len(self.labels), bool)
        is_present[self.present] = True
        self.encoding = Encoding(census.labels, codes, factors / self.mean_weight, is_present)

    @property
    def has_absent(self) -> bool:
        return len(self.present) < len(self.labels)

    def with_absent(self, model: LinearModel) -> LinearModel:
        """Extend a model of the present classes to all the classes.

        An absent class has the mean logit less a constant. No row's best logit is below the
        mean, so its probability is under 1 / total weight on every row.
        """
        if not self.has_absent:
            return model
        present = np.column_stack(model.by_class())
        whole = np.repeat(present.mean(axis=0, keepdims=True), len(self.labels), axis=0)
        whole[:, -1] -= np.log(self._effective_size * (len(self.labels) - len(self.present)))
        whole[self.present] = present
        return LinearModel(whole[:, :-1], whole[:, -1])

    def matched(self, labels: Array, model: LinearModel) -> LinearModel:
        """Restate a model of the classes `labels` for the present classes."""
        known = np.column_stack(model.by_class())
        position = positions(self.labels[self.present], labels)
        present = np.where(position[:, None] >= 0, known[position], known.mean(axis=0))
        return LinearModel.from_classes(present[:, :-1], present[:, -1])


def _all_labels(census: Census, declared: Any) -> Array:
    if declared is None:
        if (census.counts == 1).sum() > max(_MOST_UNDECLARED_SINGLETONS, 0.9 * census.counts.sum()):
            raise ValueError(
                f"y has {len(census.labels):,} classes in {int(census.counts.sum()):,} rows, so it "
                "looks like an ID column. If these really are the classes, list them in classes=."
            )
        return census.labels
    if np.ndim(declared) != 1 or not len(declared):
        raise ValueError(f"classes must be a list of labels. Got {declared!r} instead.")
    is_dated = census.labels.dtype.kind in "mM"
    return distinct(as_keys(declared) if is_dated else declared, "classes")[0]


def _class_factors(class_weight: Any, census: Census, labels: Array, position: Array) -> Array:
    if class_weight is None:
        return np.ones(len(census.labels))
    if isinstance(class_weight, Mapping):
        given = dict(zip(as_keys(class_weight), class_weight.values(), strict=True))
        known = set(as_keys(labels))
        unknown = [label for label in given if label not in known]
        # A fold may lack a weighted class; a typo leaves another class without its weight too.
        if unknown and not known <= set(given):
            raise ValueError(f"class_weight has the label {unknown[0]!r}, which is not a class.")
        return np.array([given.get(label, 1) for label in as_keys(labels[position])], float)
    weights = census.weights
    share = weights.sum() / max(np.count_nonzero(weights), 1)
    return np.divide(share, weights, out=np.zeros_like(weights), where=weights > 0)
