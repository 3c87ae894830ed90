"""Finds and repairs dead, hot and flickering pixels from one frame alone.

Pixels two apart share an analyser, and are called peers here.
"""

import numpy as np

from polar_vehicle_detection.polarimetry.jit import MAD_TO_SIGMA, F, kernel, quantile

OUTLIER_SIGMAS = 5.0
# Optics spread at least this share of a true point source into the adjacent pixels.
MIN_SPREAD = 0.12


@kernel
def pixel_noise(mosaic: np.ndarray, points: np.ndarray) -> float:
    """Return one pixel's noise, from mixed differences of peers; at least the rounding noise."""
    differences = np.zeros(len(points) + 1)
    step, level = 1e30, 1e-12
    for k in range(len(points)):
        y, x = points[k, 0], points[k, 1]
        differences[k] = abs(
            (mosaic[y, x] - mosaic[y, x + 2]) - (mosaic[y + 2, x] - mosaic[y + 2, x + 2])
        )
        level = max(level, abs(mosaic[y, x]))
        if 0 < differences[k] < step:
            step = differences[k]
    changed = np.count_nonzero(differences) > 0.1 * len(points)
    rounding = step / np.sqrt(12) if changed else 0.0
    return max(MAD_TO_SIGMA * quantile(differences, 0.5) / 2, rounding, 1e-6 * level)


@kernel
def _mirrored(index: int, offset: int, size: int) -> int:
    """Return index + offset, or index - offset where that is outside the picture."""
    for candidate in (index + offset, index - offset):
        if 0 <= candidate < size:
            return candidate
    return index


@kernel
def _peers(mosaic: np.ndarray, y: int, x: int) -> tuple[float, float, float, float]:
    height, width = mosaic.shape
    return (
        mosaic[y, _mirrored(x, -2, width)],
        mosaic[y, _mirrored(x, 2, width)],
        mosaic[_mirrored(y, -2, height), x],
        mosaic[_mirrored(y, 2, height), x],
    )


@kernel
def _excursion(value: float, a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """Return the value less the median of four others, and the gap between their middle two."""
    first, second = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return value - F(0.5) * (first + second), abs(first - second)


@kernel
def _is_outlier(value: float, a: float, b: float, c: float, d: float, margin: float) -> bool:
    excursion, gap = _excursion(value, a, b, c, d)
    return abs(excursion) > margin + F(2) * gap


@kernel
def _excursion_at(mosaic: np.ndarray, y: int, x: int) -> float:
    a, b, c, d = _peers(mosaic, y, x)
    return _excursion(mosaic[y, x], a, b, c, d)[0]


@kernel
def _repair_if_alone(mosaic: np.ndarray, y: int, x: int, margin: float) -> None:
    """Repair an outlier, unless it spreads along both axes, or its peers continue it as a line."""
    height, width = mosaic.shape
    a, b, c, d = _peers(mosaic, y, x)
    if not _is_outlier(mosaic[y, x], a, b, c, d, margin):
        return
    excursion = _excursion_at(mosaic, y, x)
    across, down = 0.0, 0.0
    for offset in (-1, 1):
        across = max(across, _excursion_at(mosaic, y, _mirrored(x, offset, width)) / excursion)
        down = max(down, _excursion_at(mosaic, _mirrored(y, offset, height), x) / excursion)
    # Noise must not pass for spread.
    if min(across, down) < MIN_SPREAD + 0.25 * margin / abs(excursion):
        mosaic[y, x] -= excursion


@kernel
def repair_outliers(mosaic: np.ndarray, noise: float) -> None:
    """Replace each lone outlier by the median of its peers, in place."""
    height, width = mosaic.shape
    margin = F(OUTLIER_SIGMAS * noise)
    inner = max(width - 4, 0)
    words = np.zeros(inner // 8 + 1, np.uint64)  # lets the scan skip eight flags at once
    flags = words.view(np.uint8)
    for y in range(height):
        row = mosaic[y]
        above, below = mosaic[_mirrored(y, -2, height)], mosaic[_mirrored(y, 2, height)]
        for x in range(inner):
            flags[x] = _is_outlier(
                row[x + 2], row[x], row[x + 4], above[x + 2], below[x + 2], margin
            )
        for word in range(words.size):
            if words[word]:
                for x in range(8 * word, 8 * word + 8):
                    if flags[x]:
                        _repair_if_alone(mosaic, y, x + 2, margin)
        for x in (0, 1, width - 2, width - 1):
            _repair_if_alone(mosaic, y, x, margin)


@kernel
def repair_listed(mosaic: np.ndarray, bad: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """Fill the listed flat indices from peers outside `bad`; return those that could not be.

    A pixel needs good peers on both sides along one line, so dead rows, columns and clumps of
    up to 2x2 are filled, and larger areas are not made up. The smoothest such line is used.
    """
    height, width = mosaic.shape
    filled = np.zeros(listed.size, np.bool_)
    for k in range(listed.size):
        y, x = divmod(listed[k], width)
        smallest_gap = 0.0
        for down, across in ((0, 2), (2, 0)):
            y1, y2 = _mirrored(y, -down, height), _mirrored(y, down, height)
            x1, x2 = _mirrored(x, -across, width), _mirrored(x, across, width)
            if bad[y1, x1] or bad[y2, x2]:
                continue
            gap = abs(mosaic[y1, x1] - mosaic[y2, x2])
            if not filled[k] or gap < smallest_gap:
                mosaic[y, x] = (mosaic[y1, x1] + mosaic[y2, x2]) / 2
                filled[k], smallest_gap = True, gap
    return listed[~filled]
