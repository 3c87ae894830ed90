"""The fused kernel: each row of a mosaic goes through every step while it is in the cache.

A step works a few rows behind the one before it, as many as it must look ahead.
"""

from typing import NamedTuple

import numpy as np

from ...jit import inlined, kernel, part
from ..lanes import LANES, Pointer, address, load, load_within, store, store_within
from . import cells, defects, enlarging, noise
from .rings import PAD, clamped, new_ring, row
from .smoothing import LIMITS, smooth_row

# No row of cells depends on one further away than this. It is a whole number of tiles.
REACH = 28
REPAIR_LAG = defects.FILL_REACH + defects.OUTLIER_REACH
SMOOTHING_ROWS = 16


class Readings(NamedTuple):
    """A band of a frame, in one of three types, and its calibration. What is absent is empty."""

    narrow: np.ndarray  # uint8
    wide: np.ndarray  # uint16
    real: np.ndarray  # float32
    offset: np.ndarray
    gain: np.ndarray
    bad: np.ndarray


class Recipe(NamedTuple):
    zero_is_dead: bool
    clipping: float
    outlier_noise: float  # 0 if outliers are to stay
    mixing: np.ndarray  # see `cells.demodulate`
    directions: np.ndarray  # see `noise.weigh`
    scale: np.ndarray  # likewise
    passes: int
    steps: bool  # the thesis's method: one value for each cell
    to_stokes: np.ndarray  # 2x2, from the carriers
    terms: np.ndarray  # (row's parity, term, lane); see `enlarging.enlarge`


class Rings(NamedTuple):
    mosaic: np.ndarray
    faults: np.ndarray
    cells: np.ndarray
    lost: np.ndarray
    spread: np.ndarray
    sums: np.ndarray
    floors: np.ndarray
    tiles: np.ndarray
    smoothing: np.ndarray  # the rows that each pass has smoothed along
    spare: np.ndarray  # two rows in passing, and one of zeros
    polarised: np.ndarray
    sharp: np.ndarray

    @classmethod
    def for_cells(cls, height: int, width: int) -> "Rings":
        return cls(
            new_ring(64, 1, 2 * width),
            new_ring(8, 2, 2 * width),
            new_ring(16, 3, width),
            new_ring(16, 1, width),
            new_ring(16, 1, width),
            new_ring(1, 4, width),
            new_ring(2, 2, width),
            noise.new_tiles(height, width),
            new_ring(len(LIMITS) * SMOOTHING_ROWS, 4, width),
            new_ring(3, 4, width),
            new_ring(2, 2, width),
            new_ring(4, 4, width),
        )


class Results(NamedTuple):
    """Of the whole frame."""

    planes: tuple[np.ndarray, ...]  # I, Q and U
    valid: np.ndarray  # not lost
    physical: np.ndarray  # for each row
    precision: np.ndarray  # of the two carriers, in each cell
    probes: np.ndarray  # rows of y, x and a place in `probed`, sorted by y
    probed: np.ndarray  # the two carriers there


@inlined
def _convert(source: Pointer, target: Pointer, width: int) -> None:
    for x in range(0, width, LANES):
        store(target, x, load_within(source, x, width))


@part
def _calibrate(values: Pointer, offset: Pointer, gain: Pointer, width: int) -> None:
    for x in range(0, width, LANES):
        signal = load(values, x) - load_within(offset, x, width)
        store(values, x, signal * load_within(gain, x, width))


@inlined
def _smoothed(ring: np.ndarray, zeros: Pointer, step: int, y: int, height: int) -> Pointer:
    # Each pass goes round no more rows than it needs.
    place = step * SMOOTHING_ROWS + y % (2 * (1 << step) + 1)
    return address(ring, (place, 0, PAD)) if 0 <= y < height else zeros


