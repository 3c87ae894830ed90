"""A frame's noise and full scale, and the few pixels on which its statistics are measured."""

from functools import lru_cache

import numpy as np

MAD_TO_SIGMA = 1.4826
SAMPLES = 1024  # their median gives a sigma to within 4%
MIN_SAMPLES = 256
MIN_SENSOR_BITS = 8
NOISE_WINDOW = (0, 2)  # four pixels of one analyser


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


def pixel_noise(windows: np.ndarray) -> float:
    """Return one pixel's noise, or its rounding noise, from (4, N) samples of `NOISE_WINDOW`."""
    if not windows.size:
        return 1e-18
    differences = np.abs((windows[0] - windows[1]) - (windows[2] - windows[3]))
    changes = differences[differences > 0]
    rounding = changes.min() / 12**0.5 if len(changes) > 0.1 * len(differences) else 0.0
    least = 1e-6 * max(float(np.abs(windows[0]).max()), 1e-12)
    return float(max(MAD_TO_SIGMA * quantile(differences, 0.5) / 2, rounding, least))


def saturation_level(highest: float, dtype: np.dtype) -> float:
    """Return the highest count if it is a converter's full scale, else infinity.

    Full scale is eight or more one bits, which cameras may shift to the top of a 16-bit word.
    """
    if dtype.kind == "f" or highest <= 0:
        return np.inf
    bits = f"{int(highest):b}"
    ones = bits.rstrip("0") if len(bits) == 16 else bits
    return highest if len(ones) >= MIN_SENSOR_BITS and "0" not in ones else np.inf
