"""SciPy's L-BFGS-B, restarted in ever better coordinates until the optimum is certain enough."""

from multilogit._objective.problem import Problem
from multilogit._solver.descent import descend
from multilogit._solver.solution import Goal, Outcome, Report, Solution
from multilogit._solver.state import is_small
from multilogit._typing import Array

__all__ = ["Outcome", "Solution", "is_small", "solve"]

# Small problems are polished to tol³, but float64 can't go below this.
_FINEST = 1e-22


def solve(
    problem: Problem,
    start: Array | None,
    *,
    tol: float,
    max_iter: int,
    report: Report | None = None,
) -> Solution:
    """Minimize `problem` to within `tol` of its optimum, relatively, or say why not."""
    target = min(tol, max(tol**3, _FINEST)) if is_small(problem) else tol
    return descend(problem, start, Goal(tol, target, max_iter, report))
