"""Multiclass logistic regression that is right by default, fast and calibrated."""

from multilogit._estimators.cv import SoftmaxRegressionCV
from multilogit._estimators.plain import SoftmaxRegression
from multilogit.inference import summary
from multilogit.special import log_softmax, softmax

__all__ = ["SoftmaxRegression", "SoftmaxRegressionCV", "log_softmax", "softmax", "summary"]
