"""The tracker's output, with what the offline tools need besides."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel
from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.geometry.geodesy import GeoReference
from polar_vehicle_detection.stamped import Track, Tracks
from polar_vehicle_detection.tracking.locating import Locator
from polar_vehicle_detection.tracking.sightings import NO_SIGHTINGS
from polar_vehicle_detection.tracking.step import Places

# A velocity is given once its sigma, in its worst direction, is under either of these.
KNOWN_MPS, KNOWN_SHARE = 3.5, 0.35


@dataclass(frozen=True)
class TrackerResult(Tracks):
    """Tracks, and their setting."""

    # For tracks confirmed in this frame: their earlier sightings, each with its stamp.
    history: tuple[tuple[int, Track], ...] = ()
    pose: np.ndarray | None = None  # 4x4, fixed from base, where the platform's motion is known
    camera: Camera = field(default_factory=Camera)  # with its mount as the traffic has refined it
    geo_reference: GeoReference | None = None  # as it stood at this frame
    sightings: np.ndarray = field(default_factory=lambda: NO_SIGHTINGS)
    locator: Locator | None = None  # the live one, which later frames go on refining


def solid_fields(places: Places, camera: Camera, on_earth: np.ndarray | None) -> Iterator[tuple]:
    """Return each place as the 3D fields of a `Track`, in their order."""
    state, covariance, size_m, headings_rad = places
    range_sigmas_m, known = _sigmas(state, covariance, camera.base_from_optical)
    return zip(
        state[:, :3],
        [
            velocity if is_known else None
            for velocity, is_known in zip(state[:, 3:], known.tolist(), strict=True)
        ],
        covariance,
        size_m,
        [None if math.isnan(heading_rad) else heading_rad for heading_rad in headings_rad.tolist()],
        range_sigmas_m.tolist(),
        [None] * len(state) if on_earth is None else map(tuple, on_earth.tolist()),
        strict=True,
    )


@exact_kernel
def _sigmas(
    state: np.ndarray, covariance: np.ndarray, pose: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each range's sigma, and whether each velocity is known."""
    sigmas_m, known = np.zeros(len(state)), np.zeros(len(state), np.bool_)
    for n in range(len(state)):
        x, y, p = state[n, 0] - pose[0, 3], state[n, 1] - pose[1, 3], covariance[n]
        variance = x * x * p[0, 0] + 2 * x * y * p[0, 1] + y * y * p[1, 1]
        sigmas_m[n] = math.sqrt(variance / max(x * x + y * y, 1e-12))
        largest = (p[3, 3] + p[4, 4]) / 2 + math.hypot((p[3, 3] - p[4, 4]) / 2, p[3, 4])
        speed_mps = math.hypot(state[n, 3], state[n, 4])
        known[n] = math.sqrt(largest) <= max(KNOWN_MPS, KNOWN_SHARE * speed_mps)
    return sigmas_m, known
