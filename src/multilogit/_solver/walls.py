"""Which of a face's walls Newton's step comes to rest against.

Cutting a step short at a wall spoils it wherever columns are correlated. So the head leaves
those coefficients out of its factor, and takes them to their walls along one shared direction.
"""

import numpy as np
from scipy.optimize import nnls

from multilogit._objective.faces import Walls
from multilogit._solver.whitening import correlation_root, invert
from multilogit._tuning import WALL_ATTEMPTS
from multilogit._typing import Array

# A group with this part of Newton's step left to go has no room to turn in.
_AT_THE_WALL = 1e-6


def resting_walls(factor: Array, gradient: Array, walls: Walls) -> tuple[Array, bool]:
    """The walls met, and whether they are all that is met and strong enough to hold the step.

    The gaps that the step leaves are non-negative least squares, and the walls' pushes follow.
    SciPy's solver frees one unknown at a time, and far fewer gaps than pushes are positive.
    """
    newton = -(factor @ (gradient @ factor))
    gaps = free_gaps = _gaps(walls, step := newton)
    is_complete = False
    tried, pushes = np.zeros(len(gaps), bool), np.zeros(len(gaps))
    for _ in range(WALL_ATTEMPTS):
        if not (crossed := (gaps < 0) & ~tried).any():
            is_complete = True
            break
        tried |= crossed
        some = tried.nonzero()[0]
        normals = np.einsum("wm,wmv->wv", walls.normals[some], factor[walls.members[some]])
        normals = normals.astype(np.float64, copy=False)
        gram = normals @ normals.T
        scale = np.maximum(gram.diagonal(), np.finfo(float).tiny) ** -0.5
        metric, free = invert(correlation_root(gram, scale)[0]).T, free_gaps[some] * scale
        try:
            left = nnls(metric, metric @ free)[0]
        except RuntimeError:  # it gave up, so stop at every wall that was crossed
            return some, False
        pushes[some] = np.maximum(metric @ (left - free) @ metric, 0) * (left == 0) * scale
        gaps = _gaps(walls, step := newton + factor @ (pushes[some] @ normals))
    met = (pushes > 0).nonzero()[0]
    is_held = is_complete and bool((pushes <= walls.strength).all())
    if walls.members.shape[1] == 1:
        return met, is_held
    # A group that slides along its wall is turning, and not on its way to zero.
    ends = step[walls.members[met]] + walls.room[met, None] * walls.normals[met]
    ends -= ends.mean(axis=1, keepdims=True)  # as steps will be
    is_there = walls.room[met] <= _AT_THE_WALL * np.abs(free_gaps[met])
    is_resting = (np.linalg.norm(ends, axis=1) <= walls.room[met]) | is_there
    return met[is_resting], is_held and bool(is_resting.all())


def _gaps(walls: Walls, step: Array) -> Array:
    return (walls.normals * step[walls.members]).sum(axis=1) + walls.room
