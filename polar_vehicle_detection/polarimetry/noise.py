"""The noise of each cell's polarisation, measured on the frame itself.

variance = (local roughness)^2 + LEAK * (intensity steps across the cell)^2. Roughness is how far
a cell stands out from both of its neighbours. It takes in the sensor's noise, fixed pattern and
fine texture, but not the edges of polarised patches, which only ever step one way.
"""

import cv2
import numpy as np

from polar_vehicle_detection.polarimetry.cells import PAD, extend_border
from polar_vehicle_detection.polarimetry.jit import MAD_TO_SIGMA, F, kernel, quantile

LEAK = F(0.012)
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
def _fill_precision(
    mean: np.ndarray, down: int, across: int, sigmas: np.ndarray, least: float, out: np.ndarray
) -> None:
    floor = np.empty(sigmas.shape[1] * TILE, F)
    for y in range(PAD, mean.shape[0] - PAD):
        if (y - PAD) % TILE == 0:
            tiles = sigmas[(y - PAD) // TILE]
            for x in range(tiles.size):
                for k in range(TILE):
                    floor[TILE * x + k] = max(tiles[x], F(least)) ** 2
        before, after = mean[y - down, PAD - across :], mean[y + down, PAD + across :]
        row, target = mean[y, PAD:], out[y, PAD:]
        for x in range(mean.shape[1] - 2 * PAD):
            a, b = row[x] - before[x], row[x] - after[x]
            target[x] = F(1) / (floor[x] + LEAK * (a * a + b * b))


def weigh(
    work: np.ndarray,
    directions: tuple[tuple[int, int], ...],
    roughness_per_sigma: float,
    least_sigma: float,
) -> None:
    """From the padded mean and two signals in work[:3], write 1 / variance to work[3:].

    Each signal has a direction (down, across), along which intensity steps leak into it.
    """
    extend_border(work[0])
    for k, direction in enumerate(directions):
        extend_border(work[1 + k])
        sigmas = cv2.blur(_tile_roughness(work[1 + k], *direction), (3, 3)) / roughness_per_sigma
        _fill_precision(work[0], *direction, sigmas, least_sigma, work[3 + k])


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
