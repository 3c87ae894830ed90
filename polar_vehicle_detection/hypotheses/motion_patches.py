"""Lucas-Kanade matching of small patches that loom, and the choice of patches to follow.

Unlike OpenCV's tracker, this one scales the patch, ignores its gain and offset, works on more
than 8 bits, and says how uncertain each match is in each direction.
"""

import cv2
import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel, inlined, kernel

SIDE = 8
AREA = SIDE * SIDE
HALF = (SIDE - 1) / 2
LEVELS = 4
BORDER = 16
MAX_ITERATIONS = 8
EDGE_SHARE = 0.04


def pyramid(pixels: np.ndarray, levels: int = LEVELS) -> tuple[np.ndarray, ...]:
    """Return the picture at halving scales, each with a border of `BORDER` pixels."""
    scales = [pixels]
    for _ in range(levels - 1):
        scales.append(cv2.pyrDown(scales[-1]))
    bordered = [
        cv2.copyMakeBorder(scale, BORDER, BORDER, BORDER, BORDER, cv2.BORDER_REPLICATE)
        for scale in scales
    ]
    # Numba compiles anew for each length of tuple, so short ones are filled up.
    return tuple(bordered + bordered[-1:] * (LEVELS - levels))


@inlined
def _inside(picture: np.ndarray, x: float, y: float, reach: float) -> bool:
    return reach <= x < picture.shape[1] - reach - 2 and reach <= y < picture.shape[0] - reach - 2


@inlined
def _cut(picture: np.ndarray, x: float, y: float, pitch: float, patch: np.ndarray) -> None:
    """Sample a square patch around (x, y), with `pitch` pixels between samples."""
    side = np.uint64(patch.shape[0])
    one = np.uint64(1)  # unsigned indices spare Numba its check for negative ones
    first_x, first_y = x - pitch * (side - 1) / 2, y - pitch * (side - 1) / 2
    for column in range(side):
        left = np.uint64(first_x + pitch * column)
        across = np.float32(first_x + pitch * column - left)
        for row in range(side):
            top = np.uint64(first_y + pitch * row)
            down = np.float32(first_y + pitch * row - top)
            upper, lower = picture[top, left], picture[top + one, left]
            upper += across * (picture[top, left + one] - upper)
            lower += across * (picture[top + one, left + one] - lower)
            patch[row, column] = upper + down * (lower - upper)


@inlined
def _shift(picture: np.ndarray, x: float, y: float, patch: np.ndarray) -> None:
    """Sample a flattened patch around (x, y). All samples share their weights, so it is fast."""
    left, top, one = np.uint64(x - HALF), np.uint64(y - HALF), np.uint64(1)
    across, down = np.float32(x - HALF - left), np.float32(y - HALF - top)
    for row in range(SIDE):
        for column in range(SIDE):
            r, c = top + np.uint64(row), left + np.uint64(column)
            upper = picture[r, c] + across * (picture[r, c + one] - picture[r, c])
            lower = picture[r + one, c] + across * (picture[r + one, c + one] - picture[r + one, c])
            patch[row * SIDE + column] = upper + down * (lower - upper)


