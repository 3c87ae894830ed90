"""Which edges of a box may not be the vehicle's own."""

import numpy as np

# Detectors stop a little short of the border.
BORDER_PX = 2.5
BORDER_SHARE = 0.02
OUTWARD = np.array([-1.0, -1.0, 1.0, 1.0])
NEAR_SHARE = 0.08


def cut_by_border(boxes: np.ndarray, frame_size: np.ndarray) -> np.ndarray:
    """Return which of each box's four edges lie on the frame's border."""
    margin = BORDER_PX + BORDER_SHARE * (boxes[:, 3:] - boxes[:, 1:2])
    return np.abs(boxes - (0, 0, *frame_size)) <= margin


def covered_by_nearer(boxes: np.ndarray) -> np.ndarray:
    """Return which of each box's four edges have a nearer (lower) box just outside their middle."""
    x1, y1, x2, y2 = boxes.T
    reach = NEAR_SHARE * (y2 - y1)
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    across = np.array([x1 - reach, x, x2 + reach, x])[:, :, None]
    down = np.array([y, y1 - reach, y, y2 + reach])[:, :, None]
    inside = (across > x1) & (across < x2) & (down > y1) & (down < y2)
    return (inside & (y2 > y2[:, None])).any(axis=2).T
