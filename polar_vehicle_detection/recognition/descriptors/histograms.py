"""Histograms in the cells of each window of a sheet, and their normalisation by blocks."""

import numpy as np

from polar_vehicle_detection.compiled.jit import F, kernel
from polar_vehicle_detection.recognition.descriptors.sheets import SIDE

PIXEL_CENTRES = (np.arange(SIDE) + 0.5) / SIDE


def angle_bins(angle_deg: np.ndarray, count: int, start_deg: float = 0) -> np.ndarray:
    """Return the bin of each angle, which is not negative, in a half turn from `start_deg`."""
    return _wrapped_bins(angle_deg, F(-start_deg % 180), F(count / 180), count)


@kernel
def _wrapped_bins(values: np.ndarray, shift: float, gain: float, count: int) -> np.ndarray:
    bins = np.empty(values.shape, np.uint16)
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            index = np.int32((values[y, x] + shift) * gain)
            index -= count * (index >= count)
            bins[y, x] = index - count * (index >= count)
    return bins


def cell_histograms(
    bins: np.ndarray, weights: np.ndarray, corners: np.ndarray, count: int, cells: int
) -> np.ndarray:
    """Return (N, cells, cells, count), in which each pixel adds its weight to its own cell."""
    return _accumulate(bins, weights, corners, count, (PIXEL_CENTRES * cells).astype(np.uint16))


@kernel
def _accumulate(
    bins: np.ndarray, weights: np.ndarray, corners: np.ndarray, count: int, cell: np.ndarray
) -> np.ndarray:
    cells = cell[-1] + 1
    result = np.zeros((len(corners), cells, cells, count), np.float32)
    for window in range(len(corners)):
        left, top = corners[window]
        for y in range(SIDE):
            target = result[window, cell[y]]
            row_bins, row_weights = bins[top + y, left:], weights[top + y, left:]
            for x in range(SIDE):
                target[cell[x], row_bins[x]] += row_weights[x]
    return result


def oriented_histograms(
    bins: np.ndarray, weights: np.ndarray, corners: np.ndarray, count: int, cells: int
) -> np.ndarray:
    """Share each pixel among the four nearest cell centres, and normalise by blocks, as in HOG."""
    distances = np.abs(PIXEL_CENTRES * cells - 0.5 - np.arange(cells)[:, None])
    profiles = np.maximum(1 - distances, 0).astype(F)
    return block_normalised(weighted_histograms(bins, weights, corners, count, profiles))


@kernel
def weighted_histograms(
    bins: np.ndarray, weights: np.ndarray, corners: np.ndarray, count: int, profiles: np.ndarray
) -> np.ndarray:
    """Return h[n, j, k, b], the sum of weight * profiles[j, y] * profiles[k, x] over bin b.

    The profiles are separable, so the windows of a row share the sums down each column.
    """
    cells = len(profiles)
    result = np.zeros((len(corners), cells, cells, count), np.float32)
    columns = np.empty((cells, count, bins.shape[1]), np.float32)
    summed_top = -1
    for window in range(len(corners)):
        left, top = corners[window]
        if top != summed_top:
            summed_top = top
            columns[:] = 0
            for j in range(cells):
                target = columns[j]
                for y in range(SIDE):
                    share, row_bins, row_weights = profiles[j, y], bins[top + y], weights[top + y]
                    if share > 0:
                        for x in range(len(row_bins)):
                            target[row_bins[x], x] += share * row_weights[x]
        for j in range(cells):
            for b in range(count):
                sums = columns[j, b, left:]
                for k in range(cells):
                    total = F(0)
                    for x in range(SIDE):
                        total += profiles[k, x] * sums[x]
                    result[window, j, k, b] = total
    return result


@kernel
def block_normalised(histograms: np.ndarray) -> np.ndarray:
    """Return each cell over the L2 norm of each of its four 2x2 blocks. Edge cells repeat."""
    windows, cells, _, count = histograms.shape
    result = np.empty((windows, cells, cells, 4, count), np.float32)
    energy = np.empty((cells, cells))
    for window in range(windows):
        energy[:] = 0
        for j in range(cells):
            for k in range(cells):
                for b in range(count):
                    energy[j, k] += np.float64(histograms[window, j, k, b]) ** 2
        for j in range(cells):
            for k in range(cells):
                for block in range(4):
                    row = min(max(j + block // 2 * 2 - 1, 0), cells - 1)
                    column = min(max(k + block % 2 * 2 - 1, 0), cells - 1)
                    total = energy[j, k] + energy[row, k] + energy[j, column] + energy[row, column]
                    gain = F(1 / np.sqrt(total + 1e-60))
                    for b in range(count):
                        result[window, j, k, block, b] = histograms[window, j, k, b] * gain
    return result.reshape(windows, -1)
