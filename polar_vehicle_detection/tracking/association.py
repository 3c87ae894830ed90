"""Deciding which box belongs to which track."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from polar_vehicle_detection.tracking.box_filter import SHAPE_FROM_BOX, BoxFilter, sizes_of

TAIL_DEGREES = 4.0
# A pair is made if its cost is under these. A weak box must fit better, as there are more of them.
STRONG_GATE = 6.0
WEAK_GATE = -2.0
# A missed vehicle may have gone, so its track must not claim every newcomer near it.
MISSED_COST = 9.0
MISSED_S = 0.2


def costs(table: np.ndarray, boxes: np.ndarray, box_filter: BoxFilter) -> np.ndarray:
    """Return the (tracks, boxes) negative log likelihoods, with lengths in box sizes.

    Unlike overlap, a likelihood finds a fast vehicle on its second frame and a hidden one where it
    comes out. Student's t forgives the one edge that jumps when a vehicle is partly hidden.
    """
    expected, shapes = table["box_mean"][:, :, 0], boxes @ SHAPE_FROM_BOX
    variance = table["box_covariance"][:, :, 0, 0] + box_filter.variance(expected)
    surprise = (shapes - expected[:, None]) ** 2 / (TAIL_DEGREES * variance[:, None])
    spread = 0.5 * np.log((variance / sizes_of(expected) ** 2).prod(axis=1))
    spread -= MISSED_COST * np.expm1(-table["missed_s"] / MISSED_S)
    return (TAIL_DEGREES + 1) / 2 * np.log((1 + surprise).prod(axis=2)) + spread[:, None]


def assign(cost: np.ndarray, strong: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the pairs that together save most on their gates."""
    excess = np.minimum(cost - np.where(strong, STRONG_GATE, WEAK_GATE), 0)
    rows, columns = linear_sum_assignment(excess)
    made = excess[rows, columns] < 0
    return rows[made], columns[made]
