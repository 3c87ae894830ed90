"""Where the foreground's regions will be next: the feedback of Godbehere et al."""

import numpy as np

from polar_vehicle_detection.compiled import kalman
from polar_vehicle_detection.compiled.jit import exact_kernel
from polar_vehicle_detection.geometry.boxes import iou

# The variances of a box's centre as measured, of its first velocity, and of its acceleration.
MEASURED_PX2 = 2.0**2
FIRST_SPEED_PX2_PER_S2 = 100.0**2
ACCELERATION_PX2_PER_S4 = 100.0**2
MIN_IOU = 0.1
# Each axis has a filter of the box's shift since its last step, and of its velocity.
SHIFT, VELOCITY = range(2)
BLOB = np.dtype([("box", "f8", 4), ("mean", "f8", (2, 2)), ("covariance", "f8", (2, 2, 2))])


class BlobFilter:
    """A constant-velocity Kalman filter for every region, all in one array."""

    def __init__(self) -> None:
        self._states = np.empty(0, BLOB)

    def predict(self, interval_s: float, shape: tuple[int, ...]) -> np.ndarray:
        """Move the boxes on, and return a mask of them."""
        mask = np.zeros(shape, np.uint8)
        response = [interval_s**2 / 2, interval_s]
        noise = ACCELERATION_PX2_PER_S4 * np.outer(response, response)
        _predict(self._states, np.array([[1, interval_s], [0, 1.0]]), noise, mask)
        return mask

    def update(self, boxes: np.ndarray) -> None:
        """Take this frame's regions. One that overlaps no prediction starts at rest."""
        old, self._states = self._states, np.zeros(len(boxes), BLOB)
        self._states["box"] = boxes
        self._states["covariance"] = np.diag([MEASURED_PX2, FIRST_SPEED_PX2_PER_S2])
        if len(old):
            _update(self._states, old, iou(old["box"], boxes))


@exact_kernel
def _predict(
    blobs: np.ndarray, transition: np.ndarray, noise: np.ndarray, mask: np.ndarray
) -> None:
    for blob in blobs:
        box, mean = blob["box"], blob["mean"]
        for axis in range(2):
            mean[axis, SHIFT] = 0
            kalman.predict(mean[axis], blob["covariance"][axis], transition, noise)
            box[axis] += mean[axis, SHIFT]
            box[axis + 2] += mean[axis, SHIFT]
        x1, y1, x2, y2 = [max(round(box[side]), 0) for side in range(4)]
        mask[y1:y2, x1:x2] = 1


@exact_kernel
def _update(blobs: np.ndarray, predicted: np.ndarray, overlaps: np.ndarray) -> None:
    observation = np.zeros(2)
    observation[SHIFT] = 1
    for n in range(len(blobs)):
        best = np.argmax(overlaps[:, n])
        if overlaps[best, n] < max(MIN_IOU, overlaps[best].max()):
            continue  # a pair must prefer each other
        box, old = blobs[n]["box"], predicted[best]
        for axis in range(2):
            mean, covariance = blobs[n]["mean"][axis], blobs[n]["covariance"][axis]
            mean[VELOCITY] = old["mean"][axis, VELOCITY]
            kalman.copy_matrix(covariance, old["covariance"][axis])
            shift = (box[axis] + box[axis + 2] - old["box"][axis] - old["box"][axis + 2]) / 2
            kalman.update(mean, covariance, shift, observation, MEASURED_PX2)
            box[axis] += mean[SHIFT] - shift
            box[axis + 2] += mean[SHIFT] - shift
