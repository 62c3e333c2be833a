"""Keeps a fit's scratch arrays from costing page faults, which can be a third of a short fit."""

import numpy as np

# Just under the largest block that glibc adapts to.
_BLOCK_BYTES = 2**25 - 2**16


def recycle_large_arrays() -> None:
    """Free one large array. From then on glibc reuses the memory of smaller ones.

    Until it has seen that, it hands each back to the system. The array is never touched, so it
    costs nothing here or under another allocator.
    """
    np.empty(_BLOCK_BYTES, np.uint8)
