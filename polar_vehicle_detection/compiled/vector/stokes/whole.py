"""The steps that full-size angle and Stokes images need. Here a ring holds a whole picture."""

import numpy as np

from ...jit import kernel
from . import defects, noise
from .rings import PAD, extend, row


@kernel
def repair(ring: np.ndarray, height: int, width: int, pixel_noise: float) -> None:
    for y in range(height):
        defects.reflect(row(ring, y, 0), width)
    for y in range(height):
        defects.repair_outliers(ring, row(ring, height, 0), y, height, width, pixel_noise)


@kernel
def weigh(
    signals: np.ndarray,
    tiles: np.ndarray,
    sums: np.ndarray,
    floors: np.ndarray,
    spare: np.ndarray,
    directions: np.ndarray,
    scale: np.ndarray,
    precision: np.ndarray,
) -> None:
    _, height, width = precision.shape
    for y in range(height):
        for plane in range(3):
            extend(row(signals, y, plane), width)
    for y in range(height):
        noise.add_roughness(signals, sums, tiles, y, height, width, directions)
    out, none_lost = row(spare, 0, 0), row(spare, 1, 0)
    for y in range(height):
        noise.weigh(signals, tiles, floors, none_lost, out, y, height, width, directions, scale)
        for k in range(2):
            for x in range(width):
                precision[k, y, x] = spare[0, 2 + k, PAD + x]
