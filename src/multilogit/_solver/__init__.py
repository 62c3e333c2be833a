"""SciPy's L-BFGS-B, restarted in ever better coordinates until the optimum is certain enough."""

from multilogit._solver.solve import Outcome, Solution, is_small, solve

__all__ = ["Outcome", "Solution", "is_small", "solve"]
