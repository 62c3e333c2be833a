"""Benchmarks of multilogit; `docs/performance.md` gives the method."""
