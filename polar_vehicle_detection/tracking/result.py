"""The tracker's output, with what the offline tools need besides."""

from dataclasses import dataclass, field

import numpy as np

from polar_vehicle_detection.geometry.geodesy import GeoReference
from polar_vehicle_detection.stamped import Track, Tracks
from polar_vehicle_detection.tracking.step import Places


@dataclass(frozen=True)
class TrackerResult(Tracks):
    """Tracks, and their setting."""

    # For tracks confirmed in this frame: their earlier sightings, each with its stamp.
    history: tuple[tuple[int, Track], ...] = ()
    pose: np.ndarray | None = None  # 4x4, fixed from base, where the platform's motion is known
    camera_m: np.ndarray = field(default_factory=lambda: np.zeros(3))  # in the base frame
    geo_reference: GeoReference | None = None  # as it stood at this frame


def range_sigmas_m(places: Places, camera_m: np.ndarray) -> np.ndarray:
    """Return the standard deviations along the ground, away from the camera."""
    away = places.state[:, :2] - camera_m[:2]
    variance = np.einsum("ni,nij,nj->n", away, places.covariance[:, :2, :2], away)
    return np.sqrt(variance / np.maximum((away**2).sum(axis=1), 1e-12))
