"""Checks on the estimators' parameters."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _is_word(value: Any, *words: str) -> bool:
    return isinstance(value, str) and value in words


def _is_C(value: Any) -> bool:
    return _is_number(value) and value > 0


def _is_alpha(value: Any) -> bool:
    return _is_number(value) and 0 <= value < np.inf


def _is_ratio(value: Any) -> bool:
    return _is_number(value) and 0 <= value <= 1


def _is_list(value: Any, is_entry: Callable[[Any], bool]) -> bool:
    return np.ndim(value) == 1 and len(value) > 0 and all(map(is_entry, value))


def _is_path(value: Any, is_entry: Callable[[Any], bool]) -> bool:
    return value is None or (_is_count(value) and value >= 1) or _is_list(value, is_entry)


def _is_class_weight(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(_is_number(weight) and 0 <= weight < np.inf for weight in value.values())
    return value is None or _is_word(value, "balanced")


type _Rule = tuple[Callable[[Any], bool], str]

_FLAG = (_is_flag, "True or False")
_FLAG_OR_AUTO = (lambda value: _is_flag(value) or _is_word(value, "auto"), "'auto', True or False")
_RULES: dict[str, _Rule] = {
    "C": (_is_C, "a positive number, or np.inf"),
    "Cs": (lambda value: _is_path(value, _is_C), "None, a count, or a list of positive numbers"),
    "alpha": (lambda value: value is None or _is_alpha(value), "None or a finite number from 0 up"),
    "alphas": (
        lambda value: _is_path(value, _is_alpha),
        "None, a count, or a list of finite numbers from 0 up",
    ),
    "blend": _FLAG_OR_AUTO,
    "calibrate": _FLAG,
    "class_weight": (_is_class_weight, "None, 'balanced', or a dict of non-negative numbers"),
    "cv": (lambda value: not _is_number(value) or (_is_count(value) and value > 1), "2 or more"),
    "fit_intercept": _FLAG,
    "grouped": _FLAG,
    "l1_ratio": (_is_ratio, "a number from 0 to 1"),
    "max_iter": (lambda value: _is_count(value) and value >= 0, "a non-negative integer"),
    "n_jobs": (
        lambda value: value is None or (_is_count(value) and value != 0),
        "None or a nonzero integer",
    ),
    "rule": (lambda value: _is_word(value, "best", "1se"), "'best' or '1se'"),
    "scoring": (
        lambda value: value is None or isinstance(value, str) or callable(value),
        "None, or one scorer or its name",
    ),
    "standardize": _FLAG,
    "tol": (lambda value: _is_number(value) and 0 < value < np.inf, "a positive number"),
    "verbose": (lambda value: isinstance(value, Integral | np.bool_), "True or False"),
    "warm_start": _FLAG,
}
# A search can be left to choose where a single fit must be told.
_SEARCH_RULES = _RULES | {
    "l1_ratio": (
        lambda value: _is_ratio(value) or _is_list(value, _is_ratio),
        "a number from 0 to 1, or a list of them",
    ),
    "standardize": _FLAG_OR_AUTO,
}


def check_parameters(estimator: object) -> None:
    """Raise a ValueError for the first parameter that is out of range."""
    given = vars(estimator)
    rules = _SEARCH_RULES if "cv" in given else _RULES
    for name, value in given.items():
        if name in rules and not rules[name][0](value):
            raise ValueError(
                f"The '{name}' parameter of {type(estimator).__name__} must be "
                f"{rules[name][1]}. Got {value!r} instead."
            )
    if given.get("alpha") is not None and given["C"] != 1:
        raise ValueError("Set either alpha or C, not both: alpha is 1 / C.")
    if given.get("alphas") is not None and given["Cs"] is not None:
        raise ValueError("Set either alphas or Cs, not both: alpha is 1 / C.")


def is_offset(offset: Any) -> bool:
    """Whether an `offset` argument is more than None or the number 0, which both mean none."""
    return offset is not None and not (np.isscalar(offset) and offset == 0)
