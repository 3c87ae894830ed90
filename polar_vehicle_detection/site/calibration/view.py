"""A camera's view of a flat road, which four numbers fix, and how exactly it gives speeds.

The numbers are the log of a factor on the lens's focal length, roll and pitch in radians, and the
log of the height in metres. Points of the picture are taken to the plane z = 1 of that lens first,
so a calibrated lens's distortion is allowed for.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import approx_fprime
from scipy.spatial.transform import Rotation

from polar_vehicle_detection.geometry.camera import BODY_FROM_OPTICAL, Camera, Intrinsics, Mount
from polar_vehicle_detection.geometry.range import intrinsics_from_lens
from polar_vehicle_detection.site.places import Origin

ZOOM, ROLL, PITCH, HEIGHT = range(4)
KNOWN_ZOOM_SIGMA = 1e-4
MIN_DIP = 1e-3


@dataclass(frozen=True)
class GroundCalibration:
    camera: Camera
    speed_error: float  # a standard deviation, as a share of the speed
    angle_error_deg: float  # that of the pitch or the roll, whichever is greater
    origin: Origin | None = None


def starting_lens(size: tuple[int, int]) -> Intrinsics:
    """Return an ordinary lens, whose focal length is the picture's width."""
    return intrinsics_from_lens(1, 1, size)


def base_from_optical(view: np.ndarray, yaw_rad: float = 0.0) -> np.ndarray:
    turn = Rotation.from_euler("xyz", [view[ROLL], view[PITCH], yaw_rad])
    return turn.as_matrix() @ BODY_FROM_OPTICAL


def to_picture(view: np.ndarray, points_m: np.ndarray, yaw_rad: float = 0.0) -> np.ndarray:
    """Project (..., 3) points, whose origin is on the road under the camera."""
    optical = (points_m - (0, 0, math.exp(view[HEIGHT]))) @ base_from_optical(view, yaw_rad)
    return math.exp(view[ZOOM]) * optical[..., :2] / np.maximum(optical[..., 2:], 0.1)


def to_road(view: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the (..., 2) places on the road of (..., 2) points of the picture."""
    depths = np.full((*points.shape[:-1], 1), math.exp(view[ZOOM]))
    rays = np.concatenate([points, depths], axis=-1) @ base_from_optical(view).T
    return math.exp(view[HEIGHT]) * rays[..., :2] / np.maximum(-rays[..., 2:], MIN_DIP)


def calibration_of(
    view: np.ndarray,
    covariance: np.ndarray,
    lens: Intrinsics,
    stretches: np.ndarray,
    place: tuple[float, float, float] = (0.0, 0.0, 0.0),
) -> GroundCalibration:
    """`place` is the camera's x, y and yaw.

    The error of speeds is that of the length of the (N, 2, 2) `stretches` in the picture.
    """

    def log_lengths(view: np.ndarray) -> np.ndarray:
        ends_m = to_road(view, stretches)
        return np.log(np.linalg.norm(ends_m[:, 0] - ends_m[:, 1], axis=1) + 1e-9)

    jacobian = approx_fprime(view, log_lengths, 1e-6).reshape(-1, len(view))
    variance = np.einsum("ni,ij,nj->n", jacobian, covariance, jacobian).mean()
    zoom, sigmas = math.exp(view[ZOOM]), np.sqrt(np.diag(covariance))
    angles_deg = (np.degrees([view[ROLL], view[PITCH], place[2]]) + 180) % 360 - 180
    mount = Mount(
        xyz_m=(place[0], place[1], math.exp(view[HEIGHT])), rpy_deg=tuple(angles_deg.tolist())
    )
    camera = Camera(replace(lens, fx=lens.fx * zoom, fy=lens.fy * zoom), mount)
    return GroundCalibration(camera, math.sqrt(variance), math.degrees(max(sigmas[[ROLL, PITCH]])))
