"""Which readings can be believed."""

import numpy as np

from polar_vehicle_detection.compiled.jit import inlined, kernel
from polar_vehicle_detection.compiled.lanes import (
    LANES,
    Lanes,
    Pointer,
    address,
    interleave,
    load_within,
    store_within,
)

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


@inlined
def load_noise(sigma: Pointer, x: int, width: int, halved: bool) -> Lanes:
    """Return the noise of pixels from `x` on, from a row of their size or of half that."""
    if not halved:
        return load_within(sigma, x, width)
    cells = load_within(sigma, x // 2, width // 2)
    return interleave(cells, cells)[0]


@kernel
def keep_physical(
    planes: np.ndarray, noise: np.ndarray, rows: np.ndarray, valid: np.ndarray
) -> None:
    """In these rows, keep the pixels where I > 0 and sqrt(Q^2 + U^2) <= I, give or take the noise.

    `noise` has half the size of the planes, or the same.
    """
    width = valid.shape[1]
    halved = noise.shape[1] < width
    for y in rows:
        sigma, flags = address(noise, (y >> halved, 0)), address(valid, (y, 0))
        for x in range(0, width, LANES):
            i = load_within(address(planes, (0, y, 0)), x, width)
            q = load_within(address(planes, (1, y, 0)), x, width)
            u = load_within(address(planes, (2, y, 0)), x, width)
            most = 1.02 * i + 3 * load_noise(sigma, x, width, halved)
            physical = (i > 0) & (q * q + u * u <= most * most)
            store_within(flags, x, width, physical & (load_within(flags, x, width) > 0))
