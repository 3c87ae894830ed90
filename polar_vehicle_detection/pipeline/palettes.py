"""Rainbow palettes, turned back into the levels that they show."""

from functools import cache

import cv2
import numpy as np
from scipy.spatial import KDTree

# Their brightness rises and falls, so making them grey scrambles the scene. Others' only rises.
RAINBOWS = (cv2.COLORMAP_JET, cv2.COLORMAP_TURBO, cv2.COLORMAP_RAINBOW)
SAMPLES_ACROSS = 16
MAX_DISTANCE = 24  # from the palette, in 8-bit BGR; compression moves a colour by less
MIN_SHARE_ON_PALETTE = 0.9  # the rest may be a logo, text or a colour bar
BITS = 6  # of each channel in the look-up table, which resolves a palette's 256 steps


def levels_of(pixels: np.ndarray) -> np.ndarray:
    """Return a thermal camera's (H, W) levels from its colour picture."""
    steps = (max(side // SAMPLES_ACROSS, 1) for side in pixels.shape[:2])
    sample = pixels[:: next(steps), :: next(steps), :3].reshape(-1, 3)
    if pixels.dtype == np.uint8 and np.ptp(sample, axis=1).mean() > MAX_DISTANCE:
        distances = {palette: _colours(palette).query(sample)[0] for palette in RAINBOWS}
        nearest = min(RAINBOWS, key=lambda palette: distances[palette].mean())
        if np.mean(distances[nearest] < MAX_DISTANCE) > MIN_SHARE_ON_PALETTE:
            blue, green, red = np.moveaxis(pixels[..., :3] >> (8 - BITS), 2, 0)
            return np.asarray(_table(nearest)[blue, green, red])
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


@cache
def _colours(palette: int) -> KDTree:
    return KDTree(cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], palette)[0])


@cache
def _table(palette: int) -> np.ndarray:
    cells = np.moveaxis(np.indices((1 << BITS,) * 3), 0, -1)
    return np.asarray(_colours(palette).query((cells + 0.5) * (256 >> BITS) - 0.5)[1], np.uint8)
