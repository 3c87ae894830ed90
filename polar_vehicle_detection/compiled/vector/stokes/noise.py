"""The noise of each cell's polarisation, measured on the frame itself.

variance = roughness^2 + LEAK (a^2 + b^2) + RIDGE_LEAK max(a b, 0), where a and b are how much
brighter the cell is than its two neighbours. Roughness is the local mean of how far
a cell stands out from both of its neighbours. It takes in the sensor's noise, fixed pattern and
fine texture, but not the edges of polarised patches, which only ever step one way.
"""

import numpy as np

from ...jit import inlined, kernel, part
from ..lanes import (
    LANES,
    Pointer,
    address,
    deinterleave,
    interleave,
    load,
    load_within,
    sqrt,
    store,
    store_within,
    where,
)
from .defects import mirrored
from .enlarging import repeat_cells
from .rings import clamped, new_ring, row

LEAK = 0.012  # of a squared intensity step; chosen on real frames with known polarisation
RIDGE_LEAK = 0.15  # a thin line or point leaks far more than a step of its height
# Smoothing starts along rows, where it gains precision but removes none of a level edge's leak.
ROW_LEAK = 2.2 * LEAK
STRIPE_REACH = 4  # tiles
STRIPE_MARGIN = 1.15  # white noise is seldom this much rougher one way
TILE = 4  # cells; roughness is averaged over 3x3 tiles
TILE_REACH = 2 * TILE  # rows of cells
SMOOTHED_LAG = 8  # cells this far apart have nearly independent errors
NO_PRECISION = 1e-13


@inlined
def tile_count(cells: int) -> int:
    return (cells + TILE - 1) // TILE


def new_tiles(height: int, width: int) -> np.ndarray:
    """Return room for each signal's roughness in its own direction, and then in the other."""
    return new_ring(tile_count(height), 4, tile_count(width))


