"""Memory for whole frames."""

import math
import weakref
from collections import deque
from functools import lru_cache
from typing import Any

import numpy as np

from polar_vehicle_detection.polarimetry.kernels.rings import aligned_zeros

SPARE_BLOCKS = 2


@lru_cache(maxsize=8)
def _spare_blocks(size_bytes: int) -> deque:
    return deque(maxlen=SPARE_BLOCKS)


def recycled(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """Return an empty array, in the memory of an earlier one of which no view is left.

    The system clears fresh memory page by page, which takes as long as the reconstruction.
    """
    size_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    spare = _spare_blocks(size_bytes)
    try:
        block = spare.pop()
    except IndexError:
        block = aligned_zeros(size_bytes)
    owner = np.frombuffer(block.data, dtype)  # the base of every view
    weakref.finalize(owner, spare.append, block)
    return owner.reshape(shape)
