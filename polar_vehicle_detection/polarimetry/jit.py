"""How the kernels are compiled, and the sampling that their statistics share."""

from functools import lru_cache
from typing import Any

import numba
import numpy as np

# Without Python's check for division by zero, the loops can be vectorised.
kernel = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

F: Any = np.float32  # a bare literal would widen a loop to float64 and halve its speed
MAD_TO_SIGMA = 1.4826
SAMPLES = 1024


@lru_cache(maxsize=32)
def sample_points(height: int, width: int) -> np.ndarray:
    """Return rows of (y, x) that cover a grid evenly, in step with no row, column or period."""
    if height * width <= SAMPLES:
        return np.argwhere(np.ones((max(height, 0), max(width, 0)))).copy()
    # Roberts' additive recurrence, from the plastic number.
    fractions = np.outer(np.arange(1, SAMPLES + 1), (0.7548776662, 0.5698402910)) % 1
    points = (fractions * (height, width)).astype(np.int64)
    return points[np.argsort(points[:, 0], kind="stable")]


@kernel
def quantile(values: np.ndarray, share: float) -> float:
    """Return the element at this share of the sorted values, by Hoare's selection."""
    work = values.copy()
    rank, low, high = int(share * (work.size - 1) + 0.5), 0, work.size - 1
    while low < high:
        pivot, left, right = work[rank], low, high
        while left <= right:
            while work[left] < pivot:
                left += 1
            while work[right] > pivot:
                right -= 1
            if left <= right:
                work[left], work[right] = work[right], work[left]
                left, right = left + 1, right - 1
        if right < rank:
            low = left
        if rank < left:
            high = right
    return work[rank]
