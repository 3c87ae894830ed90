"""From a mosaic to one value for each 2x2 cell, and back (thesis Algorithm 3.1).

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
def _enlarged_row(
    carriers: np.ndarray, y: int, weights: np.ndarray, blend: np.ndarray, out: np.ndarray
) -> None:
    """Interpolate pixel row y of a weighted sum of the two carriers."""
    height, width = carriers.shape[1] - 2 * PAD, out.size // 2
    near, far = y // 2 + PAD, min(max(y // 2 + 2 * (y % 2) - 1, 0), height - 1) + PAD
    a0, a1 = carriers[0, near, PAD:], carriers[0, far, PAD:]
    b0, b1 = carriers[1, near, PAD:], carriers[1, far, PAD:]
    wa, wb = weights[0], weights[1]
    for x in range(width):
        blend[x + 1] = wa * (NEAR * a0[x] + FAR * a1[x]) + wb * (NEAR * b0[x] + FAR * b1[x])
    blend[0], blend[width + 1] = blend[1], blend[width]
    for x in range(width):
        out[2 * x] = NEAR * blend[x + 1] + FAR * blend[x]
        out[2 * x + 1] = NEAR * blend[x + 1] + FAR * blend[x + 2]


@kernel
def compose(
    carriers: np.ndarray, to_stokes: np.ndarray, to_intensity: np.ndarray, planes: np.ndarray
) -> None:
    """Fill Q and U at full size, and turn the mosaic in planes[0] into I.

    I = g m + o - a Q - b U, with (g, o, a, b) from `to_intensity` for each pixel of the cell: the
    pixel's own reading less its polarised part, so that I keeps all the detail of the sensor.
    """
    height, width = planes.shape[1:]
    blend = np.empty(width // 2 + 2, F)
    terms = np.empty((2, 4, width), F)
    for parity in range(2):
        for term in range(4):
            for x in range(width):
                terms[parity, term, x] = to_intensity[2 * parity + x % 2, term]
    for y in range(height):
        i, q, u = planes[0, y], planes[1, y], planes[2, y]
        _enlarged_row(carriers, y, to_stokes[0], blend, q)
        _enlarged_row(carriers, y, to_stokes[1], blend, u)
        g, o, a, b = terms[y % 2, 0], terms[y % 2, 1], terms[y % 2, 2], terms[y % 2, 3]
        for x in range(width):
            i[x] = g[x] * i[x] + o[x] - a[x] * q[x] - b[x] * u[x]
