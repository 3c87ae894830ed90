"""The motion of boxes in the picture, which needs no calibration.

A box's centre, width and height each have a constant-velocity filter, whose noise is in
proportion to the box's size.
"""

import math

import numpy as np

from polar_vehicle_detection.tracking.kalman import constant_velocity, predict_each, update_each
from polar_vehicle_detection.tracking.step import Step

FIELDS = [("box_mean", "f8", (4, 2)), ("box_covariance", "f8", (4, 2, 2))]
SHAPE_FROM_BOX = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])
BOX_FROM_SHAPE = np.linalg.inv(SHAPE_FROM_BOX)
# Small boxes are no more exact than boxes of about this size.
SIZE_FLOOR_PX = 15.0
# The next three are for centre x, centre y, width and height, in box sizes and seconds.
FIRST_RATE = np.array([3.0, 1.0, 0.6, 0.5])
ACCELERATION = np.array([0.4, 0.12, 0.15, 0.08])
NOISE_SHARE = np.array([0.7, 0.7, 1.0, 1.0])
# The shaking of a moving camera, in box sizes per root second.
SHAKE = np.array([0.08, 0.1, 0.0, 0.0])
# Changes of view and of what is hidden, which do not go on.
WANDER = np.array([0.05, 0.03, 0.1, 0.06])
NOISE_LIMITS = (0.008, 0.15)
NOISE_LEARNING_RATE = 0.02
MEDIAN_SQUARE = 0.455  # of a standard normal variable
MAX_GROWTH = 0.4


def boxes_of(table: np.ndarray) -> np.ndarray:
    return table["box_mean"][:, :, 0] @ BOX_FROM_SHAPE


def sizes_of(shapes: np.ndarray) -> np.ndarray:
    """Return the size, in pixels, that sets the noise of each value of (N, 4) shapes."""
    return shapes[:, [2, 3, 2, 3]] + SIZE_FLOOR_PX


class BoxFilter:
    """Steps the box fields of a table of tracks, and learns how noisy the detector's boxes are."""

    def __init__(self, static_platform: bool) -> None:
        self.noise = 0.03  # of a box's width or height, as a share of it
        self._shake = np.hypot(WANDER, SHAKE * (not static_platform))

    def start(self, table: np.ndarray, rows: np.ndarray, boxes: np.ndarray) -> None:
        shapes = boxes @ SHAPE_FROM_BOX
        table["box_mean"][rows, :, 0] = shapes
        table["box_covariance"][rows, :, 0, 0] = self.variance(shapes)
        table["box_covariance"][rows, :, 1, 1] = (FIRST_RATE * sizes_of(shapes)) ** 2

    def variance(self, shapes: np.ndarray) -> np.ndarray:
        return (self.noise * NOISE_SHARE * sizes_of(shapes)) ** 2

    def predict(self, table: np.ndarray, step: Step) -> None:
        """Move the boxes on, in perspective.

        At a constant velocity in space, a box whose height grows at the rate r moves by
        v t / (1 - r t), and its rates grow by 1 / (1 - r t)^2.
        """
        mean, covariance, t = table["box_mean"], table["box_covariance"], step.interval_s
        growth = np.minimum(t * mean[:, 3, 1] / mean[:, 3, 0], MAX_GROWTH)
        gain = np.repeat(1 / (1 - growth), 4)
        transition = np.zeros((len(gain), 2, 2))
        transition[:, 0, 0], transition[:, 0, 1], transition[:, 1, 1] = 1, t * gain, gain**2
        sizes = sizes_of(mean[:, :, 0])
        noise = ((ACCELERATION * sizes) ** 2).reshape(-1, 1, 1) * constant_velocity(t)[1]
        noise[:, 0, 0] += t * (self._shake * sizes).ravel() ** 2
        x, p = predict_each(mean.reshape(-1, 2), covariance.reshape(-1, 2, 2), transition, noise)
        mean[:], covariance[:] = x.reshape(-1, 4, 2), p.reshape(-1, 4, 2, 2)
        np.maximum(mean[:, 2:, 0], 1.0, out=mean[:, 2:, 0])
        _turn_with_camera(mean[:, :2, 0], step)

    def update(self, table: np.ndarray, rows: np.ndarray, boxes: np.ndarray) -> None:
        shapes = boxes @ SHAPE_FROM_BOX
        mean, covariance = table["box_mean"][rows], table["box_covariance"][rows]
        variance = self.variance(shapes)
        observation = np.zeros((shapes.size, 1, 2))
        observation[:, 0, 0] = 1
        x, p = update_each(
            mean.reshape(-1, 2),
            covariance.reshape(-1, 2, 2),
            shapes.reshape(-1, 1),
            variance.reshape(-1, 1, 1),
            observation,
        )
        table["box_mean"][rows] = x.reshape(-1, 4, 2)
        table["box_covariance"][rows] = p.reshape(-1, 4, 2, 2)
        surprise = (shapes - mean[:, :, 0]) ** 2 / (covariance[:, :, 0, 0] + variance)
        self._learn_noise(surprise[:, 2:])

    def _learn_noise(self, surprise: np.ndarray) -> None:
        """Nudge the noise until half the innovations are over their expected median."""
        excess = np.count_nonzero(surprise > MEDIAN_SQUARE) - surprise.size / 2
        noise = self.noise * math.exp(NOISE_LEARNING_RATE * min(max(excess, -5), 5))
        self.noise = min(max(noise, NOISE_LIMITS[0]), NOISE_LIMITS[1])


def _turn_with_camera(centres: np.ndarray, step: Step) -> None:
    lens = step.camera.intrinsics
    if step.motion is None or lens is None:
        return
    mount = step.camera.base_from_optical[:3, :3]
    # Lens distortion changes so small a shift little, and its polynomial is wild off the frame.
    focal, middle = (lens.fx, lens.fy), (lens.cx, lens.cy)
    turn = mount.T @ step.motion[:3, :3] @ mount
    rays = (centres - middle) / focal @ turn[:, :2].T + turn[:, 2]
    centres[:] = rays[:, :2] / np.maximum(rays[:, 2:], 0.1) * focal + middle
