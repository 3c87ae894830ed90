"""A camera's lens and its place on the platform."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.settings import Settings

# Columns: the optical frame's right, down and forward axes, in a forward-left-up frame (REP 103).
BODY_FROM_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])
UNDISTORT_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-6)


class Mount(Settings):
    """A camera's pose in the base frame, whose z = 0 is the road."""

    xyz_m: tuple[float, float, float] = Field(description="Forward, left and up.")
    rpy_deg: tuple[float, float, float] = Field(
        (0.0, 0.0, 0.0),
        description="Roll, pitch and yaw. Zeros look forward and level; positive pitch looks down.",
    )
    height_sigma_m: float | None = Field(
        None, gt=0, description="The 1-sigma error of a height that is only a guess."
    )
    sigma_deg: float | None = Field(
        None,
        gt=0,
        le=30,
        description="The 1-sigma error of a surveyed pitch and roll, whose height is then taken to "
        "be good to 1%. Unset, the tracker corrects a mount that the traffic contradicts.",
    )

    def base_from_optical(self) -> np.ndarray:
        pose = np.eye(4)
        body = Rotation.from_euler("xyz", self.rpy_deg, degrees=True).as_matrix()
        pose[:3, :3], pose[:3, 3] = body @ BODY_FROM_OPTICAL, self.xyz_m
        return pose


@dataclass(frozen=True)
class Intrinsics:
    """A lens, as in CameraInfo: the first pixel's centre is (0, 0)."""

    size: tuple[int, int] | None  # width and height, where the calibration gives them
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    fisheye: bool = False  # the equidistant model; else plumb_bob or rational_polynomial

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    def for_frame(self, size: tuple[int, int]) -> "Intrinsics":
        """Return these intrinsics, having checked that they are for frames of `size`."""
        if self.size not in (None, size):
            raise InputError(
                "the frame is {}x{} but the calibration is for {}x{}".format(
                    *size, *(self.size or ())
                )
            )
        return replace(self, size=size)

    def undistorted(self) -> "Intrinsics":
        return replace(self, distortion=(), fisheye=False)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Return the (N, 3) optical-frame directions, with z = 1, of (N, 2) pixels."""
        pixels = np.asarray(pixels, np.float64).reshape(-1, 2)
        coefficients = np.array(self.distortion)
        if len(pixels) and self.fisheye:
            plane = cv2.fisheye.undistortPoints(pixels[:, None], self.matrix, coefficients)
        elif len(pixels) and coefficients.any():
            # OpenCV 5 folds the iterating variant into the plain one.
            undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
            plane = undistort(
                pixels[:, None],
                self.matrix,
                coefficients,
                R=None,
                P=None,
                criteria=UNDISTORT_CRITERIA,
            )
        else:
            plane = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        return np.column_stack([plane.reshape(-1, 2), np.ones(len(pixels))])

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return the (N, 2) pixels of (N, 3) optical-frame points in front of the camera."""
        points = np.asarray(points, np.float64).reshape(-1, 3)
        if len(points) and (self.fisheye or any(self.distortion)):
            project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
            zero = np.zeros(3)
            pixels = project(points[:, None], zero, zero, self.matrix, np.array(self.distortion))
            return pixels[0].reshape(-1, 2)
        return points[:, :2] / points[:, 2:] * (self.fx, self.fy) + (self.cx, self.cy)


@dataclass(frozen=True)
class Camera:
    """What is known of a camera's geometry; either part may be missing."""

    intrinsics: Intrinsics | None = None
    mount: Mount | None = None

    @cached_property
    def base_from_optical(self) -> np.ndarray:
        """The 4x4 pose; without a mount, level at the base frame's origin."""
        return (self.mount or Mount(xyz_m=(0, 0, 0))).base_from_optical()


@dataclass(frozen=True)
class Calibration:
    """A CameraInfo message: the lens at one time, or None if the camera is not calibrated."""

    stamp_ns: int
    intrinsics: Intrinsics | None
    rectified: Intrinsics | None = None  # the lens of its rectified pictures, if P gives one
    frame_id: str = ""
    mount: Mount | None = None  # where TF has the camera now, if it moves on the platform

    def as_rectified(self) -> "Calibration":
        lens = self.rectified or (self.intrinsics and self.intrinsics.undistorted())
        return replace(self, intrinsics=lens)
