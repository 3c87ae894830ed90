"""From a mosaic to one value for each 2x2 cell (thesis Algorithm 3.1).

A mosaic is an intensity picture plus polarisation on two of three carriers: the patterns that
alternate by column, by row, and by both. An intensity edge leaks only into the carrier that
alternates across it, so the carriers, not Q and U, are what gets weighed and smoothed.

Planes of cells have a border of `PAD`, so that filters need no special case at the edges.
"""

import numpy as np

from polar_vehicle_detection.polarimetry.jit import F, kernel

PAD = 8
NEAR, FAR = F(0.75), F(0.25)  # a shift by a quarter of a cell
# Rows: the mean, then the three carriers. Columns: the cell's pixels, row by row.
PATTERNS = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]], float)


@kernel
def _blend_rows(near: np.ndarray, far: np.ndarray, out: np.ndarray) -> None:
    for x in range(near.size):
        out[x + 2] = NEAR * near[x] + FAR * far[x]
    for x in range(2):
        out[x], out[near.size + 2 + x] = out[x + 2], out[near.size + x]


@kernel
def demodulate(mosaic: np.ndarray, mixing: np.ndarray, out: np.ndarray) -> None:
    """Shift the four sub-images to the cells' centres, and mix them into three padded planes.

    `mixing` is 3x5: a weight for each sub-image, and a constant.
    """
    height, width = mosaic.shape[0] // 2, mosaic.shape[1] // 2
    top, bottom = np.empty(2 * width + 4, F), np.empty(2 * width + 4, F)
    shifted = np.empty((4, width), F)
    s0, s1, s2, s3 = shifted[0], shifted[1], shifted[2], shifted[3]
    for y in range(height):
        _blend_rows(mosaic[2 * y], mosaic[2 * min(y + 1, height - 1)], top)
        _blend_rows(mosaic[2 * y + 1], mosaic[2 * max(y - 1, 0) + 1], bottom)
        for row, left, right in ((top, s0, s1), (bottom, s2, s3)):
            for x in range(width):
                left[x] = NEAR * row[2 * x + 2] + FAR * row[2 * x + 4]
                right[x] = NEAR * row[2 * x + 3] + FAR * row[2 * x + 1]
        for plane in range(3):
            w0, w1, w2, w3, constant = mixing[plane]
            target = out[plane, y + PAD, PAD:]
            for x in range(width):
                target[x] = (w0 * s0[x] + w1 * s1[x]) + (w2 * s2[x] + w3 * s3[x]) + constant


@kernel
def extend_border(plane: np.ndarray) -> None:
    """Repeat the outermost cells once into the border."""
    height, width = plane.shape
    for x in range(width):
        plane[PAD - 1, x], plane[height - PAD, x] = plane[PAD, x], plane[height - PAD - 1, x]
    for y in range(height):
        plane[y, PAD - 1], plane[y, width - PAD] = plane[y, PAD], plane[y, width - PAD - 1]