@kernel
def match_patches(
    before: tuple[np.ndarray, ...],
    after: tuple[np.ndarray, ...],
    points: np.ndarray,
    guesses: np.ndarray,
    growths: np.ndarray,
    levels: int,
) -> np.ndarray:
    """Find each point of one pyramid in the next, where its patch is `growths` times as large.

    Each row holds x, y, the mismatch (1 - correlation; 1 if lost), the xx, xy and yy terms of the
    covariance s^2 (G'G)^-1, for patch gradients G and residual variance s^2, and how much of a
    corner the patch is: its mean squared gradient in the weakest direction, less an edge's.
    """
    matches = np.ones((len(points), 7))
    wide = np.empty((SIDE + 2, SIDE + 2), np.float32)
    patch, seen = np.empty(AREA, np.float32), np.empty(AREA, np.float32)
    gx, gy = np.empty(AREA, np.float32), np.empty(AREA, np.float32)
    zero, half, share = np.float32(0), np.float32(0.5), np.float32(1 / AREA)
    for level in range(levels - 1, -1, -1):
        first, second, scale = before[level], after[level], 0.5**level
        for n in range(len(points)):
            if level == levels - 1:
                matches[n, 0], matches[n, 1] = guesses[n, 0], guesses[n, 1]
            x, y = points[n, 0] * scale + BORDER, points[n, 1] * scale + BORDER
            if not _inside(first, x, y, (HALF + 1) / growths[n]):
                continue
            _cut(first, x, y, 1 / growths[n], wide)
            for row in range(SIDE):
                for column in range(SIDE):
                    k = row * SIDE + column
                    patch[k] = wide[row + 1, column + 1]
                    gx[k] = half * (wide[row + 1, column + 2] - wide[row + 1, column])
                    gy[k] = half * (wide[row + 2, column + 1] - wide[row, column + 1])
            mean = mean_x = mean_y = xx = xy = yy = energy = own_x = own_y = zero
            for k in range(AREA):
                mean += patch[k] * share
                mean_x += gx[k] * share
                mean_y += gy[k] * share
            for k in range(AREA):
                patch[k] -= mean
                gx[k] -= mean_x
                gy[k] -= mean_y
                xx += gx[k] * gx[k]
                xy += gx[k] * gy[k]
                yy += gy[k] * gy[k]
                energy += patch[k] * patch[k]
                own_x += gx[k] * patch[k]
                own_y += gy[k] * patch[k]
            if xx + yy < 1e-3 or energy < 1e-3:
                continue
            # Damping keeps a patch on a straight edge from sliding along it.
            damping = (0.01 if level else 0.001) * (xx + yy)
            hxx, hyy = xx + damping, yy + damping
            determinant = hxx * hyy - xy * xy
            x, y = matches[n, 0] * scale + BORDER, matches[n, 1] * scale + BORDER
            correlation = 0.0
            for _ in range(MAX_ITERATIONS):
                if not _inside(second, x, y, HALF):
                    correlation = 0.0
                    break
                _shift(second, x, y, seen)
                total = squares = shared = along_x = along_y = zero
                for k in range(AREA):
                    value = seen[k] - seen[0]
                    total += value
                    squares += value * value
                    shared += value * patch[k]
                    along_x += value * gx[k]
                    along_y += value * gy[k]
                gain = np.sqrt(energy / max(float(squares - total * total * share), 1e-3))
                correlation = gain * shared / energy
                error_x, error_y = gain * along_x - own_x, gain * along_y - own_y
                dx = (hyy * error_x - xy * error_y) / determinant
                dy = (hxx * error_y - xy * error_x) / determinant
                # Central differences understate sharp edges, so a full step would overshoot.
                x, y = x - 0.8 * dx, y - 0.8 * dy
                if dx * dx + dy * dy < (0.02 if level else 0.001):
                    break
            if correlation < 0.5:
                continue
            matches[n, 0], matches[n, 1] = (x - BORDER) / scale, (y - BORDER) / scale
            if level == 0:
                variance = max(float(2 * (1 - correlation) * energy / AREA), 1.0) / determinant
                matches[n, 2], matches[n, 3] = 1 - correlation, variance * hyy
                matches[n, 4], matches[n, 5] = -variance * xy, variance * hxx
                spread = np.sqrt((xx - yy) ** 2 + 4 * xy * xy)
                matches[n, 6] = ((xx + yy - spread) / 2 - EDGE_SHARE * (xx + yy)) / AREA
    return matches


@exact_kernel
def best_corners(strength: np.ndarray, wanted: np.ndarray, cell: int, least: float) -> np.ndarray:
    """Return the strongest corner of each wanted cell that has one stronger than `least`."""
    corners = np.empty((wanted.size, 2))
    count, margin = 0, SIDE // 2
    height, width = strength.shape
    for row in range(wanted.shape[0]):
        for column in range(wanted.shape[1]):
            if not wanted[row, column]:
                continue
            best = least
            for y in range(max(row * cell, margin), min((row + 1) * cell, height - margin)):
                for x in range(
                    max(column * cell, margin), min((column + 1) * cell, width - margin)
                ):
                    if strength[y, x] > best:
                        best = strength[y, x]
                        corners[count, 0], corners[count, 1] = x, y
            count += best > least
    return corners[:count]
