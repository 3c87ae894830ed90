"""Points spread evenly over the picture, each followed for as long as it can be."""

import math

import cv2
import numpy as np
from scipy.spatial import cKDTree

from polar_vehicle_detection.compiled.vector import patches

CELL_PX = 7  # about a patch, so that neighbouring points share few pixels
MIN_CORNER_STRENGTH = 1.0  # just above what the thumbnail's noise gives
MAX_MISMATCH = 0.2  # a correlation under 0.8 is usually another patch
GOOD_MISMATCH = 0.06  # a match this close is not worth a second search
MAX_SIGMA_PX = 0.7  # a vaguer match cannot show slow motion
POINT = np.dtype(
    [
        ("position", float, 2),
        ("velocity", float, 2),  # pixels a second, less the camera's turn
        ("looming", float),  # relative growth a second
        ("age", int),  # steps for which it has been followed
        ("residual_sum", float, 3),  # running sums of how it departs from a still point, in pixels
        ("model_error", float, 3),  # the sums of what errors in the model could explain
        ("variance", float, 2),  # of the residual_sum across and along the epipolar line
        ("hovering", float),  # running vote on whether the road shows beneath it
        ("moving", bool),
        ("on_road", bool),
    ],
    align=True,
)


def cell_centres(size: tuple[int, int]) -> np.ndarray:
    """Return the (rows, columns, 2) centres of the cells that each hold one point."""
    x, y = (np.arange(0, side, CELL_PX) + CELL_PX / 2 for side in size)
    return np.stack(np.meshgrid(x, y), axis=-1)


def seeded(points: np.ndarray, pixels: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the oldest point of each cell, and a new one in each `wanted` cell that is empty."""
    column, row = (points["position"] // CELL_PX).astype(int).T
    cells, oldest = np.unique(row * wanted.shape[1] + column, return_index=True)
    points = points.take(np.sort(oldest))
    empty = wanted.copy()
    empty.ravel()[cells] = False
    corners = patches.best_corners(
        cv2.cornerMinEigenVal(pixels, 5), empty, CELL_PX, MIN_CORNER_STRENGTH
    )
    both = np.zeros(len(points) + len(corners), POINT)
    both[: len(points)], both["position"][len(points) :] = points, corners
    return both


def follow(
    points: np.ndarray,
    before: tuple[np.ndarray, ...],
    after: tuple[np.ndarray, ...],
    turned: np.ndarray,
    road: tuple[np.ndarray, np.ndarray],
    interval_s: float,
) -> np.ndarray:
    """Return the matches of the points, as `match_patches` does.

    `turned` is where the expected turn alone takes them, and `road` the shift and growth that they
    would have on the road. A point first tries its own motion, or a neighbour's if it is new. If
    that fits poorly it tries the road's, and then a wide search.
    """
    places = np.ascontiguousarray(points["position"])
    known = np.flatnonzero(points["age"])
    matches = np.ones((len(points), patches.COLUMNS))

    def attempt(which: np.ndarray, shifts: np.ndarray, growths: np.ndarray, levels: int) -> None:
        found = patches.match_patches(
            before, after, places[which], turned[which] + shifts[which], growths[which], levels
        )
        # Repeated texture offers many matches, so a less likely guess must do clearly better.
        better = found[:, patches.MISMATCH] < 0.7 * matches[which, patches.MISMATCH]
        matches[which[better]] = found[better]

    shifts, growths = road
    if len(known):
        source = np.arange(len(points))
        new = points["age"] == 0
        source[new] = known[cKDTree(places[known], balanced_tree=False).query(places[new])[1]]
        last = np.clip(points["looming"][source] * interval_s, -0.25, 0.25)
        growths = (1 + last) / (1 - last * last)
        shifts = points["velocity"][source] * (interval_s * (1 + last) * growths)[:, None]
        attempt(np.arange(len(points)), shifts, growths, 2)
    attempt(
        np.flatnonzero((matches[:, patches.MISMATCH] > GOOD_MISMATCH) & (road[1] != 1)), *road, 1
    )
    attempt(
        np.flatnonzero(matches[:, patches.MISMATCH] > MAX_MISMATCH), shifts, growths, patches.LEVELS
    )
    return matches


def thickness(places: np.ndarray) -> float:
    """Return the standard deviation of points about the line that fits them best."""
    centred = places - places.sum(axis=0) / len(places)
    (xx, xy), (_, yy) = centred.T @ centred / (len(places) - 1)
    return math.sqrt(max(xx + yy - math.hypot(xx - yy, 2 * xy), 0) / 2)


def reliable(matches: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    inside = (
        (matches[:, patches.POSITION] >= 2) & (matches[:, patches.POSITION] <= np.subtract(size, 3))
    ).all(axis=1)
    sharp = matches[:, patches.XX] + matches[:, patches.YY] < MAX_SIGMA_PX**2
    return inside & sharp & (matches[:, patches.MISMATCH] < MAX_MISMATCH)
