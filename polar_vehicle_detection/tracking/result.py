"""The tracker's output, with what the offline tools need besides."""

import math
from dataclasses import dataclass, field

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel
from polar_vehicle_detection.geometry.geodesy import GeoReference
from polar_vehicle_detection.stamped import Track, Tracks


@dataclass(frozen=True)
class TrackerResult(Tracks):
    """Tracks, and their setting."""

    # For tracks confirmed in this frame: their earlier sightings, each with its stamp.
    history: tuple[tuple[int, Track], ...] = ()
    pose: np.ndarray | None = None  # 4x4, fixed from base, where the platform's motion is known
    camera_m: np.ndarray = field(default_factory=lambda: np.zeros(3))  # in the base frame
    geo_reference: GeoReference | None = None  # as it stood at this frame


@exact_kernel
def range_sigmas_m(state: np.ndarray, covariance: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Return the standard deviations along the ground, away from a camera at `pose`."""
    sigmas = np.zeros(len(state))
    for n in range(len(state)):
        x, y, spread = state[n, 0] - pose[0, 3], state[n, 1] - pose[1, 3], covariance[n]
        variance = x * x * spread[0, 0] + 2 * x * y * spread[0, 1] + y * y * spread[1, 1]
        sigmas[n] = math.sqrt(variance / max(x * x + y * y, 1e-12))
    return sigmas
