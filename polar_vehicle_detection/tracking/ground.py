"""What contact with the road says of a vehicle's size, and so of its range.

A footprint lies z vehicle-heights below a camera that is h metres up, so 1 / height = -z / h. A
road that rises by an angle adds that angle times the range to z. The angle has a lasting part (the
mount's error), a part that all vehicles in a frame share (the platform's pitching), and a part of
each vehicle's own. None of them averages away along a track, so ground contact counts only once,
when a track is output.
"""

import math

import numpy as np

from polar_vehicle_detection.tracking.step import Step
from polar_vehicle_detection.tracking.vehicle_sizes import typical_form
from polar_vehicle_detection.tracking.vehicle_state import MOVING, X, Y, Z

FIELDS = [("ground_scale", "f8"), ("ground_precision", "f8"), ("ground_weight", "f8")]
MOUNT_RAD = math.radians(0.5)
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
    return (scale - np.clip(scale, *POSSIBLE_SCALES)) ** 2 * track["ground_precision"] < 1


class Ground:
    """Estimates a moving camera's horizon from the vehicles in view, and trusts a static one's."""

    def __init__(self, static_platform: bool) -> None:
        self._static = static_platform
        self._slope_rad = STATIC_SLOPE_RAD if static_platform else SLOPE_RAD
        self._sums = np.zeros(2)  # of weights, and of weighted angles

    @property
    def mount_error_rad(self) -> float:
        """How much further down the camera looks than its mount says."""
        return float(self._sums[1] / (self._sums[0] + MOUNT_RAD**-2))

    def update(self, table: np.ndarray, rows: np.ndarray, step: Step) -> None:
        """Take in the tracks whose top and foot are both in view."""
        height_m = step.camera.base_from_optical[2, 3]
        if height_m <= 0 or not len(rows):
            return
        x, y, z = table["mean"][rows, MOVING][:, (X, Y, Z)].T
        variance = self._slope_rad**2 * (x * x + y * y) + CONTACT_NOISE**2
        variance += table["covariance"][rows, MOVING, Z, Z] * self._static
        if not self._static:
            # The direction of view along the ground, which need not be forward.
            ahead = step.camera.base_from_optical[:2, 2]
            lever = x * ahead[0] + y * ahead[1]
            above = z + height_m * typical_form(table["types"][rows])[:, 0]
            doubt = variance + (SCALE_SPREAD * (above - z)) ** 2
            angle_rad, angle_variance = self._horizon(above, lever, doubt, step.interval_s)
            z, variance = z - angle_rad * lever, variance + angle_variance * lever**2
        precision, kept = height_m**2 / variance, math.exp(-step.interval_s / VIEW_S)
        weight = precision**2 * max(step.interval_s, 1e-3)
        total = table["ground_weight"][rows] = kept * table["ground_weight"][rows] + weight
        # A raised camera's view is so sharp that it needs no memory.
        share = np.maximum(weight / total, 1 - 1 / (1 + (precision * SHARP_SCALE**2) ** 2))
        table["ground_scale"][rows] += share * (-z / height_m - table["ground_scale"][rows])
        table["ground_precision"][rows] = np.maximum(
            precision, kept * table["ground_precision"][rows]
        )

    def _horizon(
        self, above: np.ndarray, lever: np.ndarray, doubt: np.ndarray, interval_s: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each vehicle, the horizon's angle and variance as the others show it."""
        lasting = self.mount_error_rad
        prior = PITCHING_RAD**2 + 1 / (self._sums[0] + MOUNT_RAD**-2)
        error = above - lasting * lever
        # A lorry that is taken for a car must not tilt the world.
        weights = lever / (doubt * (1 + error**2 / (4 * (doubt + prior * lever**2))))
        precisions, pulls = weights * lever, weights * error
        precision, pull = precisions.sum(), pulls.sum()
        share = min(interval_s / VIEW_S, 1) / (1 + precision * PITCHING_RAD**2)
        self._sums *= math.exp(-interval_s / MOUNT_MEMORY_S)
        self._sums += (share * precision, share * (pull + lasting * precision))
        variance = 1 / (precision - precisions + 1 / prior)
        return lasting + (pull - pulls) * variance, variance
