"""Whether a finite optimum exists, by linear programming. It shares no code with the package."""

import numpy as np
from reference import Objective, ReferenceFailed
from scipy import sparse
from scipy.optimize import linprog

# On rows of length 1 and coefficients up to 1, margins beyond these are real and not rounding.
_LOSS, _GAIN = 1e-8, 1e-5


def has_finite_optimum(case):
    """False if some direction that nothing penalizes or bounds helps a row and harms none."""
    objective = Objective(case, case.parameters)
    is_loose = (objective.l1 == 0) & (objective.l2 == 0)
    lower = np.where(is_loose & np.isinf(objective.lower), -1, 0)
    upper = np.where(is_loose & np.isinf(objective.upper), 1, 0)
    columns = np.flatnonzero((lower < upper).any(axis=0))
    is_rival = np.isfinite(objective.offset) & ~objective.is_true
    only_intercept = len(columns) == objective.has_intercept
    if not len(columns) or (only_intercept and np.isfinite(objective.offset).all()):
        return not len(columns) or bool(objective.is_true.any(axis=0).all())
    lower, upper = lower[:, columns], upper[:, columns]
    Z = _balanced(objective.Z[:, columns], may_rotate=(upper - lower == 2).all())

    rows, rivals = np.nonzero(is_rival)
    classes = np.eye(is_rival.shape[1])[:, -objective.n_outputs :]
    signs = classes[objective.is_true.argmax(axis=1)[rows]] - classes[rivals]
    margins = sparse.hstack([Z[rows] * sign[:, None] for sign in signs.T], format="csr")
    limits = np.c_[lower.ravel(), upper.ravel()]
    # Few of the constraints bind, so start from a sample and add those that the answer breaks.
    batch = 4 * margins.shape[1] + 50
    chosen = np.random.default_rng(0).permutation(len(rows))[:batch]
    while len(rows):
        result = linprog(
            -margins.sum(axis=0),
            A_ub=-margins[chosen],
            b_ub=np.zeros(len(chosen)),
            bounds=limits,
            options={"primal_feasibility_tolerance": _LOSS / 10},
        )
        if not result.success:
            raise ReferenceFailed(result.message)
        found = margins @ result.x
        broken = np.setdiff1d(np.flatnonzero(found < -_LOSS), chosen)
        if not len(broken):
            return bool(found.max() < _GAIN)
        chosen = np.r_[chosen, broken[np.argsort(found[broken])[:batch]]]
    return True


def _balanced(Z, may_rotate):
    """Rows and columns rescaled, which changes no margin's sign, and near copies pulled apart."""
    Z = sparse.csc_array(Z)
    entries = np.split(abs(Z.data), Z.indptr[1:-1])
    Z = Z * np.array([1 / np.median(values) if values.any() else 1 for values in entries])
    lengths = np.sqrt((Z * Z).sum(axis=1))
    Z = sparse.csr_array(Z * (1 / np.where(lengths > 0, lengths, 1))[:, None])
    if may_rotate and Z.shape[1] < 500:
        _, values, vectors = np.linalg.svd(np.linalg.qr(Z.toarray(), mode="r"))
        values = np.r_[values, np.zeros(Z.shape[1] - len(values))]
        is_real = values > 1e-9 * values[0]
        if (values[is_real] < 1e-4 * values[0]).any():
            stretch = np.divide(values[0], values, out=np.zeros_like(values), where=is_real)
            return sparse.csr_array(Z @ (vectors.T * stretch))
    return Z
