"""One adapter for each rival library, and a rival in log loss alone, `naive_bayes`.

An adapter has `fit(problem, solver, tol, max_iter, threads)`, which converts our objective to
the library's scaling and returns coefficients (classes × features) and intercepts. Adapters may run
under Python 3.11, so they keep to its syntax and never import multilogit.
"""