@kernel
def reconstruct(
    readings: Readings,
    recipe: Recipe,
    rings: Rings,
    results: Results,
    size: tuple[int, int],
    origin: int,
    wanted: tuple[int, int],
) -> None:
    """Work through a band of `size` cells, which starts at the frame's row of cells `origin`.

    Only the `wanted` range of the frame's rows of cells is written.
    """
    narrow, wide, real, offset, gain, bad = readings
    mosaic, faults, signals, lost, spread, sums, floors, tiles, smoothing, spare = rings[:10]
    polarised, sharp = rings[10:]
    planes, valid, physical, precision, probes, probed = results
    zero_is_dead, clipping, outlier_noise, mixing, directions, scale, passes, steps = recipe[:8]
    to_stokes, terms = recipe[8:]
    (height, width), plane, probe = size, signals.shape[2], 0
    zeros, first, last = row(spare, 2, 0), wanted[0] - origin, wanted[1] - origin

    for newest in range(-REPAIR_LAG, height + REACH):
        for y in range(2 * newest + REPAIR_LAG + 1, 2 * newest + REPAIR_LAG + 3):
            if 0 <= y < 2 * height:
                values = row(mosaic, y, 0)
                if narrow.size:
                    _convert(address(narrow, (y, 0)), values, 2 * width)
                elif wide.size:
                    _convert(address(wide, (y, 0)), values, 2 * width)
                else:
                    _convert(address(real, (y, 0)), values, 2 * width)
                defects.note_faults(values, faults, y, 2 * width, bad, zero_is_dead, clipping)
                if gain.size:
                    _calibrate(values, address(offset, (y, 0)), address(gain, (y, 0)), 2 * width)
                defects.reflect(values, 2 * width)
            y -= defects.FILL_REACH
            if 0 <= y < 2 * height and (zero_is_dead or bad.size):
                defects.fill_faults(mosaic, faults, y, 2 * height, 2 * width)
            y -= defects.OUTLIER_REACH
            if 0 <= y < 2 * height and outlier_noise:
                losses = row(faults, y, defects.LOST)
                defects.repair_outliers(mosaic, losses, y, 2 * height, 2 * width, outlier_noise)

        if 0 <= newest < height:
            cells.demodulate(mosaic, signals, newest, height, width, mixing)
            cells.note_lost(faults, lost, newest, width)
        if 0 <= newest - 1 < height:
            noise.add_roughness(signals, sums, tiles, newest - 1, height, width, directions)
        y, carriers = newest - noise.TILE_REACH, row(spare, 0, 0)
        if 0 <= y < height:
            losses = row(spread, y, 0)
            cells.spread_lost(lost, losses, y, height, width)
            noise.weigh(
                signals, tiles, floors, losses, carriers, y, height, width, directions, scale
            )

        for step in range(passes):
            stride = 1 << step
            if 0 <= y < height:
                along = _smoothed(smoothing, zeros, step, y, height)
                smooth_row(carriers, carriers, carriers, stride, along, plane, width, step)
            y -= stride
            if 0 <= y < height:
                above = _smoothed(smoothing, zeros, step, y - stride, height)
                here = _smoothed(smoothing, zeros, step, y, height)
                below = _smoothed(smoothing, zeros, step, y + stride, height)
                smooth_row(above, here, below, 0, carriers, plane, width, step)

        if first <= y < last:
            for k in range(2):
                target = address(precision, (k, origin + y, 0))
                for x in range(0, width, LANES):
                    store_within(target, x, width, load(carriers, x + (2 + k) * plane))
            while probe < len(probes) and probes[probe, 0] <= origin + y:
                if probes[probe, 0] == origin + y:
                    for k in range(2):
                        probed[k, probes[probe, 2]] = carriers[probes[probe, 1] + k * plane]
                probe += 1
        if 0 <= y < height:
            enlarging.to_stokes(carriers, plane, polarised, width, to_stokes)

        if not steps:
            for k in range(2):
                if 0 <= y < height:
                    here = row(polarised, 0, k)
                    enlarging.sharpen(here, here, here, 1, row(sharp, y, 2 + k), width)
                if 0 <= y - 1 < height:
                    above = row(sharp, clamped(y - 2, height), 2 + k)
                    here, below = row(sharp, y - 1, 2 + k), row(sharp, clamped(y, height), 2 + k)
                    enlarging.sharpen(above, here, below, 0, row(sharp, y - 1, k), width)
            y -= 2
        if first <= y < last:
            if steps:
                enlarging.repeat_cells(row(signals, y, 0), row(spare, 1, 0), width)
            else:
                enlarging.split_rows(sharp, polarised, y, height, width)
            for k in range(2):
                source = row(polarised, 0 if steps else k, 0)
                values = row(spare, 1, 0) if steps else row(mosaic, 2 * y + k, 0)
                losses, out = row(spread, y, 0), 2 * (origin + y) + k
                physical[out] = enlarging.enlarge(
                    source, plane, values, losses, terms, steps, planes, valid, out
                )
