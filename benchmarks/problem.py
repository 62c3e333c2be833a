"""A problem, and the one float64 objective by which every library's fit is judged."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

Solution = tuple[np.ndarray, np.ndarray]


@dataclass
class Problem:
    """Rows with labels coded 0, 1, ..., a penalty, and perhaps weights or a test split."""

    X: Any
    y: np.ndarray
    C: float = 1.0
    l1_ratio: float = 0.0
    weights: np.ndarray | None = None
    X_test: Any = None
    y_test: np.ndarray | None = None

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1

    @property
    def shape(self) -> str:
        return f"{self.X.shape[0]:,} × {self.X.shape[1]:,}, {self.n_classes:,}"

    def objective(self, coefficients: np.ndarray, intercepts: np.ndarray) -> float:
        coefficients = np.asarray(coefficients, dtype=np.float64)
        logits = self.X @ coefficients.T + intercepts
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        losses = logsumexp(logits, axis=1) - logits[np.arange(len(logits)), self.y]
        lasso, ridge = np.abs(coefficients).sum(), np.square(coefficients).sum() / 2
        penalty = self.l1_ratio * lasso + (1 - self.l1_ratio) * ridge
        loss = losses.sum() if self.weights is None else losses @ self.weights
        return float(loss + penalty / self.C)

    def objective_of(self, model: Any) -> float:
        return self.objective(model.coef_, model.intercept_)

    def save(self, folder: Path) -> None:
        """Write plain arrays: unlike pickles, they load under a rival's older NumPy."""
        for name, value in vars(self).items():
            if sparse.issparse(value):
                sparse.save_npz(folder / f"{name}.npz", value, compressed=False)
            elif value is not None:
                np.save(folder / f"{name}.npy", value)

    @classmethod
    def load(cls, folder: Path) -> "Problem":
        fields = {path.stem: sparse.load_npz(path) for path in folder.glob("*.npz")}
        for path in folder.glob("*.npy"):
            array = np.load(path)
            fields[path.stem] = array if array.ndim else array.item()
        return cls(**fields)
