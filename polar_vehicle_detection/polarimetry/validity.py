"""Which readings can be believed."""

import numpy as np

from polar_vehicle_detection.polarimetry.jit import F, kernel

MIN_SENSOR_BITS = 8


def saturation_level(highest: float, dtype: np.dtype) -> float:
    """Return the highest count if it is a converter's full scale, else infinity.

    Full scale is eight or more one bits, which cameras may shift to the top of a 16-bit word.
    """
    if dtype.kind == "f" or highest <= 0:
        return np.inf
    bits = f"{int(highest):b}"
    ones = bits.rstrip("0") if len(bits) == 16 else bits
    return highest if len(ones) >= MIN_SENSOR_BITS and "0" not in ones else np.inf


@kernel
def mark_physical(planes: np.ndarray, noise: np.ndarray, valid: np.ndarray) -> None:
    """Mark the pixels where I > 0 and sqrt(Q^2 + U^2) <= I, give or take the noise.

    `noise` has half the size of the planes, or the same.
    """
    height, width = valid.shape
    shift = 1 if noise.shape[1] < width else 0
    margin = np.empty(width, F)
    for y in range(height):
        sigma = noise[y >> shift]
        if shift == 0:
            margin[:] = sigma
        elif y % 2 == 0:
            for x in range(width // 2):
                margin[2 * x] = margin[2 * x + 1] = sigma[x]
        i, q, u, row = planes[0, y], planes[1, y], planes[2, y], valid[y]
        for x in range(width):
            most = F(1.02) * i[x] + F(3) * margin[x]
            row[x] = (i[x] > 0) & (q[x] * q[x] + u[x] * u[x] <= most * most)
