"""The noise of each cell's polarisation, measured on the frame itself.

variance = floor + leak * (intensity step across the cell)^2. The floor holds the sensor's noise
and fixed pattern; the leak depends on how sharp the optics are.
"""

import numpy as np

from polar_vehicle_detection.polarimetry.cells import PAD
from polar_vehicle_detection.polarimetry.jit import MAD_TO_SIGMA, F, kernel, quantile

# How far apart, in cells, two values must be to have independent errors.
RAW_LAG, SMOOTHED_LAG = 2, PAD
EDGE_SHARE = 0.1


@kernel
def _step_squared(before: float, here: float, after: float) -> float:
    return (here - before) * (here - before) + (after - here) * (after - here)


@kernel
def _step_at(mean: np.ndarray, y: int, x: int, across: float) -> float:
    sideways = _step_squared(mean[y, x - 1], mean[y, x], mean[y, x + 1])
    upright = _step_squared(mean[y - 1, x], mean[y, x], mean[y + 1, x])
    return across * sideways + (1 - across) * upright


@kernel
def fit_variance(
    mean: np.ndarray, carrier: np.ndarray, across: float, points: np.ndarray
) -> tuple[float, float]:
    """Return the floor and the leak, from pairs of cells in flat parts and at the edges.

    `across` is the share of the leak that comes from steps along a row.
    """
    if len(points) < 32:
        return 0.0, 0.0
    steps, squares = np.empty(len(points)), np.empty(len(points))
    for k in range(len(points)):
        y, x = points[k, 0] + PAD, points[k, 1] + PAD
        y2, x2 = y + RAW_LAG, x + RAW_LAG
        steps[k] = (_step_at(mean, y, x, across) + _step_at(mean, y2, x2, across)) / 2
        squares[k] = (carrier[y, x] - carrier[y2, x2]) ** 2 / 2
    floor = MAD_TO_SIGMA**2 * quantile(squares[steps <= quantile(steps, 0.5)], 0.5)
    edges = steps > quantile(steps, 1 - EDGE_SHARE)
    if not edges.any():
        return floor, 0.0
    return floor, quantile((MAD_TO_SIGMA**2 * squares[edges] - floor) / steps[edges], 0.5)


@kernel
def fill_precision(
    mean: np.ndarray, across: float, floor: float, leak: float, out: np.ndarray
) -> None:
    """Write 1 / variance inside the border of `out`."""
    sideways, upright, base = F(leak * across), F(leak * (1 - across)), F(floor)
    for y in range(PAD, mean.shape[0] - PAD):
        above, row, below = mean[y - 1, PAD:], mean[y, PAD - 1 :], mean[y + 1, PAD:]
        target = out[y, PAD:]
        for x in range(mean.shape[1] - 2 * PAD):
            target[x] = F(1) / (
                base
                + sideways * _step_squared(row[x], row[x + 1], row[x + 2])
                + upright * _step_squared(above[x], row[x + 1], below[x])
            )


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
