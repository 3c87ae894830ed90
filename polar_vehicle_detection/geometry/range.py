"""Range from a vehicle's height in the picture (Kundegorski et al., 2016, section 2.3)."""

import numpy as np

from polar_vehicle_detection.geometry.camera import Intrinsics

# The paper's heights, in the order of VEHICLE_TYPES.
PAPER_HEIGHTS_M = np.array([1.5, 1.8, 2.1, 2.9])


def intrinsics_from_lens(
    focal_length_mm: float, sensor_width_mm: float, size: tuple[int, int]
) -> Intrinsics:
    """Return an ideal lens for frames of `size`: f' = image width * f / sensor width (eq. 3)."""
    width, height = size
    focal_px = width * focal_length_mm / sensor_width_mm
    return Intrinsics(size, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)


def undistorted_edges(boxes: np.ndarray, lens: Intrinsics) -> np.ndarray:
    """Return boxes on the plane z = 1, undistorting the middle of each edge."""
    # A box's pixel i spans i to i + 1, and a lens's is centred on i.
    boxes = boxes - 0.5
    if not (lens.fisheye or any(lens.distortion)):
        return (boxes - (lens.cx, lens.cy) * 2) / ((lens.fx, lens.fy) * 2)
    points = np.repeat((boxes[:, None, :2] + boxes[:, None, 2:]) / 2, 4, axis=1).reshape(-1, 8)
    points[:, [0, 3, 4, 7]] = boxes
    return lens.rays(points)[:, :2].reshape(-1, 8)[:, [0, 3, 4, 7]]


def centres_from_height(edges: np.ndarray, heights_m: np.ndarray) -> np.ndarray:
    """Return the optical-frame centres of undistorted boxes: Z = f' dY / dy (eq. 1 and 2)."""
    depth_m = heights_m / np.maximum(edges[:, 3] - edges[:, 1], 1e-4)
    rays = np.column_stack([(edges[:, :2] + edges[:, 2:]) / 2, np.ones(len(edges))])
    return rays * depth_m[:, None]
