"""How far a fit is from the optimum, proved by a duality gap. It shares no code with the package.

A primal-dual barrier method takes Newton steps from the fit. Each step predicts probabilities and
multipliers that are feasible for the dual problem, so it proves a lower bound on the optimum
however badly the step was solved. Without a tight bound there is no answer, only an error.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from random_problems import Case, random_case
from scipy import linalg, sparse
from scipy.sparse.linalg import splu
from scipy.special import xlog1py
from sklearn.preprocessing import StandardScaler

__all__ = ["Case", "Objective", "ReferenceFailed", "distance_from_optimum", "random_case"]

# A dual constraint is a sum over rows, and counts as met within this share of its terms' sizes.
# So the bound is exact for a table whose cells differ from the given ones in the eleventh digit.
ROUNDING = 1e-11


class ReferenceFailed(AssertionError):
    """The reference could not prove where the optimum is."""


def distance_from_optimum(model, case, most_steps=300):
    """An upper bound on (F − F*) / F*, too high by at most 0.1% of itself or of `model.tol`.

    The objective is that of the model's parameters: `C` or `alpha`, `l1_ratio`, `grouped`,
    `penalty_factor`, `standardize`, `bounds` and `fit_intercept`.
    """
    parameters = case.parameters | vars(model)
    objective = Objective(case, parameters)
    W = objective.centred(model.coef_, model.intercept_)
    if not ((objective.lower <= W) & (objective.upper >= W)).all():
        return np.inf
    precision = max(1e-3 * parameters.get("tol", 1e-6), 1e-14)
    with np.errstate(all="ignore"):
        start = best = objective.value(W)
        bound = 0.0
        brackets = _brackets(objective, W, precision)
        for _, (value, gap) in zip(range(most_steps), brackets, strict=False):
            # An earlier bound is not kept: far from the optimum, rounding can lift it too high.
            best, bound = min(best, value), value - gap
            if bound > 0 and best - bound <= max(precision * best, 1e-3 * (start - best)):
                return max(start / bound - 1, 0.0)
    raise ReferenceFailed(f"F fell from {start:.12g} to {best:.12g}; the bound is {bound:.12g}.")


class Objective:
    """The weighted cross-entropy of `Z @ W.T + offset`, plus penalties, within bounds.

    `Z` is centred and ends with the intercept's column. `W` is outputs × columns.
    """

    def __init__(self, case, parameters):
        if parameters.get("class_weight") or parameters.get("classes") is not None:
            raise ValueError("Give the reference weights for rows, and only classes with rows.")
        kept = case.weights > 0
        X, self.weights = case.X[kept].astype(float), case.weights[kept]
        classes = np.unique(case.y)
        self.is_true = case.y[kept, None] == classes
        self.n_outputs = 1 if len(classes) == 2 else len(classes)
        offset = np.asarray(0.0 if case.offset is None else case.offset, dtype=float)
        offset = np.c_[np.zeros(len(offset)), offset] if offset.ndim == 1 else offset
        self.offset = np.broadcast_to(offset, (len(kept), len(classes)))[kept]
        self.has_intercept = parameters.get("fit_intercept", True)
        self.Z, self.centre = _centred_with_ones(X) if self.has_intercept else (X, None)
        self.sizes = abs(self.Z)

        def by_coefficient(values, for_intercept):
            values = np.broadcast_to(np.asarray(values, float), (self.n_outputs, X.shape[1]))
            return np.c_[values, np.full((self.n_outputs, int(self.has_intercept)), for_intercept)]

        alpha, factor = parameters.get("alpha"), parameters.get("penalty_factor")
        strength = 1 / parameters.get("C", 1.0) if alpha is None else alpha
        strength = strength * np.asarray(1.0 if factor is None else factor)
        unit = 1.0
        if parameters.get("standardize"):
            unit = StandardScaler(with_mean=False).fit(X, sample_weight=self.weights).scale_
        l1_ratio = parameters.get("l1_ratio") or 0.0
        self.l1 = by_coefficient(l1_ratio * strength * unit, 0)
        self.l2 = by_coefficient((1 - l1_ratio) * strength * unit**2, 0)
        self.is_grouped = parameters.get("grouped", False)
        lower, upper = parameters.get("bounds") or (-np.inf, np.inf)
        self.lower, self.upper = by_coefficient(lower, -np.inf), by_coefficient(upper, np.inf)
        self.is_free = self.lower < self.upper
        self.has_wall = np.isfinite([self.lower, self.upper]) & self.is_free

    def centred(self, coef, intercept):
        coef = np.asarray(coef, float)
        if not self.has_intercept:
            return coef
        return np.c_[coef, (intercept + coef.astype(np.longdouble) @ self.centre).astype(float)]

    def logits(self, W):
        logits = self.Z @ W.T
        return np.c_[np.zeros(len(logits)), logits] if self.n_outputs == 1 else logits

    def loss(self, W):
        """The summed loss, which keeps its digits near 0, and the probabilities."""
        logits = self.logits(W) + self.offset
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits)
        others = (odds * ~self.is_true).sum(axis=1)
        losses = np.log1p(others + np.expm1(logits[self.is_true])) - logits[self.is_true]
        return (self.weights * losses).sum(), odds / odds.sum(axis=1, keepdims=True)

    def norms(self, W):
        """What the L1 penalty multiplies; a group's norm is repeated for its members."""
        return np.sqrt((W**2).sum(axis=0)) + 0 * W if self.is_grouped else abs(W)

    def over_groups(self, values):
        return values.sum() / (self.n_outputs if self.is_grouped else 1)

    def value(self, W, loss=None):
        loss = self.loss(W)[0] if loss is None else loss
        return loss + (self.l2 * W**2).sum() / 2 + self.over_groups(self.l1 * self.norms(W))

    def room(self, W):
        """The distance to each lower and upper bound, or 1 where there is none."""
        return np.where(self.has_wall, [W - self.lower, self.upper - W], 1.0)

    def gradient(self, p):
        """The loss's gradient at these probabilities, and the size of the terms in each entry."""
        wrong = p * ~self.is_true
        residuals = self.weights[:, None] * (wrong - self.is_true * wrong.sum(axis=1)[:, None])
        residuals = residuals[:, -self.n_outputs :]
        return (self.Z.T @ residuals).T, (self.sizes.T @ abs(residuals)).T

    def hessian_blocks(self, p):
        """The loss's Hessian, as a sum over pairs of classes so that nothing cancels."""
        blocks = [[0] * p.shape[1] for _ in range(p.shape[1])]
        for k, m in combinations(range(p.shape[1]), 2):
            rooted = self.Z * np.sqrt(self.weights * p[:, k] * p[:, m])[:, None]
            pair = rooted.T @ rooted
            blocks[k][k], blocks[m][m] = blocks[k][k] + pair, blocks[m][m] + pair
            blocks[k][m] = blocks[m][k] = -pair
        return [row[-self.n_outputs :] for row in blocks[-self.n_outputs :]]

    def gap(self, W, p, change, pull, push):
        """F(W) minus the dual's value, as a sum of terms that are each at least 0.

        The dual point is the probabilities `p * (1 + change)`, the L1 multipliers `pull`, and the
        bounds' multipliers `push`. Each is first forced into its domain.
        """
        change = np.maximum(change, -1)
        excess = (p * change).sum(axis=1, keepdims=True)
        change = np.maximum((change - excess) / (1 + excess), -1)
        gap = self.weights @ (p * (xlog1py(1 + change, change) - change)).sum(axis=1)
        pull, push = self.within_l1(pull), np.maximum(push, 0)
        gap += self.over_groups(self.l1 * self.norms(W)) - (pull * W).sum()
        gap += (push * self.room(W)).sum()
        gradient, size = self.gradient(p * (1 + change))
        unmet = abs(gradient + self.l2 * W + pull - push[0] + push[1])
        unmet = np.maximum(unmet - ROUNDING * (size + abs(pull)), 0) * self.is_free
        gap += (unmet**2 / (2 * self.l2))[unmet != 0].sum()
        # Terms that cancel in the logits leave F itself uncertain, by about this much.
        gap += np.finfo(float).eps * (size * abs(W)).sum() / np.sqrt(len(p))
        return np.inf if np.isnan(gap) else gap

    def within_l1(self, pull):
        norms = self.norms(pull)
        return np.where(norms > self.l1, pull * (self.l1 / norms), pull)


