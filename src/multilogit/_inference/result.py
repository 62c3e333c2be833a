"""What `summary` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtrc

from multilogit._inference.estimate import WaldTest
from multilogit._inference.forest import draw_forest
from multilogit._inference.labelled import Labelled
from multilogit._inference.paper import PaperTable, number, one_line, without_formulas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STARS = (0.05, 0.01, 0.001)


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """The result of `summary`. It can be pickled, and saves no training rows.

    Attributes
    ----------
    coefficients : DataFrame
        Indexed by class and term, with the columns `coef`, `std_err`, `z`, `p_value`, `ci_lower`,
        `ci_upper`, `odds_ratio`, `odds_ratio_lower` and `odds_ratio_upper`, all against the
        reference class.
    covariance : DataFrame
        That of the coefficients, with their index on both axes.
    reference : label
    level : float
    robust : bool
        Whether the errors are sandwich errors, as those for clusters and sampling weights are.
    weight_kind : {"frequency", "sampling"} or None
    n_clusters : int or None
    n_observations : float
        The total of frequency weights, or else the number of rows that have weight.
    log_likelihood, null_log_likelihood : float
        The null model has the offset, and intercepts if the model has a constant of any kind.
    lr_statistic, lr_df, lr_p_value
        The likelihood-ratio test against the null model. With clusters or sampling weights it
        is not valid, and its statistic and p-value are NaN: call `wald_test()`.
    mcfadden_r2, aic, bic : float
        The last two are NaN with sampling weights.
    """

    coefficients: Any
    reference: Any
    robust: bool
    n_observations: float
    log_likelihood: float
    null_log_likelihood: float
    lr_df: int
    _labelled: Labelled
    level: float = 0.95
    weight_kind: str | None = None
    n_clusters: int | None = None

    @cached_property
    def covariance(self) -> Any:
        return self._labelled.covariance()

    @property
    def lr_statistic(self) -> float:
        if not self._has_likelihood_ratio:
            return np.nan
        return max(2 * (self.log_likelihood - self.null_log_likelihood), 0.0)

    @property
    def lr_p_value(self) -> float:
        return float(chdtrc(self.lr_df, self.lr_statistic)) if self.lr_df else np.nan

    @property
    def mcfadden_r2(self) -> float:
        return 1 - self.log_likelihood / self.null_log_likelihood

    @property
    def aic(self) -> float:
        return self._criterion(2)

    @property
    def bic(self) -> float:
        return self._criterion(float(np.log(self.n_observations)))

    def wald_test(self, terms: str | Iterable[str] | None = None) -> WaldTest:
        """Test whether some terms matter for any class.

        Parameters
        ----------
        terms : str or list of str, default=None
            Names of terms. The name of a column that the pipeline one-hot encodes stands for all
            its dummies. By default, all the terms but the constant.

        Returns
        -------
        WaldTest
            With `statistic`, `df` and `p_value`.

        Raises
        ------
        ValueError
            If there are no more clusters than coefficients to test.
        """
        return self._labelled.wald_test(terms)

    def marginal_effects(self, X: Any, sample_weight: Any = None, *, offset: Any = None) -> Any:
        """Each term's average effect on each class's probability.

        A 0/1 column gets the change from 0 to 1, a dummy that the pipeline made gets the change
        from its category's base level, and any other term gets the slope.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            The rows to average over, as the model takes them.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the average. Those given to `summary` are not kept, so pass them again.
        offset : array-like, default=None
            Needed if the model was fitted with one.

        Returns
        -------
        DataFrame
            Indexed by class and term, the reference class included, with the columns `effect`,
            `std_err`, `z`, `p_value`, `ci_lower` and `ci_upper`.
        """
        return self._labelled.marginal_effects(X, sample_weight, offset)

    def predict_interval(self, X: Any, *, offset: Any = None) -> Any:
        """Probabilities with confidence intervals, which stay between 0 and 1.

        Returns
        -------
        DataFrame
            With a row for each of `X`. Its parts `["probability"]`, `["ci_lower"]` and
            `["ci_upper"]` each have a column for each class, in the order of `classes_`.
        """
        return self._labelled.predict_interval(X, offset)

    def to_text(self, *, odds_ratios: bool = False, digits: int = 3) -> str:
        """A table for a paper, with a column for each class but the reference.

        It has coefficients above their standard errors, or `odds_ratios` above their intervals.
        """
        return self._paper_table(odds_ratios, digits).text()

    def to_html(self, *, odds_ratios: bool = False, digits: int = 3) -> str:
        """The table of `to_text`, as HTML."""
        return self._paper_table(odds_ratios, digits).html()

    def to_latex(self, *, odds_ratios: bool = False, digits: int = 3) -> str:
        """The table of `to_text`, as a LaTeX `tabular` that needs no package."""
        return self._paper_table(odds_ratios, digits).latex()

    def plot(
        self,
        terms: str | Iterable[str] | None = None,
        *,
        odds_ratios: bool = False,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw a forest plot of the coefficients, or of `odds_ratios` on a log scale.

        `terms` are named as in `wald_test`; by default all but the intercept. It needs the extra
        `plot`.
        """
        labelled = self._labelled
        chosen = labelled.features if terms is None else labelled.find(terms)
        values = self._by_class(*_with_interval(odds_ratios))[:, chosen]
        label = (
            f"{'Odds ratio' if odds_ratios else 'Log odds ratio'} against {self.reference}, with "
            f"{self._percent} interval"
        )
        names = [labelled.terms[term].name for term in chosen]
        return draw_forest(values, self._axes()[0], names, label, odds_ratios, ax)

    def __repr__(self) -> str:
        table = self.coefficients.rename(index=lambda name: one_line(str(name)))
        return "\n".join([*self._heading(), "", table.to_string(float_format="{:.4g}".format)])

    def _repr_html_(self) -> str:
        heading = "<br>".join(map(escape, self._heading()))
        table = self.coefficients.to_html(float_format="{:.4g}".format)
        return without_formulas(f"<p>{heading}</p>{table}")

    @property
    def _has_likelihood_ratio(self) -> bool:
        return self.weight_kind != "sampling" and self.n_clusters is None

    @property
    def _percent(self) -> str:
        return f"{100 * self.level:.10g}%"

    def _criterion(self, price: float) -> float:
        if self.weight_kind == "sampling":
            return np.nan
        return price * len(self.coefficients) - 2 * self.log_likelihood

    def _axes(self) -> tuple[list[Any], list[str]]:
        index = self.coefficients.index
        return index.unique("class").tolist(), index.unique("term").tolist()

    def _by_class(self, *columns: str) -> Any:
        """Classes × terms × `columns`."""
        return self.coefficients[list(columns)].to_numpy().reshape(*map(len, self._axes()), -1)

    def _heading(self) -> list[str]:
        is_pseudo = self.weight_kind == "sampling"
        criteria = "" if is_pseudo else f", AIC {self.aic:.2f}, BIC {self.bic:.2f}"
        return [
            f"Multinomial logit on {self.n_observations:,.10g} observations, "
            f"against the class {self.reference!r}",
            f"{self._likelihood_name()} {self.log_likelihood:.4f} "
            f"(null {self.null_log_likelihood:.4f})",
            self._overall_test(),
            f"McFadden's R2 {self.mcfadden_r2:.4f}{criteria}",
            f"{self._errors()}, {self._percent} intervals",
        ]

    def _likelihood_name(self) -> str:
        return "Log pseudo-likelihood" if self.weight_kind == "sampling" else "Log-likelihood"

    def _overall_test(self) -> str:
        if self._has_likelihood_ratio:
            name, statistic, p_value = "Likelihood ratio", self.lr_statistic, self.lr_p_value
            caveat = " (assumes that the model is right)" if self.robust else ""
        else:
            name, caveat = "Wald", ""
            try:
                statistic, _, p_value = self.wald_test()
            except ValueError:
                units = "rows" if self.n_clusters is None else "clusters"
                return f"Too few {units} for a Wald test of all {self.lr_df} coefficients"
        p_text = "< 1e-300" if p_value < 1e-300 else f"= {p_value:.3g}"
        return f"{name} chi2({self.lr_df}) = {statistic:.2f}, p {p_text}{caveat}"

    def _errors(self) -> str:
        errors = f"{'Sandwich' if self.robust else 'Model-based'} standard errors"
        if self.n_clusters is not None:
            errors += f" for {self.n_clusters:,} clusters"
        return errors + (f", {self.weight_kind} weights" if self.weight_kind else "")

    def _paper_table(self, odds_ratios: bool, digits: int) -> PaperTable:
        if not (isinstance(digits, Integral) and digits >= 0):
            raise ValueError(f"digits must be a whole number from 0 up. Got {digits!r} instead.")
        classes, terms = self._axes()
        columns = _with_interval(True) if odds_ratios else ("coef", "std_err")
        body = []
        for term, cells in zip(
            terms, self._by_class("p_value", *columns).swapaxes(0, 1), strict=True
        ):
            above, below = [term], [""]
            for p_value, *values in cells:
                estimate, *spread = (number(value, digits) for value in values)
                stars = "*" * sum(p_value < limit for limit in _STARS)
                above.append(f"{estimate}{stars:<3}")
                below.append(("[{}, {}]" if odds_ratios else "({})  ").format(*spread))
            body += [above, below]
        statistics = [
            ["Observations", f"{self.n_observations:,.10g}"],
            [self._likelihood_name(), f"{self.log_likelihood:.2f}"],
            ["McFadden's R2", f"{self.mcfadden_r2:.3f}"],
        ]
        notes = [
            f"Odds ratios against {self.reference}, with {self._percent} intervals."
            if odds_ratios
            else f"Log odds ratios against {self.reference}, with standard errors in parentheses.",
            f"{self._errors()}.",
            f"{self._overall_test()}.",
            ", ".join(f"{'*' * count} p < {limit}" for count, limit in enumerate(_STARS, 1)),
        ]
        return PaperTable(["", *map(str, classes)], body, statistics, notes)


def _with_interval(odds_ratios: bool) -> tuple[str, ...]:
    if odds_ratios:
        return "odds_ratio", "odds_ratio_lower", "odds_ratio_upper"
    return "coef", "ci_lower", "ci_upper"
