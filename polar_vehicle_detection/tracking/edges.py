"""Which edges of a box may not be the vehicle's own."""

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel
from polar_vehicle_detection.geometry.camera import Intrinsics
from polar_vehicle_detection.tracking.filters.box import SHAPE_FROM_BOX, VALUE, WIDTH, boxes_of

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
        reached = (boxes * OUTWARD).max(axis=0, initial=0)
        self._reach = np.maximum(self._reach, np.maximum(reached, (0, 0, width, height)))
        self._box[2:] = size or self._reach[2:]

    def clip(self, table: np.ndarray) -> np.ndarray:
        """Cut the tracks' boxes to the frame, and return which have anything left."""
        shapes = table["box_mean"][:, :, VALUE]
        reach = np.minimum(boxes_of(table) * OUTWARD, self._reach)
        shapes[:] = (reach * OUTWARD) @ SHAPE_FROM_BOX
        return (shapes[:, WIDTH:] > 0).all(axis=1)

    def cuts(self, boxes: np.ndarray) -> np.ndarray:
        """Return which of each box's four edges lie on the border."""
        margins = BORDER_PX + BORDER_SHARE * (boxes[:, 3:] - boxes[:, 1:2])
        return np.abs(boxes - self._box) <= margins


@exact_kernel
def covered_by_nearer(boxes: np.ndarray) -> np.ndarray:
    """Return which of each box's four edges have a nearer (lower) box just outside their middle."""
    covered = np.zeros(boxes.shape, np.bool_)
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
    return covered
