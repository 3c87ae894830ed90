"""Fit the homography between two cameras: from point pairs, then by aligning their edges."""

import cv2
import numpy as np
from scipy.optimize import least_squares

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.registration.edges import EdgeAlignment
from polar_vehicle_detection.geometry.registration.homography import Size, apply_homography

MIN_PAIRS = 4
# A pair further off than this share of the picture's diagonal is a mistake, not a shaky hand.
OUTLIER_SHARE = 0.015
MIN_SPREAD_SHARE = 0.01
# Pictures of different scenes reach about half of this.
MIN_EDGE_AGREEMENT = 0.06
# Bands disagree a little on where an edge is, so all the edges together weigh as much as this many
# pairs good to `EDGE_SIGMA_SHARE` of the diagonal.
EDGE_PAIRS = 25
EDGE_SIGMA_SHARE = 0.002


def residuals_px(homography: np.ndarray, source: np.ndarray, primary: np.ndarray) -> np.ndarray:
    """Return each pair's distance from the fit, in primary pixels."""
    distances = np.linalg.norm(apply_homography(homography, source) - primary, axis=1)
    return np.nan_to_num(distances, nan=np.inf)


def outlier_distance_px(primary_size: Size) -> float:
    return OUTLIER_SHARE * float(np.hypot(*primary_size))


def _on_a_line(points: np.ndarray, size: Size) -> bool:
    """Whether all the points, or all but one, lie on a line: neither fixes a homography."""
    rests = (np.delete(points, index, axis=0) for index in range(len(points)))
    thinnest = min(np.linalg.eigvalsh(np.cov(rest.T))[0] for rest in rests)
    return bool(thinnest < (MIN_SPREAD_SHARE * np.hypot(*size) / 2) ** 2)


def fit_points(
    source: np.ndarray, primary: np.ndarray, primary_size: Size
) -> tuple[np.ndarray, np.ndarray]:
    """Return the homography (primary from source) of (N, 2) pairs, and which pairs it rests on."""
    if len(source) < MIN_PAIRS:
        raise InputError(f"registration needs at least {MIN_PAIRS} point pairs, not {len(source)}")
    limit_px = outlier_distance_px(primary_size)
    homography, _ = cv2.findHomography(source, primary, cv2.RANSAC, limit_px, confidence=0.9999)
    used = np.ones(len(source), bool)
    if homography is not None:
        used = residuals_px(homography, source, primary) <= limit_px
        # Any four pairs fit exactly, so they prove nothing when others were there to agree.
        if used.sum() < min(len(source), max(MIN_PAIRS + 1, len(source) // 2 + 1)):
            raise InputError(
                f"only {used.sum()} of the {len(source)} point pairs agree to {limit_px:.0f} px; "
                "check that each row is one point in both pictures, or add more pairs"
            )
    if homography is None or _on_a_line(primary[used], primary_size):
        raise InputError("the points lie on or near one line; spread them over the picture")
    return cv2.findHomography(source[used], primary[used])[0], used


def fit_points_and_edges(
    source: np.ndarray, primary: np.ndarray, edges: EdgeAlignment, primary_size: Size
) -> np.ndarray | None:
    """Return the homography that best suits both, or None if the edges cannot be believed.

    Edges decide where there are some, and the pairs hold the rest of the picture in place.
    """
    drift_px = np.median(residuals_px(edges.homography, source, primary))
    if edges.agreement < MIN_EDGE_AGREEMENT or drift_px > outlier_distance_px(primary_size):
        return None
    edge_sigma_px = EDGE_SIGMA_SHARE * np.hypot(*primary_size)
    # The pairs' own scatter, with one imagined pair so that four exact ones do not claim zero.
    scatter = residuals_px(cv2.findHomography(source, primary)[0], source, primary)
    variance = (scatter @ scatter + 2 * edge_sigma_px**2) / (2 * (len(source) - MIN_PAIRS) + 2)
    weights = np.concatenate(
        [np.full(len(source), 1 / variance), edges.anchor_shares * EDGE_PAIRS / edge_sigma_px**2]
    )
    starts = np.vstack([apply_homography(edges.homography, source), edges.anchors])
    ends = np.vstack([primary, edges.anchors])

    def correction(change: np.ndarray) -> np.ndarray:
        return np.eye(3) + np.append(change, 0).reshape(3, 3)

    def misfit(change: np.ndarray) -> np.ndarray:
        errors = apply_homography(correction(change), starts) - ends
        return (errors * np.sqrt(weights)[:, None]).ravel()

    homography = correction(least_squares(misfit, np.zeros(8), x_scale="jac").x) @ edges.homography
    return homography / homography[2, 2]