def _centred_with_ones(X):
    """Medians keep a sparse table sparse, and one huge cell can't move them."""
    ones = np.ones((X.shape[0], 1))
    if not sparse.issparse(X):
        centre = np.median(X, axis=0)
        return np.c_[X - centre, ones], centre
    centre, is_filled = np.zeros(X.shape[1]), X.count_nonzero(axis=0) > X.shape[0] / 2
    centre[is_filled] = np.median(X[:, is_filled].toarray(), axis=0)
    shift = sparse.csr_array(ones) @ sparse.csr_array(centre[None])
    return sparse.csr_array(sparse.hstack([X - shift, ones])), centre


def _brackets(objective, W, precision):
    """Yield values of F with their gaps: first near the fit, then along the whole central path."""
    n_barriers = 2 * np.count_nonzero(objective.l1) + objective.has_wall.sum()
    share = 1 / (4 * max(n_barriers, 1))
    path = np.geomspace(1, precision / 10, 12)
    for levels, patience in (([precision], 8), (path, 40)) if n_barriers else (([0], 150),):
        point = _Point.inside(objective, W, levels[0] * share * objective.value(W))
        for level in levels:
            mu = level * share * objective.value(point.W)
            for _ in range(patience):
                yield point.advance(objective, mu)
                if point.is_stuck or (level > precision and point.decrement < mu):
                    break
    if not n_barriers:  # Far out, a fit can have lost its curvature to underflow.
        point = _Point.inside(objective, np.clip(0, objective.lower, objective.upper), 0)
        while not point.is_stuck:
            yield point.advance(objective, 0)


