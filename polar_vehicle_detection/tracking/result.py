"""The tracker's output, with what the offline tools need besides."""

from dataclasses import dataclass, field

import numpy as np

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
