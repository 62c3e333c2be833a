"""Penalties. `Ridge` defines all that the solver may ask of one, and the others extend it."""

from multilogit._objective.penalties.bounded import Bounded
from multilogit._objective.penalties.group_lasso import GroupLasso
from multilogit._objective.penalties.lasso import Lasso
from multilogit._objective.penalties.ridge import Ridge

type Penalty = Ridge

__all__ = ["Bounded", "GroupLasso", "Lasso", "Penalty", "Ridge"]
