"""From the cells' polarisation to full-size I, Q and U.

Linear interpolation would spread the edge of a patch over four pixels. Here the blur of the
quarter-cell shift is undone, and each cell is split along its slope. Neither step may leave the
range of the neighbouring cells, so edges are sharp and nothing rings.
"""

import numpy as np

from polar_vehicle_detection.polarimetry.cells import PAD, extend_border
from polar_vehicle_detection.polarimetry.jit import F, kernel

# The shift turns the step 0, 0, 1, 1 into 0, 1/8, 7/8, 1, which this turns back.
SHARPENING = F(0.2)
STEEPNESS = F(0.4)  # 1/8 would be exact for a ramp, and 1/2 for a step


@kernel
def _sharpen(source: np.ndarray, out: np.ndarray, offset: int) -> None:
    here, after, target = source[offset:], source[2 * offset :], out[offset:]
    for k in range(after.size):
        a, b, c = source[k], here[k], after[k]
        target[k] = min(max(b + SHARPENING * (b - a + b - c), min(a, b, c)), max(a, b, c))


@kernel
def _half_step(before: float, here: float, after: float) -> float:
    a, b = here - before, after - here
    return min(max(STEEPNESS * (a + b), min(max(a, b), F(0))), max(min(a, b), F(0)))


@kernel
def _split_rows(plane: np.ndarray, y: int, upper: np.ndarray, lower: np.ndarray) -> None:
    above, row, below = plane[y - 1, PAD - 1 :], plane[y, PAD - 1 :], plane[y + 1, PAD - 1 :]
    for x in range(upper.size):
        here = row[x]
        step = _half_step(above[x], here, below[x])
        upper[x], lower[x] = here - step, here + step


@kernel
def _split_columns(row: np.ndarray, out: np.ndarray) -> None:
    for x in range(row.size - 2):
        here = row[x + 1]
        step = _half_step(row[x], here, row[x + 2])
        out[2 * x], out[2 * x + 1] = here - step, here + step


@kernel
def _unpolarise(i: np.ndarray, q: np.ndarray, u: np.ndarray, terms: np.ndarray) -> None:
    g, o, a, b = terms[0], terms[1], terms[2], terms[3]
    for x in range(i.size):
        i[x] = g[x] * i[x] + o[x] - a[x] * q[x] - b[x] * u[x]


@kernel
def cell_stokes(carriers: np.ndarray, to_stokes: np.ndarray, scratch: np.ndarray) -> None:
    """Turn the two padded carriers into sharpened Q and U, in place."""
    a, b = carriers[0].ravel(), carriers[1].ravel()
    qa, qb, ua, ub = to_stokes.ravel()
    for k in range(a.size):
        a[k], b[k] = qa * a[k] + qb * b[k], ua * a[k] + ub * b[k]
    for k in range(2):
        extend_border(carriers[k])
        _sharpen(carriers[k].ravel(), scratch.ravel(), 1)
        _sharpen(scratch.ravel(), carriers[k].ravel(), scratch.shape[1])
        extend_border(carriers[k])


@kernel
def enlarge(polarised: np.ndarray, to_intensity: np.ndarray, planes: np.ndarray) -> None:
    """Fill Q and U at full size, and turn the mosaic in planes[0] into I.

    I = g m + o - a Q - b U, with (g, o, a, b) from `to_intensity` for each pixel of the cell: the
    pixel's own reading less its polarised part, so that I keeps all the detail of the sensor.
    """
    height, width = planes.shape[1:]
    upper, lower = np.empty(width // 2 + 2, F), np.empty(width // 2 + 2, F)
    terms = np.empty((2, 4, width), F)
    for parity in range(2):
        for term in range(4):
            for x in range(width):
                terms[parity, term, x] = to_intensity[2 * parity + x % 2, term]
    for y in range(0, height, 2):
        for k in range(2):
            _split_rows(polarised[k], y // 2 + PAD, upper, lower)
            _split_columns(upper, planes[1 + k, y])
            _split_columns(lower, planes[1 + k, y + 1])
        for k in range(2):
            _unpolarise(planes[0, y + k], planes[1, y + k], planes[2, y + k], terms[k])
