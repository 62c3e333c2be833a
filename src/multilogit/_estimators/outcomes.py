"""Telling the user how a fit ended."""

import warnings

from sklearn.exceptions import ConvergenceWarning

from multilogit._solver import Outcome, Solution


def warn_if_unfinished(solution: Solution, tol: float) -> None:
    """Say how far a fit got, and what to change, unless it converged."""
    if solution.outcome is Outcome.CONVERGED:
        return
    if solution.outcome is Outcome.SEPARATED:
        message = (
            "No finite optimum exists: unpenalized features separate at least one class, so their "
            "coefficients could grow without end and their size means nothing. Penalize them, "
            "with a finite C and a positive penalty_factor."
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
    warnings.warn(message, ConvergenceWarning, stacklevel=4)
