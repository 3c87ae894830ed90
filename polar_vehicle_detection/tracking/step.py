"""What the camera and platform were doing at one step of the tracker."""

from typing import NamedTuple

import numpy as np

from polar_vehicle_detection.geometry.camera import Camera


class Step(NamedTuple):
    """The passage from the last update to now."""

    interval_s: float
    camera: Camera
    motion: np.ndarray | None  # 4x4, this base frame from the last; None if still or unknown
    over_ground: bool  # the platform's motion is known


class Sightings(NamedTuple):
    """The boxes that were given to tracks in one frame."""

    rows: np.ndarray  # (N,) the tracks' rows in the table
    boxes: np.ndarray  # (N, 4)
    sigma_px: np.ndarray  # (N, 4) each edge's noise
    cut: np.ndarray  # (N, 4) the edge lies on the frame's border
    covered: np.ndarray  # (N, 4) the edge lies behind a nearer vehicle


class Places(NamedTuple):
    """A filter's estimates in the base frame, with a row for each track."""

    state: np.ndarray  # (N, 6) position and velocity
    covariance: np.ndarray  # (N, 6, 6)
    size_m: np.ndarray  # (N, 3)
    heading_rad: np.ndarray  # (N,)
