"""Multiclass logistic regression that is right by default, fast and calibrated."""

from multilogit._estimators.plain import SoftmaxRegression
from multilogit.special import log_softmax, softmax

__all__ = ["SoftmaxRegression", "log_softmax", "softmax"]
