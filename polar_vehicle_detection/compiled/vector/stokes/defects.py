"""Finds and repairs dead, hot and flickering pixels from one frame alone.

Pixels two apart share an analyser, and are called peers here. The ring `faults` has two planes:
what is wrong with each reading, and whether it is still wrong.
"""

import numpy as np

from ...jit import inlined, part
from ..lanes import LANES, Lanes, Pointer, address, in_any_lane, load, load_within, store, where
from .rings import row

OUTLIER_SIGMAS = 5.0  # Gaussian noise goes so far in under one pixel of a million
# Optics spread at least this share of a true point source into the adjacent pixels.
MIN_SPREAD = 0.12
FAULT, LOST = 0, 1
# Behind crossed polarisers zero is a true reading, so a zero that stays is not lost.
CLIPPED, ZERO, BAD = 1, 1, 2
FILL_REACH, OUTLIER_REACH = 2, 3  # rows


@inlined
def mirrored(index: int, offset: int, size: int) -> int:
    """Return index + offset, or index - offset where that is outside the picture."""
    if 0 <= index + offset < size:
        return index + offset
    return index - offset if 0 <= index - offset < size else index


@part
def reflect(values: Pointer, width: int) -> None:
    """Continue a row by three pixels at each end, each with a peer's value."""
    for k in range(1, 4):
        inward = k if k < width else k % 2 % width
        values[-k], values[width - 1 + k] = values[inward], values[width - 1 - inward]


@part
def note_faults(
    values: Pointer,
    faults: np.ndarray,
    y: int,
    width: int,
    bad: np.ndarray,
    zero_is_dead: bool,
    clipping: float,
) -> None:
    """Note the faults of a row of raw readings. `bad` may be empty."""
    fault, lost, listed = row(faults, y, FAULT), row(faults, y, LOST), address(bad, (y, 0))
    zero, listed_width = ZERO if zero_is_dead else 0, bad.shape[1]
    for x in range(0, width, LANES):
        value = load(values, x)
        kind, loss = where(value == 0, zero, 0), where(value >= clipping, CLIPPED, 0)
        if listed_width:
            known = load_within(listed, x, width) * BAD
            kind, loss = max(kind, known), max(loss, known)
        store(fault, x, kind)
        store(lost, x, loss)
    reflect(fault, width)


@part
def fill_faults(mosaic: np.ndarray, faults: np.ndarray, y: int, height: int, width: int) -> None:
    """Fill a row's zero and bad readings from better peers.

    A pixel needs such peers on both sides along one line, so dead rows, columns and clumps of
    up to 2x2 are filled, and larger areas are not made up. The smoothest such line is used.
    """
    up, down = mirrored(y, -2, height), mirrored(y, 2, height)
    values, above, below = row(mosaic, y, 0), row(mosaic, up, 0), row(mosaic, down, 0)
    fault, lost = row(faults, y, FAULT), row(faults, y, LOST)
    fault_above, fault_below = row(faults, up, FAULT), row(faults, down, FAULT)
    for x in range(0, width, LANES):
        kind = load(fault, x)
        if in_any_lane(kind > 0):
            a, b, c, d = load(values, x - 2), load(values, x + 2), load(above, x), load(below, x)
            across = max(load(fault, x - 2), load(fault, x + 2)) < kind
            along = max(load(fault_above, x), load(fault_below, x)) < kind
            smoother = abs(c - d) < where(across, abs(a - b), 3e38)
            filled = where(across, (a + b) * 0.5, load(values, x))
            store(values, x, where(along & smoother, (c + d) * 0.5, filled))
            store(lost, x, where(across | along, 0, load(lost, x)))
    reflect(values, width)


@inlined
def _excursion(values: Pointer, above: Pointer, below: Pointer, x: int) -> tuple[Lanes, Lanes]:
    """Return the value less the median of its peers, and the gap between their middle two."""
    a, b, c, d = load(values, x - 2), load(values, x + 2), load(above, x), load(below, x)
    first, second = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return load(values, x) - 0.5 * (first + second), abs(first - second)


@inlined
def _with_peers(mosaic: np.ndarray, y: int, height: int) -> tuple[Pointer, Pointer, Pointer]:
    up, down = mirrored(y, -2, height), mirrored(y, 2, height)
    return row(mosaic, y, 0), row(mosaic, up, 0), row(mosaic, down, 0)


@part
def repair_outliers(
    mosaic: np.ndarray, lost: Pointer, y: int, height: int, width: int, noise: float
) -> None:
    """Give a row's outliers the median of their peers, unless they spread along both axes."""
    margin = OUTLIER_SIGMAS * noise
    values, above, below = _with_peers(mosaic, y, height)
    upper = _with_peers(mosaic, mirrored(y, -1, height), height)
    lower = _with_peers(mosaic, mirrored(y, 1, height), height)
    for x in range(0, width, LANES):
        excursion, gap = _excursion(values, above, below, x)
        outlying = abs(excursion) > margin + 2 * gap
        if in_any_lane(outlying):
            sign = where(excursion < 0, -1, 1)
            left = _excursion(values, above, below, x - 1)[0] * sign
            right = _excursion(values, above, below, x + 1)[0] * sign
            up = _excursion(upper[0], upper[1], upper[2], x)[0] * sign
            down = _excursion(lower[0], lower[1], lower[2], x)[0] * sign
            # Noise must not pass for spread.
            least = MIN_SPREAD * abs(excursion) + 0.25 * margin
            alone = outlying & (min(max(left, right), max(up, down)) < least)
            if in_any_lane(alone):
                store(values, x, load(values, x) - where(alone, excursion, 0))
                # A clipped pixel that is no lone fault is part of a hot object, and stays lost.
                store(lost, x, where(alone & (load(lost, x) < BAD), 0, load(lost, x)))
    reflect(values, width)
