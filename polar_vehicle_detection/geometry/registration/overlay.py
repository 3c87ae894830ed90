"""A picture on which to judge a registration by eye."""

import cv2
import numpy as np

from polar_vehicle_detection.geometry.registration.homography import apply_homography

EDGE, USED, LEFT_OUT = (0, 255, 0), (0, 255, 255), (0, 0, 255)


def _viewable(picture: np.ndarray) -> np.ndarray:
    low, high = np.percentile(picture, (0.5, 99.5))
    grey = np.clip((picture - low) * (255 / max(high - low, 1e-30)), 0, 255).astype(np.uint8)
    return cv2.createCLAHE(4, (4, 4)).apply(grey)


def draw_overlay(
    source: np.ndarray,
    primary: np.ndarray,
    homography: np.ndarray,
    pairs: np.ndarray,
    used: np.ndarray,
) -> np.ndarray:
    """Draw the source's edges on the primary picture, and a line along each pair's residual."""
    size = (primary.shape[1], primary.shape[0])
    warped = cv2.warpPerspective(_viewable(source), homography, size)
    overlay = cv2.cvtColor(_viewable(primary), cv2.COLOR_GRAY2BGR)
    overlay[cv2.Canny(cv2.GaussianBlur(warped, (0, 0), 1.5), 50, 120) > 0] = EDGE
    fitted = np.nan_to_num(apply_homography(homography, pairs[:, :2])).clip(-1e5, 1e5)
    for start, end, is_used in zip(np.rint(pairs[:, 2:]), np.rint(fitted), used, strict=True):
        colour = USED if is_used else LEFT_OUT
        cv2.circle(overlay, start.astype(int).tolist(), 6, colour, 1, cv2.LINE_AA)
        cv2.line(overlay, start.astype(int).tolist(), end.astype(int).tolist(), colour, 2)
    return overlay
