"""Which boxes could be a vehicle on the road, for a camera whose lens and mount are known."""

import numpy as np

from polar_vehicle_detection.geometry.camera import Camera

HEIGHTS_M = (0.8, 6.0)  # from a half-hidden car to a loose box round a lorry
# Hills, braking and a roughly measured mount tilt the road by this slope (3 degrees).
MAX_SLOPE = 0.05
EDGE_SHARE = 0.02  # a box this near the frame's edge may be cut by it


def fits_the_road(boxes: np.ndarray, camera: Camera, image_size: tuple[int, int]) -> np.ndarray:
    """Return whether each box, stood on the road, has a vehicle's height. All do, if unknown.

    With a the downward slope of the ray to its foot, b that to its top, and h the camera's height,
    a box is h (a - b) / a high. One cut by the frame's top or bottom may be any height.
    """
    if not (len(boxes) and camera.intrinsics and camera.mount and camera.mount.xyz_m[2] > 0):
        return np.ones(len(boxes), bool)
    middles = np.repeat(boxes[:, ::2].mean(axis=1), 2)
    rays = camera.intrinsics.rays(np.column_stack([middles, boxes[:, 1::2].ravel()]) - 0.5)
    rays = rays @ camera.base_from_optical[:3, :3].T
    top, foot = (-rays[:, 2] / np.maximum(np.hypot(rays[:, 0], rays[:, 1]), 1e-6)).reshape(-1, 2).T
    rise_m = camera.mount.xyz_m[2] * np.abs(foot - top)
    fits = (rise_m >= HEIGHTS_M[0] * (foot - MAX_SLOPE)) & (
        rise_m <= HEIGHTS_M[1] * (foot + MAX_SLOPE)
    )
    shares = boxes[:, 1::2] / image_size[1]
    return fits | (shares[:, 0] < EDGE_SHARE) & (foot > 0) | (shares[:, 1] > 1 - EDGE_SHARE)
