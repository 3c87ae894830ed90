"""From a mosaic to one value for each 2x2 cell (thesis Algorithm 3.1).

A mosaic is an intensity picture plus polarisation on two of three carriers: the patterns that
alternate by column, by row, and by both. An intensity edge leaks only into the carrier that
alternates across it, so the carriers, not Q and U, are what gets weighed and smoothed.
"""

import numpy as np

from ...jit import inlined, part
from ..lanes import LANES, Lanes, Pointer, address, deinterleave, load, store
from .defects import LOST
from .rings import clamped, extend, row

NEAR, FAR = 0.75, 0.25  # a shift by a quarter of a cell
# Rows: the mean, then the three carriers. Columns: the cell's pixels, row by row.
PATTERNS = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]], float)


@inlined
def _shifted(near: Pointer, far: Pointer, x: int) -> tuple[Lanes, Lanes]:
    """Return the left and right pixels of a row of cells, moved to the cells' centres."""
    start = 2 * x - 1
    blend = (
        NEAR * load(near, start) + FAR * load(far, start),
        NEAR * load(near, start + LANES) + FAR * load(far, start + LANES),
        NEAR * load(near, start + 2) + FAR * load(far, start + 2),
        NEAR * load(near, start + 2 + LANES) + FAR * load(far, start + 2 + LANES),
    )
    right_before, left = deinterleave(blend[0], blend[1])
    right, left_after = deinterleave(blend[2], blend[3])
    return NEAR * left + FAR * left_after, NEAR * right + FAR * right_before


@part
def demodulate(
    mosaic: np.ndarray, cells: np.ndarray, y: int, height: int, width: int, mixing: np.ndarray
) -> None:
    """Shift the four sub-images to the cells' centres, and mix them into a row of three planes.

    `mixing` is 3x5: a weight for each sub-image, and a constant.
    """
    top, next_top = row(mosaic, 2 * y, 0), row(mosaic, 2 * clamped(y + 1, height), 0)
    bottom = row(mosaic, 2 * y + 1, 0)
    last_bottom = row(mosaic, 2 * clamped(y - 1, height) + 1, 0)
    for x in range(0, width, LANES):
        s0, s1 = _shifted(top, next_top, x)
        s2, s3 = _shifted(bottom, last_bottom, x)
        for plane in range(3):
            w = address(mixing, (plane, 0))
            store(row(cells, y, plane), x, (w[0] * s0 + w[1] * s1) + (w[2] * s2 + w[3] * s3) + w[4])
    for plane in range(3):
        extend(row(cells, y, plane), width)


@part
def note_lost(faults: np.ndarray, lost: np.ndarray, y: int, width: int) -> None:
    """Mark the cells of a row that hold a lost pixel."""
    top, bottom, target = row(faults, 2 * y, LOST), row(faults, 2 * y + 1, LOST), row(lost, y, 0)
    for x in range(0, width, LANES):
        first = load(top, 2 * x) + load(bottom, 2 * x)
        left, right = deinterleave(first, load(top, 2 * x + LANES) + load(bottom, 2 * x + LANES))
        store(target, x, left + right)
    extend(target, width)


@part
def spread_lost(lost: np.ndarray, target: Pointer, y: int, height: int, width: int) -> None:
    """The quarter-cell shift carries a lost pixel into the cells around it."""
    above, below = row(lost, clamped(y - 1, height), 0), row(lost, clamped(y + 1, height), 0)
    here = row(lost, y, 0)
    for x in range(0, width, LANES):
        total = load(above, x) + load(here, x) + load(below, x)
        for beside in (x - 1, x + 1):
            total = total + load(above, beside) + load(here, beside) + load(below, beside)
        store(target, x, total)
