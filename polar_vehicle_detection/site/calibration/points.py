"""Calibration from points of the road whose places are known."""

import math
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
from scipy.optimize import OptimizeResult, least_squares
from scipy.spatial.transform import Rotation

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import BODY_FROM_OPTICAL, Intrinsics, Mount
from polar_vehicle_detection.site.calibration import view as views
from polar_vehicle_detection.site.calibration.view import GroundCalibration
from polar_vehicle_detection.site.places import Origin

MIN_POINTS, MAX_POINTS = 4, 200
PICKING_SIGMA_PX = 1.0
# A view from straight above says nothing of the focal length, and its speeds do not depend on it.
ZOOM_SIGMA = 1.5
STARTING_ZOOMS = (0.4, 1.0, 2.5, 6.0)
MAX_MISFIT_SHARE = 0.015  # of the picture's width
MAX_SPEED_ERROR = 0.25
MAX_SPREAD_M = 5000.0


def calibrate_from_points(
    pixels: np.ndarray, places_m: np.ndarray, size: tuple[int, int], lens: Intrinsics | None = None
) -> tuple[GroundCalibration, np.ndarray]:
    """Return the camera in the frame of `places_m`, and each point's misfit in pixels.

    Without a `lens`, its focal length is fitted too.
    """
    _check(pixels, places_m, size)
    zoom_sigma = views.KNOWN_ZOOM_SIGMA if lens else ZOOM_SIGMA
    lens = lens or views.starting_lens(size)
    # A clicked pixel i spans i to i + 1, and a lens's is centred on i.
    seen, centre_m = lens.rays(pixels - 0.5)[:, :2], places_m.mean(axis=0)
    problem = (lens.fx, zoom_sigma)
    fit, limit_px = _fit(seen, places_m - centre_m, *problem), MAX_MISFIT_SHARE * size[0]
    if _sigma_px(fit) > limit_px:
        raise InputError(_why_no_fit(seen, places_m - centre_m, problem, limit_px))
    variance = max(_sigma_px(fit), PICKING_SIGMA_PX) ** 2
    covariance = variance * np.linalg.pinv(fit.jac.T @ fit.jac)[:4, :4]
    x_m, y_m = fit.x[4:6] + centre_m
    stretches = np.array([pair for pair in combinations(seen, 2) if math.dist(*pair)])
    found = views.calibration_of(fit.x[:4], covariance, lens, stretches, (x_m, y_m, fit.x[6]))
    if not found.speed_error < MAX_SPEED_ERROR:
        raise InputError("these points do not settle the scale; spread them wider over the road")
    return found, np.hypot(*fit.fun[:-1].reshape(-1, 2).T)


def calibrate_on_earth(
    pixels: np.ndarray, lat_lon: np.ndarray, size: tuple[int, int], lens: Intrinsics | None = None
) -> tuple[GroundCalibration, np.ndarray]:
    """The base frame is put under the camera, with x along its view."""
    if (np.abs(lat_lon) > (90, 180)).any():
        raise InputError("a point is not on Earth; are latitude and longitude swapped?")
    _check(pixels, lat_lon, size)
    local = Origin(lat_lon[0, 0], lat_lon[0, 1], heading_deg=0)
    found, misfits_px = calibrate_from_points(pixels, local.to_base(lat_lon), size, lens)
    assert found.camera.mount is not None
    (x_m, y_m, z_m), (roll, pitch, yaw) = found.camera.mount.xyz_m, found.camera.mount.rpy_deg
    latitude, longitude = local.to_earth(np.array([[x_m, y_m]]))[0].tolist()
    camera = replace(found.camera, mount=Mount(xyz_m=(0, 0, z_m), rpy_deg=(roll, pitch, 0)))
    return replace(found, camera=camera, origin=Origin(latitude, longitude, -yaw % 360)), misfits_px


def _check(pixels: np.ndarray, places: np.ndarray, size: tuple[int, int]) -> None:
    count = min(len(np.unique(points, axis=0)) for points in (pixels, places))
    if count < MIN_POINTS or len(pixels) > MAX_POINTS:
        raise InputError(f"give {MIN_POINTS} to {MAX_POINTS} different points, not {count}")
    for number in np.flatnonzero(((pixels < 0) | (pixels > size)).any(axis=1)):
        raise InputError("point {} is outside the {}x{} picture".format(number + 1, *size))
    if np.ptp(places, axis=0).max() > MAX_SPREAD_M:
        raise InputError("the points are kilometres apart; check their digits and their units")
    spreads = np.linalg.svd(places - places.mean(axis=0), compute_uv=False)
    if spreads[1] < 0.005 * spreads[0]:
        raise InputError("the points lie on one line; add some on the road's other side")


def _fit(seen: np.ndarray, places_m: np.ndarray, focal_px: float, sigma: float) -> OptimizeResult:
    """Fit the view, then the camera's x, y and yaw, from several focal lengths."""
    points_m = np.column_stack([places_m, np.zeros(len(places_m))])

    def residuals(unknowns: np.ndarray) -> np.ndarray:
        unknowns = unknowns.clip(-1e4, [8, 1e4, 1e4, 12, 1e4, 1e4, 1e4])
        fitted = views.to_picture(unknowns, points_m - (*unknowns[4:6], 0), unknowns[6])
        return np.append((fitted - seen) * focal_px, unknowns[views.ZOOM] / sigma)

    starts = [_start(seen, points_m, zoom) for zoom in STARTING_ZOOMS]
    fits = [least_squares(residuals, start, method="lm", max_nfev=800) for start in starts]
    return min(fits, key=lambda fit: fit.cost)


def _start(seen: np.ndarray, points_m: np.ndarray, zoom: float) -> np.ndarray:
    _, turn, shift = cv2.solvePnP(points_m, seen / zoom, np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP)
    base_from_optical = cv2.Rodrigues(turn)[0].T
    x, y, z = -base_from_optical @ shift.ravel()
    roll, pitch, yaw = Rotation.from_matrix(base_from_optical @ BODY_FROM_OPTICAL.T).as_euler("xyz")
    return np.array([math.log(zoom), roll, pitch, math.log(max(abs(z), 0.1)), x, y, yaw])


def _sigma_px(fit: OptimizeResult) -> float:
    """The seven unknowns use up seven of the coordinates."""
    return math.sqrt((fit.fun[:-1] ** 2).sum() / (len(fit.fun) - 1 - len(fit.x)))


def _why_no_fit(
    seen: np.ndarray, places_m: np.ndarray, problem: tuple[float, float], limit_px: float
) -> str:
    if _sigma_px(_fit(seen, places_m[:, ::-1], *problem)) < limit_px:
        return (
            "the points fit only in a mirror: swap their two coordinates. Seen from above, y is "
            "to the left of x; latitude comes before longitude"
        )
    if MIN_POINTS < len(seen) <= 20:
        without = [
            _sigma_px(_fit(np.delete(seen, n, 0), np.delete(places_m, n, 0), *problem))
            for n in range(len(seen))
        ]
        if min(without) < limit_px:
            return f"point {np.argmin(without) + 1} does not agree with the others; check its place"
    return (
        "no camera over a flat road sees these points so; check their places. A lens that bends "
        "straight lines needs its `camera_info` in the rig"
    )
