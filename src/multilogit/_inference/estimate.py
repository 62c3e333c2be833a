"""Coefficients with their covariance, and the tests that follow from those alone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from multilogit._inference.identification import SINGULAR, spectrum
from multilogit._inference.pieces import measured_from
from multilogit._typing import Array, Matrix


class WaldTest(NamedTuple):
    """A statistic that is chi-squared on `df` degrees of freedom if the terms don't matter."""

    statistic: float
    df: int
    p_value: float


@dataclass(frozen=True)
class Estimate:
    """A term is the intercept, which comes first, or a feature measured from `centre`.

    Measuring from zero would cost a far-off column, such as a date, the digits of its variances.
    """

    coefficients: Array  # classes × terms; the reference class has zeros
    covariance: Array  # classes × terms × classes × terms
    centre: Array
    has_intercept: bool
    # The combination of terms that is 1 on every row, if there is one.
    constant: Array | None
    n_clusters: int | None

    def terms(self, X: Matrix) -> Array:
        """Terms × rows, for raw rows."""
        terms = np.ones((self.coefficients.shape[1], X.shape[0]))
        terms[self.has_intercept :] = measured_from(self.centre, X).T
        return terms

    def reported(self, classes: Array, terms: Array) -> tuple[Array, Array]:
        """Those coefficients, flat, and their covariance, with features measured from zero."""
        return self._combined(classes, self._from_zero()[terms])

    def variances(self, gradients: Array) -> Array:
        """By the delta method, for quantities with these derivatives, ... × classes × terms."""
        size = self.coefficients.size
        flat = gradients.reshape(-1, size)
        variances = np.vecdot(flat @ self.covariance.reshape(size, size), flat)
        return np.maximum(variances, 0).reshape(gradients.shape[:-2])

    def wald_test(self, classes: Array, terms: Array, *, spare_constant: bool) -> WaldTest:
        """Test that these coefficients are zero.

        With `spare_constant`, a constant that the terms add up to is no part of the test.
        """
        restrictions = self._from_zero()[terms]
        constant = self.constant
        if spare_constant and constant is not None and not np.delete(constant, terms).any():
            pivot = np.abs(constant[terms]).argmax()
            restrictions -= np.outer(constant[terms] / constant[terms][pivot], restrictions[pivot])
            restrictions = np.delete(restrictions, pivot, axis=0)
        values, covariance = self._combined(classes, restrictions)
        df = len(values)
        # The clusters' scores sum to zero, so G of them span G − 1 directions at most.
        if self.n_clusters is not None and df >= self.n_clusters:
            raise ValueError(
                f"There are too few clusters for this Wald test: {df} coefficients need at least "
                f"{df + 1} clusters, and there are {self.n_clusters}. Use fewer terms "
                "or classes, or finer clusters."
            )
        scale, eigenvalues, eigenvectors = spectrum(covariance)
        if (eigenvalues < SINGULAR / 100).any():
            raise ValueError(
                "These coefficients have a singular covariance, so they have no Wald test: they "
                "vary in too few clusters or rows. Test fewer terms."
            )
        statistic = float((((scale * values) @ eigenvectors) ** 2 / eigenvalues).sum())
        return WaldTest(statistic, df, float(chdtrc(df, statistic)))

    def _from_zero(self) -> Array:
        change = np.eye(self.coefficients.shape[1])
        if self.has_intercept:
            change[0, 1:] = -self.centre
        return change

    def _combined(self, classes: Array, combinations: Array) -> tuple[Array, Array]:
        values = (self.coefficients[classes] @ combinations.T).ravel()
        blocks = self.covariance.swapaxes(1, 2)[np.ix_(classes, classes)]
        blocks = combinations @ blocks @ combinations.T
        covariance = blocks.swapaxes(1, 2).reshape(len(values), len(values))
        return values, (covariance + covariance.T) / 2
