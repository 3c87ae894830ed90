"""Which edges of a box may not be the vehicle's own."""

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel
from polar_vehicle_detection.geometry.camera import Intrinsics
from polar_vehicle_detection.tracking.filters.box import HEIGHT, VALUE, WIDTH

# Detectors stop a little short of the border.
BORDER_PX = 2.5
BORDER_SHARE = 0.05
OUTWARD = np.array([-1.0, -1.0, 1.0, 1.0])
NEAR_SHARE = 0.08  # of a box's height: the gap that a detector leaves between touching boxes


class Border:
    """The frame's border. A file of boxes may not say where it is; then the boxes show it."""

    def __init__(self) -> None:
        self._box = np.zeros(4)
        self._reach = np.zeros(4)  # some detectors' boxes go past the border

    def observe(
        self, size: tuple[int, int] | None, lens: Intrinsics | None, boxes: np.ndarray
    ) -> None:
        size = size or (lens.size if lens else None)
        width, height = size or ((2 * lens.cx, 2 * lens.cy) if lens else (0, 0))
        _extend(self._reach, np.array(boxes, float, order="C"), float(width), float(height))
        self._box[2:] = size or self._reach[2:]

    def clip(self, table: np.ndarray) -> np.ndarray:
        """Cut the tracks' boxes to the frame, and return which have anything left."""
        left = np.empty(len(table), bool)
        _clip(table, self._reach, left)
        return left

    def cuts(self, boxes: np.ndarray) -> np.ndarray:
        """Return which of each box's four edges lie on the border."""
        cut = np.empty(boxes.shape, bool)
        _mark_cut(np.array(boxes, float, order="C"), self._box, cut)
        return cut


@exact_kernel
def _mark_cut(boxes: np.ndarray, border: np.ndarray, cut: np.ndarray) -> None:
    for n in range(len(boxes)):
        margin = BORDER_PX + BORDER_SHARE * (boxes[n, 3] - boxes[n, 1])
        for k in range(4):
            cut[n, k] = abs(boxes[n, k] - border[k]) <= margin


@exact_kernel
def _extend(reach: np.ndarray, boxes: np.ndarray, width: float, height: float) -> None:
    reach[2], reach[3] = max(reach[2], width), max(reach[3], height)
    for n in range(len(boxes)):
        for k in range(4):
            reach[k] = max(reach[k], boxes[n, k] * OUTWARD[k])


@exact_kernel
def _clip(table: np.ndarray, reach: np.ndarray, left: np.ndarray) -> None:
    for row in range(len(table)):
        mean = table[row]["box_mean"]
        for k in range(2):
            low = max(mean[k, VALUE] - mean[WIDTH + k, VALUE] / 2, -reach[k])
            high = min(mean[k, VALUE] + mean[WIDTH + k, VALUE] / 2, reach[2 + k])
            mean[k, VALUE], mean[WIDTH + k, VALUE] = (low + high) / 2, high - low
        left[row] = mean[WIDTH, VALUE] > 0 and mean[HEIGHT, VALUE] > 0


def covered_by_nearer(boxes: np.ndarray) -> np.ndarray:
    """Return which of each box's four edges have a nearer (lower) box just outside their middle."""
    covered = np.zeros(boxes.shape, bool)
    _mark_covered(np.array(boxes, float, order="C"), covered)
    return covered


@exact_kernel
def _mark_covered(boxes: np.ndarray, covered: np.ndarray) -> None:
    for n in range(len(boxes)):
        x1, y1, x2, y2 = boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3]
        reach, x, y = NEAR_SHARE * (y2 - y1), (x1 + x2) / 2, (y1 + y2) / 2
        across, down = (x1 - reach, x, x2 + reach, x), (y, y1 - reach, y, y2 + reach)
        for m in range(len(boxes)):
            if boxes[m, 3] > y2 and boxes[m, 1] < down[3]:
                for k in range(4):
                    if (
                        boxes[m, 0] < across[k] < boxes[m, 2]
                        and boxes[m, 1] < down[k] < boxes[m, 3]
                    ):
                        covered[n, k] = True
