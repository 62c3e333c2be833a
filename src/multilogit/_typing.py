"""Type aliases shared by the whole package."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A NumPy array or a SciPy sparse one; SciPy has no type that covers its formats.
Matrix: TypeAlias = Any
