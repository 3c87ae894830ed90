"""The noise of each cell's polarisation, measured on the frame itself.

variance = roughness^2 + LEAK (a^2 + b^2) + RIDGE_LEAK max(a b, 0), where a and b are how much
brighter the cell is than its two neighbours. Roughness is the local mean of how far
a cell stands out from both of its neighbours. It takes in the sensor's noise, fixed pattern and
fine texture, but not the edges of polarised patches, which only ever step one way.
"""

import cv2
import numpy as np

from polar_vehicle_detection.polarimetry.cells import PAD, extend_border
from polar_vehicle_detection.polarimetry.jit import MAD_TO_SIGMA, F, kernel, quantile

LEAK = F(0.012)
RIDGE_LEAK = F(0.15)  # a thin line or point leaks far more than a step of its height
# Smoothing starts along rows, where it gains precision but removes none of a level edge's leak.
ROW_LEAK = F(2.2 * LEAK)
STRIPE_TILES, STRIPE_MARGIN = (9, 9), 1.15  # white noise is seldom this much rougher one way
TILE = 4  # cells; roughness is averaged over 3x3 tiles
SMOOTHED_LAG = PAD  # cells this far apart have nearly independent errors


@kernel
def _tile_roughness(signal: np.ndarray, down: int, across: int) -> np.ndarray:
    height, width = signal.shape[0] - 2 * PAD, signal.shape[1] - 2 * PAD
    tiles = np.empty((-(-height // TILE), -(-width // TILE)), F)
    sums = np.empty(tiles.shape[1] * TILE, F)
    for tile_y in range(len(tiles)):
        sums[:] = 0
        rows = range(PAD + tile_y * TILE, PAD + min((tile_y + 1) * TILE, height))
        for y in rows:
            before, after = signal[y - down, PAD - across :], signal[y + down, PAD + across :]
            row = signal[y, PAD:]
            for x in range(width):
                a, b = row[x] - before[x], row[x] - after[x]
                sums[x] += max(min(a, b), -max(a, b), F(0))
        sums[width:] = sums[width - 1]
        target, share = tiles[tile_y], F(1 / (TILE * len(rows)))
        for x in range(target.size):
            target[x] = share * (sums[4 * x] + sums[4 * x + 1] + sums[4 * x + 2] + sums[4 * x + 3])
    return tiles


@kernel
def _spread_tiles(tiles: np.ndarray, out: np.ndarray) -> None:
    for x in range(tiles.size):
        for k in range(TILE):
            out[TILE * x + k] = tiles[x]


@kernel
def _fill_precision(
    mean: np.ndarray, down: int, across: int, floors: np.ndarray, out: np.ndarray
) -> None:
    floor, leak = np.empty(floors.shape[1] * TILE, F), ROW_LEAK if down else LEAK
    for y in range(PAD, mean.shape[0] - PAD):
        if (y - PAD) % TILE == 0:
            _spread_tiles(floors[(y - PAD) // TILE], floor)
        before, after = mean[y - down, PAD - across :], mean[y + down, PAD + across :]
        row, target = mean[y, PAD:], out[y, PAD:]
        for x in range(mean.shape[1] - 2 * PAD):
            a, b = row[x] - before[x], row[x] - after[x]
            target[x] = F(1) / (floor[x] + leak * (a * a + b * b) + RIDGE_LEAK * max(a * b, F(0)))


@kernel
def add_variance(precision: np.ndarray, tiles: np.ndarray) -> None:
    """Lower a padded precision by a variance for each tile."""
    extra = np.empty(tiles.shape[1] * TILE, F)
    for y in range(precision.shape[0] - 2 * PAD):
        if y % TILE == 0:
            _spread_tiles(tiles[y // TILE], extra)
        row = precision[y + PAD, PAD:]
        for x in range(precision.shape[1] - 2 * PAD):
            row[x] /= F(1) + row[x] * extra[x]


def weigh(
    work: np.ndarray,
    directions: tuple[tuple[int, int], ...],
    roughness_per_sigma: float,
    least_sigma: float,
) -> list[np.ndarray]:
    """From the padded mean and two signals in work[:3], write 1 / variance to work[3:].

    Each signal has a direction (down, across), along which intensity steps leak into it. Returns,
    for each signal and tile, the part of the variance that runs in stripes across that direction.
    """
    extend_border(work[0])
    stripes = []
    for k, (down, across) in enumerate(directions):
        extend_border(work[1 + k])
        rough = _tile_roughness(work[1 + k], down, across) / roughness_per_sigma
        floors = np.maximum(cv2.blur(rough, (3, 3)), least_sigma) ** 2
        _fill_precision(work[0], down, across, floors, work[3 + k])
        along = _tile_roughness(work[1 + k], across, -down) / roughness_per_sigma
        both, white = (cv2.blur(tiles, STRIPE_TILES) ** 2 for tiles in (rough, along))
        stripes.append(np.maximum(both - STRIPE_MARGIN * white, 0))
    return stripes


@kernel
def excess_variance(carrier: np.ndarray, precision: np.ndarray, points: np.ndarray) -> float:
    """Return how many times more distant cells differ than their precision says; at least 1.

    Smoothing removes less of stripes and blotches than of white noise, which this finds out.
    """
    if len(points) < 256:
        return 1.0
    ratios = np.empty(len(points))
    for k in range(len(points)):
        y, x = points[k, 0] + PAD, points[k, 1] + PAD
        y2, x2 = y + SMOOTHED_LAG, x + SMOOTHED_LAG
        variance = 1 / precision[y, x] + 1 / precision[y2, x2]
        ratios[k] = (carrier[y, x] - carrier[y2, x2]) ** 2 / variance
    return max(1.0, MAD_TO_SIGMA**2 * quantile(ratios, 0.5))


@kernel
def fill_sigma(precision: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Write sqrt(sum of weight / precision) over the two carriers, without the border."""
    first, second = F(weights[0]), F(weights[1])
    for y in range(out.shape[0]):
        a, b, target = precision[0, y + PAD, PAD:], precision[1, y + PAD, PAD:], out[y]
        for x in range(target.size):
            target[x] = np.sqrt(first / a[x] + second / b[x])
