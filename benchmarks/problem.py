"""A problem, and the one float64 objective by which every library's fit is judged."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

Solution = tuple[np.ndarray, np.ndarray]
# A fit has arrived once it is this near the optimum, relatively.
TOLERANCE = 1e-6


@dataclass
class Problem:
    """Rows with labels coded 0, 1, ..., a penalty or a path `Cs`, and perhaps a test split."""

    X: Any
    y: np.ndarray
    C: float = 1.0
    l1_ratio: float = 0.0
    weights: np.ndarray | None = None
    offset: np.ndarray | None = None
    grouped: bool = False
    Cs: np.ndarray | None = None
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
        if self.offset is not None:
            logits += self.offset.reshape(logits.shape)
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        losses = logsumexp(logits, axis=1) - logits[np.arange(len(logits)), self.y]
        sizes = np.linalg.norm(coefficients, axis=0) if self.grouped else np.abs(coefficients)
        lasso, ridge = sizes.sum(), np.square(coefficients).sum() / 2
        penalty = self.l1_ratio * lasso + (1 - self.l1_ratio) * ridge
        loss = losses.sum() if self.weights is None else losses @ self.weights
        return float(loss + penalty / self.C)

    def objectives(self, coefficients: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """The objective at each penalty of the path, and infinity at any that was not reached."""
        values = np.full(len(self.Cs), np.inf)
        for step, solution in enumerate(zip(coefficients, intercepts, strict=True)):
            values[step] = replace(self, C=self.Cs[step]).objective(*solution)
        return values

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
    def load(cls, folder: Path) -> Self:
        fields = {path.stem: sparse.load_npz(path) for path in folder.glob("*.npz")}
        for path in folder.glob("*.npy"):
            array = np.load(path)
            fields[path.stem] = array if array.ndim else array.item()
        return cls(**fields)
