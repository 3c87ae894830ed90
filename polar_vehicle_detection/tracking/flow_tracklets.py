"""The paper's 2D tracklets: boxes are carried between frames by sparse optical flow."""

import numpy as np

from polar_vehicle_detection.geometry.flow import EightBit, track_points
from polar_vehicle_detection.stamped import Frame

_STEPS = np.linspace(-0.3, 0.3, 4)
GRID = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
MIN_POINTS = 3


class BoxFlow:
    """Remembers the last frame."""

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
