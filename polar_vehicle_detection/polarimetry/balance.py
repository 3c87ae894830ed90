"""Gain and offset errors between the four analysers of an uncalibrated camera.

No light can make i0 + i90 differ from i45 + i135, so that difference is the camera's own, and is
always removed. The same kind of error in i0 - i90 or i45 - i135 looks like polarisation that
fills the scene. It is removed only as far as the first error shows the camera to be that uneven.
"""

import numpy as np

from polar_vehicle_detection.polarimetry.cells import FAR, NEAR
from polar_vehicle_detection.polarimetry.jit import MAD_TO_SIGMA, kernel, quantile

# Of two errors of the same spread, one is over ten times the other in one case of sixteen.
MAX_RATIO = 10.0
SIGNIFICANT_SIGMAS = 4.0


@kernel
def _beyond(value: float, margin: float) -> float:
    return max(abs(value) - margin, 0.0)


@kernel
def analyser_errors(
    mosaic: np.ndarray, points: np.ndarray, patterns: np.ndarray, polarised_too: bool
) -> np.ndarray:
    """Return a slope and an intercept against the cell's mean, for each of three patterns.

    `patterns` are the two carriers, then the one that light cannot make. Each line goes through
    the medians of the darkest and brightest thirds of the picture.
    """
    lines = np.zeros((3, 2))
    if len(points) < 256:
        return lines
    values = np.zeros((4, len(points)))
    for k in range(len(points)):
        for pixel in range(4):
            row, column = divmod(pixel, 2)
            y, x = 2 * points[k, 0] + 2 + row, 2 * points[k, 1] + 2 + column
            y2, x2 = y + 2 - 4 * row, x + 2 - 4 * column
            shifted = NEAR * (NEAR * mosaic[y, x] + FAR * mosaic[y, x2]) + FAR * (
                NEAR * mosaic[y2, x] + FAR * mosaic[y2, x2]
            )
            for pattern in range(3):
                values[pattern, k] += patterns[pattern, pixel] * shifted / 4
            values[3, k] += shifted / 4
    mean = values[3]
    dark, bright = mean <= quantile(mean, 1 / 3), mean >= quantile(mean, 2 / 3)
    low, high = quantile(mean[dark], 0.5), quantile(mean[bright], 0.5)
    max_level, max_rise = 0.0, 0.0
    for pattern in (2, 1, 0):
        first, last = quantile(values[pattern][dark], 0.5), quantile(values[pattern][bright], 0.5)
        level, rise = (first + last) / 2, last - first
        if pattern == 2:
            sigma = MAD_TO_SIGMA * quantile(np.abs(values[2][bright] - last), 0.5)
            # The standard error of a median is 1.25 sigma / sqrt(n).
            margin = SIGNIFICANT_SIGMAS * 1.25 * sigma / np.sqrt(2 * len(points) / 3)
            max_level, max_rise = _beyond(level, margin), _beyond(rise, 2 * margin)
            if max_level == 0 and max_rise == 0:
                break
            max_level, max_rise = MAX_RATIO * max_level, MAX_RATIO * max_rise
        elif not polarised_too:
            break
        level, rise = min(max(level, -max_level), max_level), min(max(rise, -max_rise), max_rise)
        slope = rise / (high - low) if abs(rise) < 0.25 * (high - low) else 0.0
        lines[pattern, 0], lines[pattern, 1] = slope, level - slope * (low + high) / 2
    return lines
