"""From the cells' polarisation to full-size I, Q and U.

Linear interpolation would spread the edge of a patch over four pixels. Here the blur of the
quarter-cell shift is undone, and each cell is split along its slope. Neither step may leave the
range of the neighbouring cells, so edges are sharp and nothing rings.
"""

import numpy as np

from ...jit import inlined, part
from ..lanes import (
    LANES,
    Lanes,
    Pointer,
    address,
    in_any_lane,
    interleave,
    load,
    store,
    store_within,
)
from .rings import clamped, extend, row

# The shift turns the step 0, 0, 1, 1 into 0, 1/8, 7/8, 1, which this turns back.
SHARPENING = 0.2
STEEPNESS = 0.4  # 1/8 would be exact for a ramp, and 1/2 for a step


@part
def to_stokes(carriers: Pointer, plane: int, out: np.ndarray, width: int, mix: np.ndarray) -> None:
    """Turn a row of two carriers into Q and U, in the first row of a ring."""
    for k in range(2):
        target, first, second = row(out, 0, k), mix[k, 0], mix[k, 1]
        for x in range(0, width, LANES):
            store(target, x, first * load(carriers, x) + second * load(carriers, x + plane))
        extend(target, width)


@part
def sharpen(
    before: Pointer, here: Pointer, after: Pointer, offset: int, out: Pointer, width: int
) -> None:
    for x in range(0, width, LANES):
        a, b, c = load(before, x - offset), load(here, x), load(after, x + offset)
        sharp = b + SHARPENING * (b - a + b - c)
        store(out, x, min(max(sharp, min(min(a, c), b)), max(max(a, c), b)))


@inlined
def _halves(before: Lanes, here: Lanes, after: Lanes) -> tuple[Lanes, Lanes]:
    a, b = here - before, after - here
    step = min(max(STEEPNESS * (a + b), min(max(a, b), 0)), max(min(a, b), 0))
    return here - step, here + step


@part
def split_rows(sharp: np.ndarray, out: np.ndarray, y: int, height: int, width: int) -> None:
    """Write a row of cells' Q and U as the two rows of the ring `out`."""
    for k in range(2):
        above, below = row(sharp, clamped(y - 1, height), k), row(sharp, clamped(y + 1, height), k)
        here, upper, lower = row(sharp, y, k), row(out, 0, k), row(out, 1, k)
        for x in range(0, width, LANES):
            first, second = _halves(load(above, x), load(here, x), load(below, x))
            store(upper, x, first)
            store(lower, x, second)
        extend(upper, width)
        extend(lower, width)


@part
def enlarge(
    polarised: Pointer,
    plane: int,
    readings: Pointer,
    lost: Pointer,
    terms: np.ndarray,
    steps: bool,
    planes: tuple[np.ndarray, ...],
    valid: np.ndarray,
    y: int,
) -> bool:
    """Fill a full-size row of I, Q, U and `valid`. Return whether all of it is physical.

    I = g m + o - a Q - b U, with lanes of (g, o, a, b) from `terms`: the pixel's own reading less
    its polarised part, so that I keeps all the detail of the sensor. With `steps`, both pixels of
    a cell get the cell's Q and U.
    """
    width, physical, flags = valid.shape[1], True, address(valid, (y, 0))
    i_row, q_row = address(planes[0], (y, 0)), address(planes[1], (y, 0))
    u_row, term = address(planes[2], (y, 0)), address(terms, (y & 1, 0, 0))
    g, o, a, b = load(term, 0), load(term, LANES), load(term, 2 * LANES), load(term, 3 * LANES)
    reach = 0 if steps else 1
    for x in range(0, width // 2, LANES):
        left, right = _halves(
            load(polarised, x - reach), load(polarised, x), load(polarised, x + reach)
        )
        qs, k = interleave(left, right), x + plane
        left, right = _halves(
            load(polarised, k - reach), load(polarised, k), load(polarised, k + reach)
        )
        us, losses = interleave(left, right), interleave(load(lost, x), load(lost, x))
        for half in range(2):
            q, u, k = qs[half], us[half], 2 * x + half * LANES
            i = g * load(readings, k) + o - a * q - b * u
            store_within(i_row, k, width, i)
            store_within(q_row, k, width, q)
            store_within(u_row, k, width, u)
            store_within(flags, k, width, losses[half] == 0)
            if in_any_lane((i <= 0) | (q * q + u * u > i * i)) and k < width:
                physical = False
    return physical


@part
def repeat_cells(values: Pointer, out: Pointer, width: int) -> None:
    for x in range(0, width, LANES):
        first, second = interleave(load(values, x), load(values, x))
        store(out, 2 * x, first)
        store(out, 2 * x + LANES, second)
