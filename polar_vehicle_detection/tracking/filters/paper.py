"""The paper's tracker (section 2.4): 2D tracklets, and a 3D filter on range from height."""

from importlib import import_module
from types import ModuleType

import numpy as np

from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.geometry.flow import EightBit, track_points
from polar_vehicle_detection.geometry.range import (
    PAPER_HEIGHTS_M,
    centres_from_height,
    undistorted_edges,
)
from polar_vehicle_detection.stamped import Frame
from polar_vehicle_detection.tracking.filters.vehicle.sizes import SIZES_M
from polar_vehicle_detection.tracking.step import Places, Sightings, Step

FIELDS = [("paper_mean", "f8", 6), ("paper_covariance", "f8", (6, 6))]
# The paper says only that its noise was "estimated empirically".
ACCELERATION_MPS2 = 3.0
FIRST_SPEED_MPS = 15.0
RANGE_NOISE = 0.04  # as a share of range: a pixel in a box 25 high
BEARING_NOISE_RAD = 0.005
HEIGHT_SPREAD = 0.1  # of the heights within a type, as a share
_STEPS = np.linspace(-0.3, 0.3, 4)
GRID = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
MIN_POINTS = 3


def filterpy() -> ModuleType:
    """Import it only for the methods that use it: it brings scipy.stats, which takes 0.5 s."""
    return import_module("filterpy.kalman")


def constant_velocity(t: float) -> tuple[np.ndarray, np.ndarray]:
    """Return F, and Q for white acceleration of unit density, of a place and its rate."""
    return np.array([[1, t], [0, 1.0]]), np.array([[t**3 / 3, t**2 / 2], [t**2 / 2, t]])


class PaperFilter:
    """The state is a position and velocity along `axes` axes of the base frame: 2 or 3."""

    def __init__(self, axes: int) -> None:
        self._axes, self._kalman = axes, filterpy()

    def _state(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = 2 * self._axes
        return table["paper_mean"][:, :size], table["paper_covariance"][:, :size, :size]

    def predict(self, table: np.ndarray, step: Step) -> None:
        axes = self._axes
        motion = np.eye(4) if step.motion is None else step.motion
        transition, noise = constant_velocity(step.interval_s)
        mean, covariance = self._state(table)
        transition = np.kron(transition, motion[:axes, :axes])
        noise = np.kron(noise, ACCELERATION_MPS2**2 * np.eye(axes))
        for x, p in zip(mean, covariance, strict=True):
            x[:], p[:] = self._kalman.predict(x, p, transition, noise)
        mean[:, :axes] += motion[:axes, 3]

    def update(self, table: np.ndarray, seen: Sightings, step: Step) -> None:
        assert step.camera.intrinsics
        axes, rows, pose = self._axes, seen.rows, step.camera.base_from_optical
        heights_m = PAPER_HEIGHTS_M[table["types"][rows].argmax(axis=1)]
        edges = undistorted_edges(seen.boxes, step.camera.intrinsics)
        offsets = centres_from_height(edges, heights_m) @ pose[:3, :3].T
        measured = (offsets + pose[:3, 3] - np.outer(heights_m / 2, (0, 0, 1)))[:, :axes]
        noise = RANGE_NOISE**2 * offsets[:, :, None] * offsets[:, None]
        noise += BEARING_NOISE_RAD**2 * (offsets**2).sum(axis=1)[:, None, None] * np.eye(3)
        mean, covariance = self._state(table)
        new = ~table["located"][rows]
        mean[rows[new]] = np.pad(measured[new], ((0, 0), (0, axes)))
        covariance[rows[new]] = np.diag(np.repeat([1e3, FIRST_SPEED_MPS], axes) ** 2)
        table["located"][rows] = True
        observation = np.eye(axes, 2 * axes)
        for row, z, r in zip(rows, measured, noise[:, :axes, :axes], strict=True):
            x, p = mean[row], covariance[row]
            x[:], p[:] = self._kalman.update(x, p, z, r, observation)

    def places(self, table: np.ndarray, camera: Camera, _box_noise: float) -> Places:
        lift = np.kron(np.eye(2), np.eye(3, self._axes))
        mean, covariance = self._state(table)
        state, covariance = mean @ lift.T, lift @ covariance @ lift.T
        # A wrong height is wrong on every frame, so no filter averages it away.
        offsets = state[:, :2] - camera.base_from_optical[:2, 3]
        covariance[:, :2, :2] += HEIGHT_SPREAD**2 * offsets[:, :, None] * offsets[:, None]
        kinds = table["types"].argmax(axis=1)
        size_m = np.column_stack([SIZES_M[kinds, :2], PAPER_HEIGHTS_M[kinds]])
        return Places(state, covariance, size_m, np.arctan2(state[:, 4], state[:, 3]))


class BoxFlow:
    """Follows boxes from frame to frame by sparse optical flow."""

    def __init__(self) -> None:
        self._eight_bit = EightBit()
        self._last: np.ndarray | None = None

    def follow(self, frame: Frame, shapes: np.ndarray) -> np.ndarray:
        """Return where the last frame's boxes (centre, size) are centred now; NaN where lost."""
        before, self._last = self._last, self._eight_bit.convert(frame)
        centres = np.full((len(shapes), 2), np.nan)
        if before is None or not len(shapes):
            return centres
        points = shapes[:, None, :2] + GRID * shapes[:, None, 2:]
        moved, found = track_points(before, self._last, points)
        shifts, found = moved.reshape(points.shape) - points, found.reshape(len(shapes), -1)
        for row in np.flatnonzero(found.sum(axis=1) >= MIN_POINTS):
            centres[row] = shapes[row, :2] + np.median(shifts[row, found[row]], axis=0)
        return centres
