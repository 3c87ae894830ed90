"""Lucas-Kanade matching of small patches that loom, and the choice of patches to follow.

Unlike OpenCV's tracker, this one scales the patch, ignores its gain and offset, works on more
than 8 bits, and says how uncertain each match is in each direction.
"""

import cv2
import numpy as np

from ..jit import F, exact_kernel, inlined, kernel
from .lanes import LANES, Lanes, Pointer, address, first_halves, lane_sum, load, store

SIDE = 8  # two rows of a patch fill the lanes
WIDE = SIDE + 2
AREA = SIDE * SIDE
HALF = (SIDE - 1) / 2
LEVELS = 4
BORDER = 16
MAX_ITERATIONS = 8
EDGE_SHARE = 0.04  # Harris's constant
# The columns of a match. `MISMATCH` is 1 - correlation, or 1 if the patch is lost. `CORNERNESS`
# is the mean squared gradient in the patch's weakest direction, less an edge's.
X, Y, MISMATCH, XX, XY, YY, CORNERNESS = range(7)
POSITION, COVARIANCE, COLUMNS = slice(X, Y + 1), slice(XX, YY + 1), 7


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
def _cut(
    picture: np.ndarray, x: float, y: float, pitch: float, rows: np.ndarray, wide: Pointer
) -> None:
    """Sample a square of side `WIDE` around (x, y), with `pitch` pixels between samples."""
    first_x, first_y = x - pitch * (WIDE - 1) / 2, y - pitch * (WIDE - 1) / 2
    start = int(first_x)
    for row in range(WIDE):
        top = int(first_y + pitch * row)
        upper, lower = address(picture, (top, start)), address(picture, (top + 1, start))
        down, blended = first_y + pitch * row - top, address(rows, (row, 0))
        for k in range(0, int(pitch * (WIDE - 1)) + 3, LANES):
            store(blended, k, load(upper, k) + down * (load(lower, k) - load(upper, k)))
    for column in range(WIDE):
        left = int(first_x + pitch * column)
        across = F(first_x + pitch * column - left)
        for row in range(WIDE):
            pair = address(rows, (row, left - start))
            wide[row * WIDE + column] = pair[0] + across * (pair[1] - pair[0])


@inlined
def _two_rows(values: Pointer, start: int, stride: int) -> Lanes:
    return first_halves(load(values, start), load(values, start + stride))


@inlined
def _template(wide: Pointer, patch: Pointer, gx: Pointer, gy: Pointer) -> tuple:
    """Fill the flat patch and its gradients, less their means; return sums of their products."""
    zero = 0 * load(wide, 0)
    mean = mean_x = mean_y = xx = xy = yy = energy = own_x = own_y = zero
    for k in range(0, AREA, LANES):
        at = (k // SIDE + 1) * WIDE + 1
        value = _two_rows(wide, at, WIDE)
        x = 0.5 * (_two_rows(wide, at + 1, WIDE) - _two_rows(wide, at - 1, WIDE))
        y = 0.5 * (_two_rows(wide, at + WIDE, WIDE) - _two_rows(wide, at - WIDE, WIDE))
        store(patch, k, value)
        store(gx, k, x)
        store(gy, k, y)
        mean, mean_x, mean_y = mean + value, mean_x + x, mean_y + y
    share = F(1 / AREA)
    means = lane_sum(mean) * share, lane_sum(mean_x) * share, lane_sum(mean_y) * share
    for k in range(0, AREA, LANES):
        value, x, y = load(patch, k) - means[0], load(gx, k) - means[1], load(gy, k) - means[2]
        store(patch, k, value)
        store(gx, k, x)
        store(gy, k, y)
        xx, xy, yy, energy = xx + x * x, xy + x * y, yy + y * y, energy + value * value
        own_x, own_y = own_x + x * value, own_y + y * value
    hessian = lane_sum(xx), lane_sum(xy), lane_sum(yy)
    return hessian, lane_sum(energy), lane_sum(own_x), lane_sum(own_y)


@inlined
def _compare(
    picture: np.ndarray, x: float, y: float, patch: Pointer, gx: Pointer, gy: Pointer
) -> tuple[float, float, float, float]:
    """Return the energy of the patch seen at (x, y), and its products with the three templates."""
    left, top, stride = int(x - HALF), int(y - HALF), picture.shape[1]
    across, down, corner = x - HALF - left, y - HALF - top, address(picture, (top, left))
    total = squares = shared = along_x = along_y = 0 * load(patch, 0)
    for k in range(0, AREA, LANES):
        at = k // SIDE * stride
        upper, lower = _two_rows(corner, at, stride), _two_rows(corner, at + stride, stride)
        upper = upper + across * (_two_rows(corner, at + 1, stride) - upper)
        lower = lower + across * (_two_rows(corner, at + stride + 1, stride) - lower)
        value = upper + down * (lower - upper) - corner[0]
        total, squares = total + value, squares + value * value
        shared = shared + value * load(patch, k)
        along_x, along_y = along_x + value * load(gx, k), along_y + value * load(gy, k)
    energy = lane_sum(squares) - lane_sum(total) * lane_sum(total) * F(1 / AREA)
    return energy, lane_sum(shared), lane_sum(along_x), lane_sum(along_y)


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

    The covariance is s^2 (G'G)^-1, for patch gradients G and residual variance s^2.
    """
    matches = np.ones((len(points), COLUMNS))
    rows, spare = np.zeros((WIDE, before[0].shape[1] + LANES), F), np.zeros((4, 2 * AREA), F)
    for level in range(levels - 1, -1, -1):
        first, second, scale = before[level], after[level], 0.5**level
        for n in range(len(points)):
            wide, patch = address(spare, (0, 0)), address(spare, (1, 0))
            gx, gy = address(spare, (2, 0)), address(spare, (3, 0))
            if level == levels - 1:
                matches[n, X], matches[n, Y] = guesses[n, 0], guesses[n, 1]
            x, y = points[n, 0] * scale + BORDER, points[n, 1] * scale + BORDER
            if growths[n] <= 0 or not _inside(first, x, y, (HALF + 1) / growths[n]):
                continue
            _cut(first, x, y, 1 / growths[n], rows, wide)
            (xx, xy, yy), energy, own_x, own_y = _template(wide, patch, gx, gy)
            if xx + yy < 1e-3 or energy < 1e-3:
                continue
            # Damping keeps a patch on a straight edge from sliding along it.
            damping = (0.01 if level else 0.001) * (xx + yy)
            hxx, hyy = xx + damping, yy + damping
            determinant = hxx * hyy - xy * xy
            x, y = matches[n, X] * scale + BORDER, matches[n, Y] * scale + BORDER
            correlation = 0.0
            for _ in range(MAX_ITERATIONS):
                if not _inside(second, x, y, HALF):
                    correlation = 0.0
                    break
                seen, shared, along_x, along_y = _compare(second, x, y, patch, gx, gy)
                gain = np.sqrt(energy / max(float(seen), 1e-3))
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
            matches[n, X], matches[n, Y] = (x - BORDER) / scale, (y - BORDER) / scale
            if level == 0:
                variance = max(float(2 * (1 - correlation) * energy / AREA), 1.0) / determinant
                matches[n, MISMATCH], matches[n, XX] = 1 - correlation, variance * hyy
                matches[n, XY], matches[n, YY] = -variance * xy, variance * hxx
                spread = np.sqrt((xx - yy) ** 2 + 4 * xy * xy)
                matches[n, CORNERNESS] = ((xx + yy - spread) / 2 - EDGE_SHARE * (xx + yy)) / AREA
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
