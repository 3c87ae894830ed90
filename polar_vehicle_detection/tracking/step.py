"""What the tracker gives its 3D filter, and gets back."""

from typing import NamedTuple

import cv2
import numpy as np

from polar_vehicle_detection.geometry.camera import Camera

# Odometry that moves faster than this has been reset.
MAX_PLATFORM_SPEED_MPS = 100.0


class Step(NamedTuple):
    """The passage from the last update to now."""

    interval_s: float
    camera: Camera
    motion: np.ndarray | None  # 4x4, this base frame from the last; None if still or unknown
    over_ground: bool  # the platform's motion is known
    # False where odometry comes, goes or jumps, as velocities then change their meaning.
    unbroken: bool = True


def step_between(
    interval_s: float,
    camera: Camera,
    static: bool,
    before: np.ndarray | None,
    now: np.ndarray | None,
) -> Step:
    """`before` and `now` are the platform's poses, where they are known."""
    if static or before is None or now is None:
        return Step(interval_s, camera, None, now is not None, static or before is now)
    # np.linalg would wake BLAS's threads, and wait for them on a busy machine.
    motion = cv2.invert(now)[1] @ before
    reach_m = MAX_PLATFORM_SPEED_MPS * (interval_s + 0.05)
    unbroken = all(abs(shift_m) <= reach_m for shift_m in motion[:3, 3].tolist())
    return Step(interval_s, camera, motion if unbroken else None, True, unbroken)


class Places(NamedTuple):
    """A filter's estimates in the base frame, with a row for each track."""

    state: np.ndarray  # (N, 6) position and velocity
    covariance: np.ndarray  # (N, 6, 6)
    size_m: np.ndarray  # (N, 3)
    heading_rad: np.ndarray  # (N,) NaN where it is not known
