"""What the user asks of a model, apart from the strength of its penalty."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Specification:
    """Each field means what the estimators' parameter of that name does."""

    l1_ratio: float = 0.0
    grouped: bool = False
    penalty_factor: Any = None
    bounds: Any = None
    standardize: bool = False
    fit_intercept: bool = True
    classes: Any = None
    class_weight: Any = None
