"""Grouping moving points into bodies, and giving each the outline of a vehicle."""

import math
from dataclasses import dataclass

import numpy as np

from polar_vehicle_detection.compiled.jit import kernel
from polar_vehicle_detection.hypotheses.motion.points import CELL_PX, thickness

MIN_POINTS = 3  # one or two are usually bad matches
VEHICLE_HEIGHT_M = 1.5
MARGIN_PX = 2  # corners lie a little inside an outline
POINTS_PER_STRAY = 20  # a box leaves out the outermost 5% of its points
# Slower flow than this is shared with the far distance, so it does not single out a body.
DISTINCT_FLOW_PX = 1.5
COMPANION_TOLERANCE = 0.15  # of the body's flow
COMPANION_REACH = 0.6  # of a vehicle's height
TALLEST_VEHICLE_M = 4.5


@dataclass(frozen=True)
class Body:
    """Something that moves, in the thumbnail's pixels."""

    box: np.ndarray
    velocity: np.ndarray  # of the box's four sides, in pixels a second
    score: float  # 0.5 and above is marked


@kernel
def group_labels(
    places: np.ndarray, flows: np.ndarray, growths: np.ndarray, reaches: np.ndarray
) -> np.ndarray:
    """Give one label to all points that a chain of near neighbours, moving alike, connects."""
    labels = np.full(len(places), -1)
    for start in range(len(places)):
        if labels[start] >= 0:
            continue
        labels[start], waiting = start, [start]
        while waiting:
            n = waiting.pop()
            for m in range(start + 1, len(places)):
                x, y = places[m, 0] - places[n, 0], places[m, 1] - places[n, 1]
                if labels[m] >= 0 or 4 * (x * x + y * y) > (reaches[n] + reaches[m]) ** 2:
                    continue
                growth = (growths[n] + growths[m]) / 2
                error = math.hypot(
                    flows[m, 0] - flows[n, 0] - growth * x, flows[m, 1] - flows[n, 1] - growth * y
                )
                speed = min(
                    math.hypot(flows[n, 0], flows[n, 1]), math.hypot(flows[m, 0], flows[m, 1])
                )
                if error < 0.5 + 0.02 * math.hypot(x, y) + 0.2 * speed:
                    labels[m] = start
                    waiting.append(m)
    return labels


def companions(
    places: np.ndarray, flows: np.ndarray, growth: float, members: np.ndarray, reach: float
) -> np.ndarray:
    """Return the members, and the points beside them that move with them but are not yet proven."""
    centre, flow = places[members].mean(axis=0), flows[members].mean(axis=0)
    speed = math.hypot(*flow)
    if speed < DISTINCT_FLOW_PX:
        return members
    low, high = places[members].min(axis=0) - reach, places[members].max(axis=0) + reach
    high[1] -= reach  # below is the road
    near = np.flatnonzero(((places >= low) & (places <= high)).all(axis=1))
    error = np.hypot(*(flows[near] - flow - growth * (places[near] - centre)).T)
    return np.union1d(members, near[error < COMPANION_TOLERANCE * speed])


def stands_up(places: np.ndarray, height_px: float) -> bool:
    """Tell whether points could be the lower part of a vehicle that is so high.

    The bonnet and shadows lie too flat, and bad matches string out along lines and kerbs.
    """
    rows = np.sort(places[:, 1])
    rise = rows[-1] - rows[len(rows) // 10] + CELL_PX
    tallest = height_px * TALLEST_VEHICLE_M / VEHICLE_HEIGHT_M + 2 * CELL_PX
    return bool(0 < 0.5 * height_px < rise < tallest and thickness(places) > 0.08 * height_px)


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
    moving, places = np.flatnonzero(points["moving"]), np.ascontiguousarray(points["position"])
    own_flows, growths = points["velocity"] * interval_s, points["looming"] * interval_s
    heights = np.zeros(len(points))
    if below_horizon_px is not None:
        heights = below_horizon_px * VEHICLE_HEIGHT_M / camera_height_m
    sizes = np.maximum(np.abs(heights[moving]), 2 * np.hypot(*own_flows[moving].T))
    reaches = np.clip(0.6 * sizes, 3 * CELL_PX, 4 * CELL_PX)
    bodies = []
    labels = group_labels(places[moving], own_flows[moving], growths[moving], reaches)
    for label in np.flatnonzero(np.bincount(labels) >= MIN_POINTS):
        proven = moving[labels == label]
        reach = max(COMPANION_REACH * heights[proven].max(), 2 * CELL_PX)
        members = companions(places, own_flows, growths[proven].mean(), proven, reach)
        members = members[points["moving"][members] | ~points["on_road"][members]]
        strays = len(members) // POINTS_PER_STRAY
        (x1, y1), (x2, y2) = np.sort(places[members], axis=0)[[strays, -1 - strays]]
        if below_horizon_px is not None:
            height = heights[members].max()
            if not stands_up(places[members], height):
                continue
            y1 = min(y1, places[members, 1].max() - height)
        box = np.array([x1, y1, x2, y2]) + 0.5 + MARGIN_PX * np.array([-1, -1, 1, 1])
        inside = ((places >= box[:2]) & (places <= box[2:])).all(axis=1)
        share = min(len(members) / (0.4 * inside.sum()), len(proven) / (0.25 * len(members)), 1)
        score = share * len(proven) / (len(proven) + 2.5)
        bodies.append(Body(box, np.tile(flows[members].mean(axis=0), 2) / interval_s, score))
    return bodies
