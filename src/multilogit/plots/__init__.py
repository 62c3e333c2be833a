"""Plots of calibration, decisions, the search and paths. They need the extra ``plot``."""

from multilogit.plots._answered import plot_answered
from multilogit.plots._path import plot_path
from multilogit.plots._reliability import ReliabilityDisplay
from multilogit.plots._scores import plot_scores

__all__ = ["ReliabilityDisplay", "plot_answered", "plot_path", "plot_scores"]
