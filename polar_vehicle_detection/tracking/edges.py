"""Which edges of a box may not be the vehicle's own."""

import numpy as np

from polar_vehicle_detection.geometry.camera import Intrinsics

# Detectors stop a little short of the border.
BORDER_PX = 2.5
BORDER_SHARE = 0.05
OUTWARD = np.array([-1.0, -1.0, 1.0, 1.0])
NEAR_SHARE = 0.08


class Border:
    """The frame's border. A file of boxes may not say where it is; then the boxes show it."""

    def __init__(self) -> None:
        self._box = np.zeros(4)
        self._reach = np.zeros(4)  # some detectors' boxes go past the border

    def observe(
        self, size: tuple[int, int] | None, lens: Intrinsics | None, boxes: np.ndarray
    ) -> None:
        size = size or (lens.size if lens else None)
        if len(boxes):
            np.maximum(self._reach, (boxes * OUTWARD).max(axis=0), out=self._reach)
        least = size or ((2 * lens.cx, 2 * lens.cy) if lens else (0, 0))
        np.maximum(self._reach[2:], least, out=self._reach[2:])
        self._box[2:] = size or self._reach[2:]

    def clip(self, boxes: np.ndarray) -> np.ndarray:
        return np.minimum(boxes * OUTWARD, self._reach) * OUTWARD

    def cuts(self, boxes: np.ndarray) -> np.ndarray:
        """Return which of each box's four edges lie on the border."""
        margin = BORDER_PX + BORDER_SHARE * (boxes[:, 3:] - boxes[:, 1:2])
        return np.abs(boxes - self._box) <= margin


def covered_by_nearer(boxes: np.ndarray) -> np.ndarray:
    """Return which of each box's four edges have a nearer (lower) box just outside their middle."""
    x1, y1, x2, y2 = boxes.T
    reach = NEAR_SHARE * (y2 - y1)
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    across = np.array([x1 - reach, x, x2 + reach, x])[:, :, None]
    down = np.array([y, y1 - reach, y, y2 + reach])[:, :, None]
    inside = (across > x1) & (across < x2) & (down > y1) & (down < y2)
    return (inside & (y2 > y2[:, None])).any(axis=2).T
