"""What contact with the road says of a vehicle's size, and so of its range.

A footprint lies z vehicle-heights below a camera that is h metres up, so 1 / height = -z / h. A
road that rises by an angle adds that angle times the range to z. The angle has a lasting part (the
mount's error), a part that all vehicles in a frame share (the platform's pitching), and a part of
each vehicle's own. None of them averages away along a track, so ground contact counts only once,
when a track is output.
"""

import math

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel
from polar_vehicle_detection.tracking.filters.vehicle.sizes import typical
from polar_vehicle_detection.tracking.filters.vehicle.state import MOVING, X, Y, Z
from polar_vehicle_detection.tracking.step import Step

FIELDS = [("ground_scale", "f8"), ("ground_precision", "f8"), ("ground_weight", "f8")]
MOUNT_PRECISION = math.radians(0.5) ** -2
PITCHING_RAD = math.radians(0.5)
SLOPE_RAD = math.radians(0.6)
STATIC_SLOPE_RAD = math.radians(0.3)
# Kerbs, camber and loose boxes, in vehicle heights.
CONTACT_NOISE = 0.06
# A view of the road is stale after about this long; the mount's error is remembered for longer.
VIEW_S = 3.0
MOUNT_MEMORY_S = 60.0
SCALE_SPREAD = 0.1
SHARP_SCALE = 0.02
# No vehicle is under 1 m or over 5 m high.
POSSIBLE_SCALES = (0.2, 1.0)


def could_stand_on_road(track: np.void) -> bool:
    """Return whether a track that touches the road has a height that a vehicle can have."""
    scale = track["ground_scale"]
    excess = max(POSSIBLE_SCALES[0] - scale, scale - POSSIBLE_SCALES[1], 0)
    return excess**2 * track["ground_precision"] < 1


class Ground:
    """Estimates a moving camera's horizon from the vehicles in view, and trusts a static one's."""

    def __init__(self, static_platform: bool) -> None:
        self._static = static_platform
        self._sums = np.zeros(2)  # of weights, and of weighted angles

    def update(self, table: np.ndarray, rows: np.ndarray, step: Step) -> None:
        """Take in the tracks whose top and foot are both in view."""
        pose = step.camera.base_from_optical
        if pose[2, 3] > 0 and len(rows):
            _update(table, rows, pose, step.interval_s, self._static, self._sums)


@exact_kernel
def _update(
    table: np.ndarray,
    rows: np.ndarray,
    pose: np.ndarray,
    interval_s: float,
    static: bool,
    sums: np.ndarray,
) -> None:
    """On a moving platform, each vehicle's horizon is the one that the others show."""
    height_m, slope_rad = pose[2, 3], STATIC_SLOPE_RAD if static else SLOPE_RAD
    # How much further down the camera looks than its mount says.
    lasting = sums[1] / (sums[0] + MOUNT_PRECISION)
    prior = PITCHING_RAD**2 + 1 / (sums[0] + MOUNT_PRECISION)
    variances, levers = np.zeros(len(rows)), np.zeros(len(rows))
    precisions, pulls, all_precision, all_pull = np.zeros(len(rows)), np.zeros(len(rows)), 0.0, 0.0
    for n in range(len(rows)):
        track = table[rows[n]]
        x, y, z = track["mean"][MOVING, X], track["mean"][MOVING, Y], track["mean"][MOVING, Z]
        variances[n] = slope_rad**2 * (x * x + y * y) + CONTACT_NOISE**2
        if static:
            variances[n] += track["covariance"][MOVING, Z, Z]
            continue
        # Along the direction of view on the ground, which need not be forward.
        lever = levers[n] = x * pose[0, 2] + y * pose[1, 2]
        camera_height = height_m * typical(track["types"], 0)
        variance = variances[n] + (SCALE_SPREAD * camera_height) ** 2
        error = z + camera_height - lasting * lever
        # A lorry that is taken for a car must not tilt the world.
        weight = lever / (variance * (1 + error**2 / (4 * (variance + prior * lever**2))))
        precisions[n], pulls[n] = weight * lever, weight * error
        all_precision, all_pull = all_precision + precisions[n], all_pull + pulls[n]
    share = min(interval_s / VIEW_S, 1.0) / (1 + all_precision * PITCHING_RAD**2)
    remembered, kept = math.exp(-interval_s / MOUNT_MEMORY_S), math.exp(-interval_s / VIEW_S)
    sums[0] = remembered * sums[0] + share * all_precision
    sums[1] = remembered * sums[1] + share * (all_pull + lasting * all_precision)

    for n in range(len(rows)):
        track, angle_variance = table[rows[n]], 1 / (all_precision - precisions[n] + 1 / prior)
        angle_rad = lasting + (all_pull - pulls[n]) * angle_variance
        z = track["mean"][MOVING, Z] - angle_rad * levers[n]
        precision = height_m**2 / (variances[n] + angle_variance * levers[n] ** 2)
        weight = precision**2 * max(interval_s, 1e-3)
        total = track["ground_weight"] = kept * track["ground_weight"] + weight
        # A raised camera's view is so sharp that it needs no memory.
        share = max(weight / total, 1 - 1 / (1 + (precision * SHARP_SCALE**2) ** 2))
        track["ground_scale"] += share * (-z / height_m - track["ground_scale"])
        track["ground_precision"] = max(precision, kept * track["ground_precision"])
