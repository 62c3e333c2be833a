"""Type aliases shared by the whole package."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
# A NumPy array or a SciPy sparse one; SciPy has no type that covers its formats.
type Matrix = Any
