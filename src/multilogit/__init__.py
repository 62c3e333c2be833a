"""Multiclass logistic regression that is right by default, fast and calibrated."""

from multilogit._data.heap import recycle_large_arrays
from multilogit._estimators.cv import SoftmaxRegressionCV
from multilogit._estimators.plain import SoftmaxRegression
from multilogit.calibration import adjust_priors
from multilogit.inference import summary
from multilogit.paths import regularization_path
from multilogit.special import log_softmax, softmax

__all__ = [
    "SoftmaxRegression",
    "SoftmaxRegressionCV",
    "adjust_priors",
    "log_softmax",
    "regularization_path",
    "softmax",
    "summary",
]

recycle_large_arrays()
