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
    """Yield each place as the 3D fields of a `Track`, in their order."""
    state, covariance, size_m, headings_rad = places
    sigmas = _sigmas(state, covariance, camera.base_from_optical).tolist()
    for n, heading_rad in enumerate(headings_rad.tolist()):
        range_sigma_m, speed_sigma_mps, speed_mps = sigmas[n]
        known = speed_sigma_mps <= max(KNOWN_MPS, KNOWN_SHARE * speed_mps)
        yield (
            state[n, :3],
            state[n, 3:] if known else None,
            covariance[n],
            size_m[n],
            None if math.isnan(heading_rad) else heading_rad,
            range_sigma_m,
            None if on_earth is None else tuple(on_earth[n].tolist()),
        )


@exact_kernel
def _sigmas(state: np.ndarray, covariance: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Return rows of the range's sigma, the velocity's largest sigma, and the speed."""
    rows = np.zeros((len(state), 3))
    for n in range(len(state)):
        x, y, p = state[n, 0] - pose[0, 3], state[n, 1] - pose[1, 3], covariance[n]
        variance = x * x * p[0, 0] + 2 * x * y * p[0, 1] + y * y * p[1, 1]
        rows[n, 0] = math.sqrt(variance / max(x * x + y * y, 1e-12))
        rows[n, 1] = math.sqrt(
            (p[3, 3] + p[4, 4]) / 2 + math.hypot((p[3, 3] - p[4, 4]) / 2, p[3, 4])
        )
        rows[n, 2] = math.hypot(state[n, 3], state[n, 4])
    return rows
