"""A camera's pitch and height, from the vehicles that it sees on a flat road.

A box of a typical vehicle gives its footprint at x ahead and z above the camera, in metres. On the
road z = -height, and a wrong pitch adds its angle times x.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Intrinsics, Mount
from polar_vehicle_detection.geometry.range import undistorted_edges
from polar_vehicle_detection.stamped import Track, Tracks
from polar_vehicle_detection.tracking.edges import Border, covered_by_nearer
from polar_vehicle_detection.tracking.filters.vehicle.outline import first_guess
from polar_vehicle_detection.tracking.filters.vehicle.sizes import typical
from polar_vehicle_detection.tracking.ground import SCALE_SPREAD, SLOPE_RAD

MIN_VEHICLES = 5
MIN_SIGHTINGS = 3
BOXES_PER_VEHICLE = 8
MAX_VEHICLES = 300
ROUNDS = 8
MAX_TURN_RAD = 0.3
MAX_PITCH_SIGMA_DEG = 2.0
# The local fleet and the detector's habits shift every vehicle's height alike.
FLEET_SPREAD = 0.05


@dataclass(frozen=True)
class MountEstimate:
    mount: Mount
    pitch_sigma_deg: float
    height_sigma_m: float
    vehicles: int


def estimate_mount(
    results: Iterable[Tracks], lens: Intrinsics, static_platform: bool, given: Mount | None = None
) -> MountEstimate:
    """Fit pitch and height to 2D tracks. The rest of a `given` mount is kept."""
    vehicles = _clear_sightings(results, lens)
    if len(vehicles) < MIN_VEHICLES:
        raise InputError(
            f"only {len(vehicles)} vehicles were seen whole, and a mount needs {MIN_VEHICLES}; "
            "use a longer recording"
        )
    tracks = [track for sightings in vehicles for track in sightings]
    edges = undistorted_edges(np.array([track.box for track in tracks]), lens)
    sizes = np.array([[typical(t.type_probabilities, k) for k in range(3)] for t in tracks])
    roll_deg, _, yaw_deg = given.rpy_deg if given else (0.0, 0.0, 0.0)
    ahead = np.array([math.cos(math.radians(yaw_deg)), math.sin(math.radians(yaw_deg))])
    pitch_deg = 0.0
    for _ in range(ROUNDS):
        mount = Mount(xyz_m=(0, 0, 0), rpy_deg=(roll_deg, pitch_deg, yaw_deg))
        rotation = mount.base_from_optical()[:3, :3].T.copy()
        guesses = [
            first_guess(*pair, rotation, static_platform) for pair in zip(edges, sizes, strict=True)
        ]
        places_m = np.array(guesses)[:, :3] / sizes[:, :1]
        start = (0.0, max(-np.median(places_m[:, 2]), 0.5))
        fit = least_squares(
            _residuals, start, loss="cauchy", args=(places_m[:, :2] @ ahead, places_m[:, 2])
        )
        pitch_deg += math.degrees(np.clip(math.atan(fit.x[0]), -MAX_TURN_RAD, MAX_TURN_RAD))
    # One vehicle's boxes share its errors, so each vehicle counts once.
    covariance = np.linalg.inv(fit.jac.T @ fit.jac + 1e-9 * np.eye(2)) * len(tracks) / len(vehicles)
    pitch_sigma_deg, height_m = math.degrees(math.sqrt(covariance[0, 0])), float(fit.x[1])
    if pitch_sigma_deg > MAX_PITCH_SIGMA_DEG or height_m <= 0 or abs(fit.x[0]) > 0.02:
        raise InputError(
            f"these {len(vehicles)} vehicles do not settle the pitch; record more of them, "
            "both near and far, on a flat road"
        )
    forward_m, left_m, _ = given.xyz_m if given else (0.0, 0.0, 0.0)
    return MountEstimate(
        Mount(xyz_m=(forward_m, left_m, height_m), rpy_deg=(roll_deg, pitch_deg, yaw_deg)),
        pitch_sigma_deg,
        math.hypot(math.sqrt(covariance[1, 1]), FLEET_SPREAD * height_m),
        len(vehicles),
    )


def _residuals(unknowns: np.ndarray, ahead_m: np.ndarray, above_m: np.ndarray) -> np.ndarray:
    tilt, height_m = unknowns
    sigma_m = np.hypot(SCALE_SPREAD * height_m, SLOPE_RAD * ahead_m)
    return (above_m + height_m - tilt * ahead_m) / sigma_m


def _clear_sightings(results: Iterable[Tracks], lens: Intrinsics) -> list[list[Track]]:
    """Return a few sightings of each vehicle, in which no edge is cut or hidden."""
    border, by_id = Border(), defaultdict(list)
    for result in results:
        tracks = [track for track in result.tracks if not track.seconds_unseen]
        boxes = np.array([track.box for track in tracks]).reshape(-1, 4)
        border.observe(None, lens, boxes)
        clear = ~(border.cuts(boxes) | covered_by_nearer(boxes)).any(axis=1)
        for index in np.flatnonzero(clear):
            by_id[tracks[index].id].append(tracks[index])
    vehicles = [sightings for sightings in by_id.values() if len(sightings) >= MIN_SIGHTINGS]
    return [_spread(sightings, BOXES_PER_VEHICLE) for sightings in _spread(vehicles, MAX_VEHICLES)]


def _spread(items: list, most: int) -> list:
    return items[:: max(math.ceil(len(items) / most), 1)]