@dataclass
class _Point:
    """Coefficients and multipliers, for F plus `mu` times the barriers of its cones and bounds."""

    W: np.ndarray
    pull: np.ndarray
    push: np.ndarray
    decrement: float = np.inf
    is_stuck: bool = False

    @classmethod
    def inside(cls, objective, W, mu):
        gradient, size = objective.gradient(objective.loss(W)[1])
        force = size + objective.l1 + objective.l2 * abs(W) + np.sqrt(mu * objective.l2)
        force += 1e-3 * mu * objective.sizes.sum(axis=0)
        margin = np.maximum(mu / np.where(force > 0, force, 1), 1e-15 * abs(W))
        margin = np.minimum(margin, (objective.upper - objective.lower) / 4)
        W = np.clip(W, objective.lower + margin, objective.upper - margin)
        pull = objective.within_l1(-gradient - objective.l2 * W)
        return cls(W, pull, objective.has_wall * mu / objective.room(W))

    def advance(self, objective, mu):
        """Take a Newton step, and return F and its gap from before it."""
        W, l1, room = self.W, objective.l1, objective.room(self.W)
        loss, p = objective.loss(W)
        # With its epigraph variable minimized out, a cone's barrier is root − mu·log(mu + root).
        root = np.hypot(mu, l1 * objective.norms(W))
        stiffness = np.where(l1 > 0, l1**2 / (mu + root), 0)
        slope = np.where(l1 > 0, W / root, 0)
        same = np.eye(len(W))[:, :, None]
        outer = self.pull[:, None] * slope * (1 if objective.is_grouped else same)
        bend = stiffness * (same - (outer + outer.transpose(1, 0, 2)) / 2)
        repulsion = objective.has_wall * mu / room
        gradient = objective.gradient(p)[0] + (objective.l2 + stiffness) * W
        # Where F is flat, a lone wall would push coefficients out until logits lost their digits.
        tether = objective.has_wall * mu * objective.sizes.mean(axis=0) / 1e4
        gradient += np.diff(repulsion - tether, axis=0)[0]
        diagonals = bend + same * (objective.l2 + (self.push / room).sum(axis=0))
        step = _solve(objective.hessian_blocks(p), diagonals, -gradient, objective.is_free)

        widening = objective.has_wall * np.array([step, -step])
        pull = stiffness * W + (bend * step).sum(axis=1)
        push = repulsion - self.push * widening / room
        moves = objective.logits(step)
        moves -= np.take_along_axis(moves, p.argmax(axis=1)[:, None], axis=1)
        change = moves - (p * moves).sum(axis=1, keepdims=True)
        bracket = objective.value(W, loss), objective.gap(W, p, change, pull, push - tether)

        def merit(W, loss):
            root = np.hypot(mu, l1 * objective.norms(W))
            cones = objective.over_groups(np.where(l1 > 0, root - mu * np.log(mu + root), 0))
            walls = (tether * objective.room(W) - mu * np.log(objective.room(W))).sum()
            return loss + (objective.l2 * W**2).sum() / 2 + cones + walls

        self.decrement = -(gradient * step).sum()
        self.pull = objective.within_l1(pull)
        self.push = np.maximum(push, self.push / 100)
        length = 1 / max(1, (-widening / room).max() / 0.99)
        # A step whose gain is lost in rounding still improves the dual point.
        allowed = merit(W, loss) + 1e-13 * bracket[0]
        trials = (W + length * 0.5**halvings * step for halvings in range(60))
        better = next((t for t in trials if merit(t, objective.loss(t)[0]) <= allowed), None)
        self.is_stuck = better is None
        self.W = W if better is None else better
        return bracket


def _solve(blocks, diagonals, target, is_free):
    """Newton's equations for the free coefficients, damped just enough to be factorized."""
    is_sparse = sparse.issparse(blocks[0][0])
    diagonal = sparse.diags_array if is_sparse else np.diag
    rows = zip(blocks, diagonals, strict=True)
    blocks = [[b + diagonal(d) for b, d in zip(*row, strict=True)] for row in rows]
    hessian = sparse.block_array(blocks, format="csr") if is_sparse else np.block(blocks)
    used = np.flatnonzero(is_free.ravel() & (hessian.diagonal() > 1e-290))
    unit = hessian.diagonal()[used] ** -0.5
    hessian = hessian[used][:, used] * unit * unit[:, None]
    scaled, step = target.ravel()[used] * unit, np.zeros(target.size)
    for damping in np.geomspace(1e-15, 1, 16):
        damped = hessian + diagonal(np.full(len(used), damping))
        try:
            if is_sparse:
                factors = splu(damped.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
                step[used] = unit * factors.solve(scaled)
            else:
                step[used] = unit * linalg.cho_solve(linalg.cho_factor(damped), scaled)
            break
        except linalg.LinAlgError, RuntimeError, ValueError:
            continue
    return step.reshape(target.shape)
