"""One adapter for each rival library.

Each has `fit(problem, solver, tol, max_iter, threads)`, which converts our objective to the
library's scaling and returns coefficients (classes × features) and intercepts. Adapters may run
under another interpreter, so they never import multilogit.
"""
