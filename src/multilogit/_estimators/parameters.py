"""Checks on the estimators' parameters."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_path(value: Any) -> bool:
    if value is None or _is_count(value):
        return value is None or value >= 1
    return np.ndim(value) == 1 and len(value) > 0 and all(_is_number(C) and C > 0 for C in value)


def _is_class_weight(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(_is_number(weight) and 0 <= weight < np.inf for weight in value.values())
    return value is None or (isinstance(value, str) and value == "balanced")


_FLAG = (lambda value: isinstance(value, bool | np.bool_), "True or False")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "C": (lambda value: _is_number(value) and value > 0, "a positive number, or np.inf"),
    "Cs": (_is_path, "None, a count, or a list of positive numbers"),
    "calibrate": _FLAG,
    "class_weight": (_is_class_weight, "None, 'balanced', or a dict of non-negative numbers"),
    "cv": (lambda value: not _is_number(value) or (_is_count(value) and value > 1), "2 or more"),
    "fit_intercept": _FLAG,
    "l1_ratio": (lambda value: _is_number(value) and 0 <= value <= 1, "a number from 0 to 1"),
    "max_iter": (lambda value: _is_count(value) and value >= 0, "a non-negative integer"),
    "n_jobs": (
        lambda value: value is None or (_is_count(value) and value != 0),
        "None or a nonzero integer",
    ),
    "scoring": (
        lambda value: value is None or isinstance(value, str) or callable(value),
        "None, or one scorer or its name",
    ),
    "tol": (lambda value: _is_number(value) and 0 < value < np.inf, "a positive number"),
    "verbose": (lambda value: isinstance(value, Integral | np.bool_), "True or False"),
    "warm_start": _FLAG,
}


def check_parameters(estimator: object) -> None:
    """Raise a ValueError for the first parameter that is out of range."""
    for name, value in vars(estimator).items():
        if name in _RULES and not _RULES[name][0](value):
            raise ValueError(
                f"The '{name}' parameter of {type(estimator).__name__} must be "
                f"{_RULES[name][1]}. Got {value!r} instead."
            )