@part
def add_roughness(
    cells: np.ndarray,
    sums: np.ndarray,
    tiles: np.ndarray,
    y: int,
    height: int,
    width: int,
    directions: np.ndarray,
) -> None:
    """Add a row of the two signals in `cells` to the ring `sums`, and that to `tiles` when full."""
    for plane in range(4):
        k, total = plane % 2, row(sums, 0, plane)
        down, across = directions[k, 0], directions[k, 1]
        if plane >= 2:
            down, across = across, -down
        here = row(cells, y, 1 + k)
        before = row(cells, clamped(y - down, height), 1 + k)
        after = row(cells, clamped(y + down, height), 1 + k)
        for x in range(0, width, LANES):
            a, b = load(here, x) - load(before, x - across), load(here, x) - load(after, x + across)
            rough = max(max(min(a, b), 0 - max(a, b)), 0)
            store(total, x, rough + load(total, x) if y % TILE else rough)
        if y % TILE == TILE - 1 or y == height - 1:
            for x in range(width, width + TILE):
                total[x] = total[width - 1]
            target, share = row(tiles, y // TILE, plane), 1 / (TILE * (y % TILE + 1))
            for x in range(0, width, TILE * LANES):
                a, b = deinterleave(load(total, x), load(total, x + LANES))
                c, d = deinterleave(load(total, x + 2 * LANES), load(total, x + 3 * LANES))
                even, odd = deinterleave(a + b, c + d)
                store(target, x // TILE, share * (even + odd))
            count = tile_count(width)
            target[-1] = target[mirrored(0, -1, count)]
            target[count] = target[mirrored(count - 1, 1, count)]


@part
def _floors(
    tiles: np.ndarray, floors: np.ndarray, y: int, height: int, width: int, scale: np.ndarray
) -> None:
    """Write the variance that each signal's roughness shows, for the row of tiles `y`."""
    count = tile_count(width)
    for k in range(2):
        above, below = row(tiles, mirrored(y, -1, height), k), row(tiles, mirrored(y, 1, height), k)
        here, target, halves = row(tiles, y, k), row(floors, 0, k), row(floors, 1, k)
        for x in range(0, count, LANES):
            total = load(above, x) + load(here, x) + load(below, x)
            for beside in (x - 1, x + 1):
                total = total + load(above, beside) + load(here, beside) + load(below, beside)
            sigma = max(total / (9 * scale[0]), scale[1])
            store(target, x, sigma * sigma)
        repeat_cells(target, halves, count)
        repeat_cells(halves, target, 2 * count)


@part
def weigh(
    cells: np.ndarray,
    tiles: np.ndarray,
    floors: np.ndarray,
    lost: Pointer,
    out: Pointer,
    y: int,
    height: int,
    width: int,
    directions: np.ndarray,
    scale: np.ndarray,
) -> None:
    """Write a row of the two signals that follow the mean in `cells`, and of their 1 / variance.

    Each signal has a direction (down, across), along which intensity steps leak into it. `scale`
    is the roughness of one sigma, and the least sigma. Rows must come in order.
    """
    if y % TILE == 0:
        _floors(tiles, floors, y // TILE, tile_count(height), width, scale)
    here, plane = row(cells, y, 0), cells.shape[2]
    for k in range(2):
        down, across = directions[k, 0], directions[k, 1]
        before = row(cells, clamped(y - down, height), 0)
        after = row(cells, clamped(y + down, height), 0)
        signal, floor, leak = row(cells, y, 1 + k), row(floors, 0, k), ROW_LEAK if down else LEAK
        for x in range(0, width, LANES):
            a, b = load(here, x) - load(before, x - across), load(here, x) - load(after, x + across)
            variance = load(floor, x) + leak * (a * a + b * b) + RIDGE_LEAK * max(a * b, 0)
            store(out, x + k * plane, load(signal, x))
            store(out, x + (2 + k) * plane, where(load(lost, x) > 0, NO_PRECISION, 1 / variance))
        for x in range(width, width + LANES):
            out[x + (2 + k) * plane] = 0


@inlined
def _reflected(index: int, size: int) -> int:
    return clamped(min(abs(index), 2 * (size - 1) - abs(index)), size)


@kernel
def find_stripes(
    tiles: np.ndarray, spare: np.ndarray, height: int, first: int, gain: float, out: np.ndarray
) -> None:
    """Write the (H, 2, W) variance that each signal has in stripes, from row `first` of tiles on.

    It is `gain` times the squared roughness in the signal's own direction, less that in the other.
    """
    width, gain = out.shape[2], gain / (2 * STRIPE_REACH + 1) ** 4
    for y in range(len(out)):
        for plane in range(4):
            sums = row(spare, 0, plane)
            for offset in range(-STRIPE_REACH, STRIPE_REACH + 1):
                source = row(tiles, _reflected(first + y + offset, height), plane)
                for x in range(0, width, LANES):
                    value = load(source, x)
                    store(sums, x, value if offset == -STRIPE_REACH else value + load(sums, x))
            for x in range(STRIPE_REACH):
                sums[-1 - x] = sums[_reflected(-1 - x, width)]
                sums[width + x] = sums[_reflected(width + x, width)]
        for k in range(2):
            own, other, target = row(spare, 0, k), row(spare, 0, 2 + k), address(out, (y, k, 0))
            for x in range(0, width, LANES):
                both, white = load(own, x - STRIPE_REACH), load(other, x - STRIPE_REACH)
                for beside in range(x + 1 - STRIPE_REACH, x + 1 + STRIPE_REACH):
                    both, white = both + load(own, beside), white + load(other, beside)
                excess = max(both * both - STRIPE_MARGIN * white * white, 0)
                store_within(target, x, width, gain * excess)


@kernel
def pair_ratios(
    probed: np.ndarray,
    points: np.ndarray,
    precision: np.ndarray,
    stripes: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each pair of probed cells' squared difference over the variance expected of it."""
    count = len(points)
    for k in range(2):
        for n in range(count):
            variance = 0.0
            for lag in (0, SMOOTHED_LAG):
                y, x = points[n, 0] + lag, points[n, 1] + lag
                variance += 1 / precision[k, y, x] + stripes[y // TILE, k, x // TILE]
            difference = probed[k, n] - probed[k, count + n]
            out[k, n] = difference * difference / variance


@kernel
def fill_sigma(
    precision: np.ndarray, stripes: np.ndarray, weights: np.ndarray, unit: float, out: np.ndarray
) -> None:
    """Write unit * sqrt(the sum over the carriers of weight * (1 / precision + stripes))."""
    height, width = out.shape
    first, second = weights[0], weights[1]
    for y in range(height):
        a, b = address(precision, (0, y, 0)), address(precision, (1, y, 0))
        c, d = address(stripes, (y // TILE, 0, 0)), address(stripes, (y // TILE, 1, 0))
        target, count = address(out, (y, 0)), stripes.shape[2]
        for x in range(0, width, TILE * LANES):
            more = first * load_within(c, x // TILE, count)
            more = more + second * load_within(d, x // TILE, count)
            for half, twice in enumerate(interleave(more, more)):
                for quarter, added in enumerate(interleave(twice, twice)):
                    k = x + (2 * half + quarter) * LANES
                    variance = first / load_within(a, k, width) + second / load_within(b, k, width)
                    store_within(target, k, width, unit * sqrt(variance + added))
