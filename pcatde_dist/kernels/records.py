"""Memory for lanes."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pcatde_dist.kernels.lanes import WIDTH


def by_lane(kind: str, *leading: int) -> np.dtype[Any]:
    """A record's field that holds one number a lane, or rows of them."""
    return np.dtype((kind, (*leading, WIDTH)))


def aligned_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Starts on a cache line."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    skip = -raw.ctypes.data % 64
    return raw[skip : skip + size].view(dtype)
