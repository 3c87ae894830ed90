"""Where the foreground's regions will be next: the feedback of Godbehere et al."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from polar_vehicle_detection.geometry.boxes import iou

# The variances of a box's centre as measured, of its first velocity, and of its acceleration.
MEASURED_PX2 = 2.0**2
FIRST_SPEED_PX2_PER_S2 = 100.0**2
ACCELERATION_PX2_PER_S4 = 100.0**2


class BlobFilter:
    """A constant-velocity Kalman filter on the centre of every region, all in one array."""

    def __init__(self) -> None:
        self.boxes = np.empty((0, 4))
        self._velocities = np.empty((0, 2))
        self._covariances = np.empty((0, 2, 2))  # of position and velocity, the same for x and y

    def predict(self, interval_s: float) -> None:
        move, push = np.array([[1, interval_s], [0, 1]]), np.array([interval_s / 2, 1]) * interval_s
        self.boxes = self.boxes + np.tile(self._velocities, 2) * interval_s
        self._covariances = move @ self._covariances @ move.T
        self._covariances += ACCELERATION_PX2_PER_S4 * np.outer(push, push)

    def update(self, boxes: np.ndarray) -> None:
        """Take this frame's regions. One that overlaps no prediction starts at rest."""
        overlaps = iou(self.boxes, boxes)
        old, new = linear_sum_assignment(overlaps, maximize=True)
        old, new = old[overlaps[old, new] > 0.1], new[overlaps[old, new] > 0.1]
        moves = boxes[new] - self.boxes[old]
        errors, prior = (moves[:, :2] + moves[:, 2:]) / 2, self._covariances[old]
        gains = prior[:, :, 0] / (prior[:, :1, 0] + MEASURED_PX2)
        velocities = np.zeros((len(boxes), 2))
        velocities[new] = self._velocities[old] + gains[:, 1:] * errors
        covariances = np.tile(np.diag([MEASURED_PX2, FIRST_SPEED_PX2_PER_S2]), (len(boxes), 1, 1))
        covariances[new] = prior - gains[:, :, None] * prior[:, None, 0]
        self.boxes, self._velocities, self._covariances = boxes.copy(), velocities, covariances
        self.boxes[new] -= np.tile((1 - gains[:, :1]) * errors, 2)

    def mask(self, shape: tuple[int, ...]) -> np.ndarray:
        mask = np.zeros(shape, np.uint8)
        for x1, y1, x2, y2 in np.maximum(np.rint(self.boxes), 0).astype(int).tolist():
            mask[y1:y2, x1:x2] = 255
        return mask
