"""The motion of boxes in the picture, which needs no calibration.

A box's centre, width and height each have a constant-velocity filter, whose noise is in
proportion to the box's size.
"""

import math

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel, exact_part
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
_SIZE_COLUMNS = np.array([2, 3, 2, 3])


def boxes_of(table: np.ndarray) -> np.ndarray:
    return table["box_mean"][:, :, 0] @ BOX_FROM_SHAPE


def sizes_of(shapes: np.ndarray) -> np.ndarray:
    """Return the size, in pixels, that sets the noise of each value of (N, 4) shapes."""
    return shapes.take(_SIZE_COLUMNS, axis=1) + SIZE_FLOOR_PX


class BoxFilter:
    """Steps the box fields of a table of tracks, and learns how noisy the detector's boxes are."""

    def __init__(self, static_platform: bool) -> None:
        self.noise = 0.03  # of a box's width or height, as a share of it
        self._shake = np.hypot(WANDER, SHAKE * (not static_platform))

    def start(self, table: np.ndarray, rows: np.ndarray, shapes: np.ndarray) -> None:
        table["box_mean"][rows, :, 0] = shapes
        table["box_covariance"][rows, :, 0, 0] = (self.noise * NOISE_SHARE * sizes_of(shapes)) ** 2
        table["box_covariance"][rows, :, 1, 1] = (FIRST_RATE * sizes_of(shapes)) ** 2

    def predict(self, table: np.ndarray, step: Step) -> None:
        _predict(table, step.interval_s, self._shake)
        lens = step.camera.intrinsics
        if step.motion is not None and lens is not None:
            mount = step.camera.base_from_optical[:3, :3]
            lens_values = np.array([lens.fx, lens.fy, lens.cx, lens.cy], float)
            _turn_with_camera(table, mount.T @ step.motion[:3, :3] @ mount, lens_values)

    def update(self, table: np.ndarray, rows: np.ndarray, shapes: np.ndarray) -> None:
        """Also nudge the noise, until half the innovations are over their expected median."""
        excess = _update(table, rows, shapes, self.noise) - len(rows)
        noise = self.noise * math.exp(NOISE_LEARNING_RATE * min(max(excess, -5), 5))
        self.noise = min(max(noise, NOISE_LIMITS[0]), NOISE_LIMITS[1])


@exact_part
def size_px(mean: np.ndarray, value: int) -> float:
    """Return the size that sets the noise of one value of a track's box."""
    return mean[2 + value % 2, 0] + SIZE_FLOOR_PX


@exact_kernel
def _predict(table: np.ndarray, t: float, shake: np.ndarray) -> None:
    """Move the boxes on, in perspective.

    At a constant velocity in space, a box whose height grows at the rate r moves by
    v t / (1 - r t), and its rates grow by 1 / (1 - r t)^2.
    """
    for track in table:
        mean, covariance = track["box_mean"], track["box_covariance"]
        gain = 1 / (1 - min(t * mean[3, 1] / mean[3, 0], MAX_GROWTH))
        ahead, faster = t * gain, gain * gain
        for k in range(4):
            size = size_px(mean, k)
            push = t * (ACCELERATION[k] * size) ** 2
            place, both, rate = covariance[k, 0, 0], covariance[k, 0, 1], covariance[k, 1, 1]
            place += ahead * (2 * both + ahead * rate) + t * (shake[k] * size) ** 2
            covariance[k, 0, 0] = place + push * t * t / 3
            covariance[k, 0, 1] = covariance[k, 1, 0] = (
                faster * (both + ahead * rate) + push * t / 2
            )
            covariance[k, 1, 1] = faster * faster * rate + push
            mean[k, 0], mean[k, 1] = mean[k, 0] + ahead * mean[k, 1], faster * mean[k, 1]
        mean[2, 0], mean[3, 0] = max(mean[2, 0], 1.0), max(mean[3, 0], 1.0)


@exact_kernel
def _update(table: np.ndarray, rows: np.ndarray, shapes: np.ndarray, noise: float) -> int:
    """Return how many widths and heights were more surprising than the median should be."""
    surprises = 0
    for n in range(len(rows)):
        mean, covariance = table[rows[n]]["box_mean"], table[rows[n]]["box_covariance"]
        for k in range(4):
            variance = (noise * NOISE_SHARE[k] * (shapes[n, 2 + k % 2] + SIZE_FLOOR_PX)) ** 2
            place, both = covariance[k, 0, 0], covariance[k, 0, 1]
            error, spread = shapes[n, k] - mean[k, 0], place + variance
            surprises += k >= 2 and error * error > MEDIAN_SQUARE * spread
            mean[k, 0] += place / spread * error
            mean[k, 1] += both / spread * error
            covariance[k, 0, 0] = place * variance / spread
            covariance[k, 0, 1] = covariance[k, 1, 0] = both * variance / spread
            covariance[k, 1, 1] -= both * both / spread
    return surprises


@exact_kernel
def _turn_with_camera(table: np.ndarray, turn: np.ndarray, lens: np.ndarray) -> None:
    # Lens distortion changes so small a shift little, and its polynomial is wild off the frame.
    for track in table:
        mean = track["box_mean"]
        x, y = (mean[0, 0] - lens[2]) / lens[0], (mean[1, 0] - lens[3]) / lens[1]
        depth = max(turn[2, 0] * x + turn[2, 1] * y + turn[2, 2], 0.1)
        for k in range(2):
            along = turn[k, 0] * x + turn[k, 1] * y + turn[k, 2]
            mean[k, 0] = along / depth * lens[k] + lens[2 + k]
