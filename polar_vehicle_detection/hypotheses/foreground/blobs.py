"""Where the foreground's regions will be next: the feedback of Godbehere et al."""

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel
from polar_vehicle_detection.geometry.boxes import iou

# The variances of a box's centre as measured, of its first velocity, and of its acceleration.
MEASURED_PX2 = 2.0**2
FIRST_SPEED_PX2_PER_S2 = 100.0**2
ACCELERATION_PX2_PER_S4 = 100.0**2
MIN_IOU = 0.1
# A state is a box, its velocity, and the covariance of position and velocity along either axis.
VX, VY, PP, PV, VV = range(4, 9)


class BlobFilter:
    """A constant-velocity Kalman filter for every region, all in one array."""

    def __init__(self) -> None:
        self._states = np.empty((0, 9))

    def predict(self, interval_s: float, shape: tuple[int, ...]) -> np.ndarray:
        """Move the boxes on, and return a mask of them."""
        mask = np.zeros(shape, np.uint8)
        _predict(self._states, interval_s, mask)
        return mask

    def update(self, boxes: np.ndarray) -> None:
        """Take this frame's regions. One that overlaps no prediction starts at rest."""
        self._states = _update(self._states, boxes, iou(self._states[:, :4], boxes))


@exact_kernel
def _predict(states: np.ndarray, dt: float, mask: np.ndarray) -> None:
    for state in states:
        for side in range(4):
            state[side] += dt * state[VX + side % 2]
        state[PP] += dt * (2 * state[PV] + dt * state[VV]) + ACCELERATION_PX2_PER_S4 * dt**4 / 4
        state[PV] += dt * state[VV] + ACCELERATION_PX2_PER_S4 * dt**3 / 2
        state[VV] += ACCELERATION_PX2_PER_S4 * dt**2
        x1, y1, x2, y2 = [max(round(state[side]), 0) for side in range(4)]
        mask[y1:y2, x1:x2] = 1


@exact_kernel
def _update(states: np.ndarray, boxes: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    updated = np.zeros((len(boxes), 9))
    for n in range(len(boxes)):
        box, new = boxes[n], updated[n]
        new[0], new[1], new[2], new[3] = box[0], box[1], box[2], box[3]
        new[PP], new[VV] = MEASURED_PX2, FIRST_SPEED_PX2_PER_S2
        if not len(states):
            continue
        best = np.argmax(overlaps[:, n])
        if overlaps[best, n] < max(MIN_IOU, overlaps[best].max()):
            continue  # a pair must prefer each other
        old = states[best]
        gain, speed_gain = old[PP] / (old[PP] + MEASURED_PX2), old[PV] / (old[PP] + MEASURED_PX2)
        for axis in range(2):
            error = (box[axis] + box[axis + 2] - old[axis] - old[axis + 2]) / 2
            new[axis] -= (1 - gain) * error
            new[axis + 2] -= (1 - gain) * error
            new[VX + axis] = old[VX + axis] + speed_gain * error
        new[PP], new[PV] = (1 - gain) * old[PP], (1 - gain) * old[PV]
        new[VV] = old[VV] - speed_gain * old[PV]
    return updated
