"""Telling the user how a fit ended."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning

from multilogit._restate.restatement import Restatement
from multilogit._solver import Outcome, Solution

# A message names no more features than this.
_MOST_NAMED = 10
# A warning points at the first line outside this folder.
_PACKAGE = f"{Path(__file__).parent.parent}{os.sep}"


def warn_if_unfinished(
    solution: Solution, tol: float, restatement: Restatement, names: Sequence[str] | None
) -> None:
    """Say how far a fit got, and what to change, unless it converged or was told to stop."""
    if solution.outcome in (Outcome.CONVERGED, Outcome.STOPPED):
        return
    if solution.separating is not None:
        features = restatement.features_of(solution.separating)
        named = [f"column {n}" if names is None else repr(str(names[n])) for n in features]
        listed = ", ".join(named[:_MOST_NAMED]) + " and more" * (len(named) > _MOST_NAMED)
        message = "No finite optimum exists: " + (
            f"unpenalized features ({listed}) separate at least one class, so their coefficients "
            "could grow without end and their size means nothing. Penalize them, with a finite C "
            "and a positive penalty_factor."
            if features
            else "the offset masks a class wherever it could be wrong, so the intercepts could "
            "grow without end. Mask fewer rows, or set fit_intercept=False."
        )
    else:
        distance = f"an estimated {solution.suboptimality:.1e} from the optimum (tol={tol:g})"
        if solution.suboptimality <= tol:
            distance += ", but with some coefficients still unfitted"
        advice = (
            "Raise max_iter."
            if solution.outcome is Outcome.OUT_OF_ITERATIONS
            else "Rounding error hides any further progress: raise tol, lower C, or remove nearly "
            "collinear columns."
        )
        message = f"The fit stopped after {solution.n_iterations} iterations, {distance}. {advice}"
    warnings.warn(message, ConvergenceWarning, skip_file_prefixes=(_PACKAGE,))
