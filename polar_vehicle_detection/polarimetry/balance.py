"""Gain and offset errors between the four analysers of an uncalibrated camera.

No light can make i0 + i90 differ from i45 + i135, so that difference is the camera's own, and is
always removed. The same kind of error in i0 - i90 or i45 - i135 looks like polarisation that
fills the scene. It is removed only as far as the first error shows the camera to be that uneven.
"""

import numpy as np

from polar_vehicle_detection.compiled.vector.stokes.cells import FAR, NEAR
from polar_vehicle_detection.polarimetry.samples import MAD_TO_SIGMA, MIN_SAMPLES, quantile

# Of two errors of the same spread, one is over ten times the other in one case of sixteen.
MAX_RATIO = 10.0
SIGNIFICANT_SIGMAS = 4.0
WINDOW = (1, 2, 3, 4)  # a cell and the pixels around it
_SHIFT = np.array([[0, NEAR, 0, FAR], [FAR, 0, NEAR, 0]])
_CELL_FROM_WINDOW = np.kron(_SHIFT, _SHIFT) / 4
_MEAN = np.ones((1, 4))


def analyser_errors(windows: np.ndarray, patterns: np.ndarray, polarised_too: bool) -> np.ndarray:
    """Return a slope and an intercept against the cell's mean, for each of three patterns.

    `windows` are (16, N) samples. `patterns` are the two carriers, then the one that light cannot
    make. Each line goes through the medians of the darkest and brightest thirds of the picture.
    """
    lines, count = np.zeros((3, 2)), windows.shape[1]
    if count < MIN_SAMPLES:
        return lines
    values = (np.concatenate([patterns, _MEAN]) @ _CELL_FROM_WINDOW).astype(np.float32) @ windows
    means = np.sort(values[3])
    dark = values.compress(values[3] <= means[count // 3], axis=1)
    bright = values.compress(values[3] >= means[count - 1 - count // 3], axis=1)
    (*firsts, low), (*lasts, high) = (quantile(third, 0.5).tolist() for third in (dark, bright))
    sigma = MAD_TO_SIGMA * float(quantile(np.abs(bright[2] - lasts[2]), 0.5))
    # The standard error of a median is 1.25 sigma / sqrt(n).
    margin = SIGNIFICANT_SIGMAS * 1.25 * sigma / (2 * count / 3) ** 0.5
    max_level = MAX_RATIO * max(abs(firsts[2] + lasts[2]) / 2 - margin, 0)
    max_rise = MAX_RATIO * max(abs(lasts[2] - firsts[2]) - 2 * margin, 0)
    for k in (0, 1, 2) if polarised_too else (2,):
        level = min(max((firsts[k] + lasts[k]) / 2, -max_level), max_level)
        rise = min(max(lasts[k] - firsts[k], -max_rise), max_rise)
        slope = rise / (high - low) if abs(rise) < 0.25 * (high - low) else 0.0
        lines[k] = slope, level - slope * (low + high) / 2
    return lines
