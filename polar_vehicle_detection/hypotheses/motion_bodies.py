"""Grouping moving points into bodies, and giving each the outline of a vehicle."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from polar_vehicle_detection.hypotheses.motion_points import CELL_PX

MIN_POINTS = 3
VEHICLE_HEIGHT_M = 1.5
MARGIN_PX = 3


@dataclass(frozen=True)
class Body:
    """Something that moves, in the view's pixels."""

    box: np.ndarray
    velocity: np.ndarray  # of the box's four sides, in pixels a second
    score: float  # 0.5 and above is marked


def group(places: np.ndarray, flows: np.ndarray, reaches: np.ndarray) -> list[np.ndarray]:
    """Return the indices of each group of points that are within reach and move alike."""
    if len(places) < MIN_POINTS:
        return []
    first, second = cKDTree(places).query_pairs(reaches.max(), output_type="ndarray").T
    distance = np.hypot(*(places[first] - places[second]).T)
    speed = np.hypot(*flows.T)
    allowed = 0.5 + 0.03 * distance + 0.2 * np.minimum(speed[first], speed[second])
    linked = np.hypot(*(flows[first] - flows[second]).T) < allowed
    linked &= distance < np.minimum(reaches[first], reaches[second])
    # A chain of strays must not join a vehicle to something else: only well-linked points link.
    degree = np.bincount(np.append(first[linked], second[linked]), minlength=len(places))
    near = distance < 1.6 * CELL_PX
    linked &= near | (np.minimum(degree[first], degree[second]) >= 3)
    links = coo_array((linked[linked], (first[linked], second[linked])), (len(places),) * 2)
    labels = connected_components(links, directed=False)[1]
    return [np.flatnonzero(labels == n) for n in np.flatnonzero(np.bincount(labels) >= MIN_POINTS)]


def stands_up(places: np.ndarray, height_px: float) -> bool:
    """Tell whether points could be the lower part of a vehicle that is so high.

    The bonnet and shadows lie too flat, and bad matches string out along lines and kerbs.
    """
    thickness = np.sqrt(max(np.linalg.eigvalsh(np.cov(places.T))[0], 0))
    rows = np.sort(places[:, 1])
    rise = rows[-1] - rows[len(rows) // 10] + CELL_PX
    return bool(height_px > 0 and rise > 0.5 * height_px and thickness > 0.08 * height_px)


def find_bodies(
    points: np.ndarray,
    flows: np.ndarray,
    below_horizon_px: np.ndarray | None,
    camera_height_m: float,
    interval_s: float,
) -> list[Body]:
    """Return a body for each group of moving points that could be a vehicle.

    A vehicle whose wheels are d pixels below the horizon is d * (its height / the camera's) pixels
    high. Where the horizon is known, that completes the box upwards, since the top of a vehicle
    ahead flows like the far distance.
    """
    moving = np.flatnonzero(points["moving"])
    places = points["place"]
    heights = np.zeros(len(points))
    if below_horizon_px is not None:
        heights = below_horizon_px * VEHICLE_HEIGHT_M / camera_height_m
    reaches = np.clip(0.6 * heights[moving], 2.5 * CELL_PX, 4 * CELL_PX)
    bodies = []
    for members in group(places[moving], flows[moving], reaches):
        members = moving[members]
        (x1, y1), (x2, y2) = places[members].min(axis=0), places[members].max(axis=0)
        if below_horizon_px is not None:
            height = heights[members].max()
            if not stands_up(places[members], height):
                continue
            y1 = min(y1, y2 - height)
        box = np.array([x1, y1, x2, y2]) + 0.5 + MARGIN_PX * np.array([-1, -1, 1, 1])
        inside = ((places >= box[:2]) & (places <= box[2:])).all(axis=1)
        share = min(len(members) / (0.4 * inside.sum()), 1)
        score = share * len(members) / (len(members) + 2)
        bodies.append(Body(box, np.tile(flows[members].mean(axis=0), 2) / interval_s, score))
    return bodies
