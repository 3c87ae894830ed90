"""The few pixels on which a frame's statistics are measured."""

from functools import lru_cache

import numpy as np

MAD_TO_SIGMA = 1.4826
SAMPLES = 1024
MIN_SAMPLES = 256


@lru_cache(maxsize=32)
def sample_points(height: int, width: int) -> np.ndarray:
    """Return rows of (y, x) that cover a grid evenly, in step with no row, column or period."""
    if max(height, 0) * max(width, 0) <= SAMPLES:
        return np.argwhere(np.ones((max(height, 0), max(width, 0)))).copy()
    # Roberts' additive recurrence, from the plastic number.
    fractions = np.outer(np.arange(1, SAMPLES + 1), (0.7548776662, 0.5698402910)) % 1
    points = (fractions * (height, width)).astype(np.int64)
    return points[np.argsort(points[:, 0], kind="stable")]


@lru_cache(maxsize=32)
def window_indices(shape: tuple[int, int], offsets: tuple[int, ...], step: int) -> np.ndarray:
    """Return the flat indices (pixel of the window, sample) of square windows on a grid."""
    points = step * sample_points(*((size - offsets[-1] + step - 1) // step for size in shape))
    window = np.add.outer(np.multiply(offsets, shape[1]), offsets).reshape(-1, 1)
    return window + points @ (shape[1], 1)


def quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Return the element at this share of the sorted last axis; far sooner than np.quantile."""
    return np.sort(values)[..., int(share * (values.shape[-1] - 1) + 0.5)]
