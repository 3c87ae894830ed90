"""Deciding which box belongs to which track."""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment

from polar_vehicle_detection.compiled.jit import exact_kernel, exact_part
from polar_vehicle_detection.tracking.filters.box import HEIGHT, NOISE_SHARE, VALUE, WIDTH, size_px
from polar_vehicle_detection.tracking.screening import Found

TAIL_DEGREES = 4.0  # of Student's t
# A pair is made if its cost is under these. A weak box must fit better, as there are more of them.
STRONG_GATE = 6.0
WEAK_GATE = -2.0
# A missed vehicle may have gone, so its track must not claim every newcomer near it.
MISSED_COST = 9.0
MISSED_S = 0.2
# By the track's class and the box's. Detectors confuse people and riders, but not with vehicles.
CLASS_COSTS = np.array([[0, np.inf, np.inf], [np.inf, 0, 2], [np.inf, 2, 0]])
# Two vehicles cannot stand on one piece of road. Boxes do if their feet are level to this share of
# the taller one, the lower has this share of its height, and they have this much width in common.
LEVEL_FEET, LIKE_HEIGHTS, COMMON_WIDTH = 0.15, 0.6, 0.7
# Small savings, by which a pair is made only where neither has a better partner.
SAME_ROAD_SAVING, DUPLICATE_SHARE = 0.1, 1e-3
SAME_ROAD_S = 0.3  # a track that has been missed for longer may have left its place to another


@exact_part
def _on_same_road(first: np.ndarray, second: np.ndarray) -> bool:
    """Each is a shape: centre x, centre y, width and height."""
    taller = max(first[HEIGHT], second[HEIGHT])
    feet = first[1] - second[1] + (first[HEIGHT] - second[HEIGHT]) / 2
    narrower = min(first[WIDTH], second[WIDTH])
    common = (first[WIDTH] + second[WIDTH]) / 2 - abs(first[0] - second[0])
    alike = min(first[HEIGHT], second[HEIGHT]) > LIKE_HEIGHTS * taller
    return alike and abs(feet) < LEVEL_FEET * taller and common > COMMON_WIDTH * narrower


@exact_kernel
def duplicates_among(shapes: np.ndarray, found: Found) -> np.ndarray:
    """Return which vehicles' boxes stand on the same piece of road as a better one."""
    duplicate = np.zeros(len(shapes), np.bool_)
    for n in range(len(shapes)):
        for m in range(len(shapes)):
            if found.scores[m] > found.scores[n] and found.classes[m] == found.classes[n] == 0:
                duplicate[n] |= _on_same_road(shapes[n], shapes[m])
    return duplicate


@exact_kernel
def _excess_costs(
    table: np.ndarray, shapes: np.ndarray, found: Found, duplicate: np.ndarray, noise: float
) -> np.ndarray:
    """Return the (tracks, boxes) negative log likelihoods less their gates; at most zero.

    Unlike overlap, a likelihood finds a fast vehicle on its second frame and a hidden one where it
    comes out. Student's t forgives the one edge that jumps when a vehicle is partly hidden.
    With innovations y, their variances S in box sizes, and v degrees of freedom, the cost is
    sum(log S) / 2 + (v + 1) / 2 * sum(log(1 + y^2 / (v S))).
    """
    excess, scale, power = np.zeros((len(table), len(shapes))), np.zeros(4), (TAIL_DEGREES + 1) / 2
    for row in range(len(table)):
        mean, covariance, volume = table[row]["box_mean"], table[row]["box_covariance"], 1.0
        for k in range(4):
            variance = (
                covariance[k, VALUE, VALUE] + (noise * NOISE_SHARE[k] * size_px(mean, k)) ** 2
            )
            scale[k] = 1 / (TAIL_DEGREES * variance)
            volume *= variance / size_px(mean, k) ** 2
        base_cost = math.log(volume) / 2 - MISSED_COST * math.expm1(
            -table[row]["missed_s"] / MISSED_S
        )
        max_product = math.exp((STRONG_GATE - base_cost) / power)
        shape = mean[:, VALUE].copy()
        recent = table[row]["missed_s"] < SAME_ROAD_S and table[row]["object_class"] == 0
        for column in range(len(shapes)):
            product = 1.0
            for k in range(4):
                innovation = shapes[column, k] - mean[k, VALUE]
                product *= 1 + innovation * innovation * scale[k]
            if product < max_product:
                gate = STRONG_GATE if found.strong[column] else WEAK_GATE
                if not found.foreground_only[column]:
                    gate -= CLASS_COSTS[table[row]["object_class"], found.classes[column]]
                excess[row, column] = min(power * math.log(product) + base_cost - gate, 0.0)
            if (
                recent
                and found.strong[column]
                and found.classes[column] == 0
                and _on_same_road(shape, shapes[column])
            ):
                excess[row, column] -= SAME_ROAD_SAVING
            if duplicate[column]:
                excess[row, column] *= DUPLICATE_SHARE
    return excess


def assign(
    table: np.ndarray, shapes: np.ndarray, found: Found, duplicate: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the tracks' rows and boxes' indices of the pairs that save most on their gates."""
    excess = _excess_costs(table, shapes, found, duplicate, noise)
    rows, columns = linear_sum_assignment(excess)
    made = excess[rows, columns] < 0
    return rows[made], columns[made]
