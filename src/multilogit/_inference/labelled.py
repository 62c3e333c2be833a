"""An estimate with the names of its classes and terms: from users' inputs to data frames."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, ndtr, ndtri
from sklearn.utils import assert_all_finite
lazy import pandas

from multilogit._data.lazy import refuse_lazy
from multilogit._data.targets import check_offset, check_weights
from multilogit._inference.arguments import check_offsets
from multilogit._inference.dummies import Dummies
from multilogit._inference.effects import Cases, average_effects, class_log_odds
from multilogit._inference.estimate import Estimate, WaldTest
from multilogit._inference.identification import listed
from multilogit._inference.preprocessing import Preprocessing
from multilogit._inference.terms import Term
from multilogit._typing import Array


@dataclass(frozen=True)
class Labelled:
    estimate: Estimate
    terms: list[Term]
    # An Index of the estimate's classes, and which of the model's classes they are.
    classes: Any
    model_classes: Array
    is_present: Array
    # Positions in `classes`, in the order that tables show them.
    order: Array
    reference: int
    level: float
    slopes: Array
    dummies: list[Dummies]
    preprocessing: Preprocessing
    uses_offset: bool

    @property
    def features(self) -> Array:
        return np.arange(self.estimate.has_intercept, len(self.terms))

    def coefficients(self) -> Any:
        index, values, covariance = self._reported()
        table = self._tested(index, "coef", values, np.sqrt(covariance.diagonal()))
        with np.errstate(over="ignore"):
            ratios = np.exp(table[["coef", "ci_lower", "ci_upper"]].to_numpy())
        table[["odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]] = ratios
        return table

    def covariance(self) -> Any:
        index, _, covariance = self._reported()
        return pandas.DataFrame(covariance, index, index)

    def find(self, names: str | Iterable[str]) -> Array:
        """The positions of terms, given by their own names or their categories'."""
        known: dict[str, list[int]] = {}
        for position, term in enumerate(self.terms):
            if term.category:
                known.setdefault(str(term.category.column), []).append(position)
        known |= {term.name: [position] for position, term in enumerate(self.terms)}
        is_one = isinstance(names, str) or not isinstance(names, Iterable)
        asked: list[Any] = [names] if is_one else list(names)
        unknown = [name for name in asked if name not in known]
        if unknown or not asked:
            fault = f"The model has no term {unknown[0]!r}" if unknown else "terms is empty"
            raise ValueError(f"{fault}. Choose from {listed(known)}.")
        return np.array(list(dict.fromkeys(each for name in asked for each in known[name])))

    def wald_test(self, names: str | Iterable[str] | None) -> WaldTest:
        terms = np.arange(len(self.terms)) if names is None else self.find(names)
        # A constant that is a term of its own, and is asked for by name, is tested.
        constant = self.estimate.constant
        is_implied = constant is not None and bool(np.count_nonzero(constant) > 1)
        return self.estimate.wald_test(
            self._others, terms, spare_constant=names is None or is_implied
        )

    def marginal_effects(self, X: Any, sample_weight: Any, offset: Any) -> Any:
        cases = self._cases(X, sample_weight, offset)
        terms, effects, errors = average_effects(self.estimate, cases, self.slopes, self.dummies)
        index = self._index(self.order, terms)
        return self._tested(
            index, "effect", effects[self.order].ravel(), errors[self.order].ravel()
        )

    def predict_interval(self, X: Any, offset: Any) -> Any:
        log_odds, errors = class_log_odds(self.estimate, self._cases(X, None, offset))
        margins = self._margins(errors)
        values = expit(np.hstack([log_odds, log_odds - margins, log_odds + margins]))
        columns = pandas.MultiIndex.from_product(
            [["probability", "ci_lower", "ci_upper"], self.classes], names=[None, "class"]
        )
        return pandas.DataFrame(values, X.index if hasattr(X, "iloc") else None, columns)

    @property
    def _others(self) -> Array:
        return self.order[self.order != self.reference]

    def _reported(self) -> tuple[Any, Array, Array]:
        terms = np.arange(len(self.terms))
        return self._index(self._others, terms), *self.estimate.reported(self._others, terms)

    def _index(self, classes: Array, terms: Array) -> Any:
        names = [self.terms[term].name for term in terms]
        return pandas.MultiIndex.from_product(
            [self.classes[classes].tolist(), names], names=["class", "term"]
        )

    def _margins(self, errors: Array) -> Array:
        return -ndtri((1 - self.level) / 2) * errors

    def _tested(self, index: Any, name: str, values: Array, errors: Array) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):  # a class that is masked throughout
            z = values / errors
        columns = {
            name: values,
            "std_err": errors,
            "z": z,
            "p_value": 2 * ndtr(-np.abs(z)),
            "ci_lower": values - self._margins(errors),
            "ci_upper": values + self._margins(errors),
        }
        return pandas.DataFrame(columns, index)

    def _cases(self, X: Any, sample_weight: Any, offset: Any) -> Cases:
        refuse_lazy(X, sample_weight, offset)
        X = self.preprocessing(X)
        with np.errstate(over="ignore", invalid="ignore"):
            assert_all_finite(X, input_name="X")
        n_rows = X.shape[0]
        weights = check_weights(1.0 if sample_weight is None else sample_weight, n_rows)
        if weights is None or not weights.any():
            raise ValueError("sample_weight is all zero.")
        weights = weights / weights.max()
        offsets = check_offsets(offset, n_rows, self.model_classes, self.uses_offset)
        if offsets is not None:
            offsets = check_offset(offsets[:, self.is_present], n_rows)
        return Cases(X, weights / weights.sum(), offsets)
