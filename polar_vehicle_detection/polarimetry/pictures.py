"""Degree and angle of linear polarisation, and the thesis's false-colour picture."""

import cv2
import numpy as np

from polar_vehicle_detection.compiled.jit import F, read_only
from polar_vehicle_detection.compiled.vector.stokes.pixels import fill_dolp_and_aolp
from polar_vehicle_detection.compiled.vector.stokes.rings import aligned_empty
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.polarimetry.bands import bands_of, for_each
from polar_vehicle_detection.stamped import StokesFrame


def dolp_and_aolp(stokes: StokesFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return both pictures, for little more than the cost of one."""
    (height, width), noise = stokes.i.shape, stokes.noise
    if not stokes.q.shape == stokes.u.shape == stokes.valid.shape == (height, width):
        raise InputError("I, Q, U and their mask must have one size")
    if noise.shape not in ((height, width), (height / 2, width / 2)):
        noise = cv2.resize(noise, (width, height), interpolation=cv2.INTER_NEAREST)
    i, q, u, noise = (read_only(plane, F) for plane in (stokes.i, stokes.q, stokes.u, noise))
    valid, out = read_only(stokes.valid, bool), (aligned_empty(i.shape), aligned_empty(i.shape))
    for_each(
        lambda band: fill_dolp_and_aolp(i, q, u, valid, noise, *out, band.start, band.stop),
        bands_of(height, width),
    )
    return out


def dolp(stokes: StokesFrame) -> np.ndarray:
    """Return the degree of linear polarisation, 0 to 1, without the bias that noise gives it.

    With p^2 = Q^2 + U^2 and noise s, it is sqrt(p^2 - s^2 - 4 s^4 / p^2) / I, or 0 where that has
    no value or the pixel is invalid. Well above the noise this is Wardle and Kronberg's estimate.
    """
    return dolp_and_aolp(stokes)[0]


def aolp(stokes: StokesFrame) -> np.ndarray:
    """Return the angle of linear polarisation, atan2(U, Q) / 2, in radians in [-pi/2, pi/2)."""
    return dolp_and_aolp(stokes)[1]


def false_color(stokes: StokesFrame, brightest_dolp: float | None = None) -> np.ndarray:
    """Return BGR with the angle as hue (vertical red, horizontal cyan) and the degree as value.

    Unless `brightest_dolp` is given, the picture's 99th percentile is at full brightness.
    """
    degree, angle = dolp_and_aolp(stokes)
    return colours(degree / (brightest_dolp or usual_top_dolp(stokes, degree)), angle)


def usual_top_dolp(stokes: StokesFrame, degree: np.ndarray) -> float:
    """Return the 99th percentile, but well above the noise: an unpolarised scene stays dark."""
    intensity = np.abs(stokes.i[::8, ::8]).mean() or 1.0
    least = 8 * np.median(stokes.noise[::8, ::8]) / intensity
    return max(float(np.quantile(degree[::4, ::4], 0.99)), float(least), 1e-9)


def colours(brightness: np.ndarray, angle_rad: np.ndarray) -> np.ndarray:
    """Return BGR on the thesis's colour wheel, for a brightness of 0 to 1."""
    hue = cv2.convertScaleAbs(angle_rad, alpha=180 / np.pi, beta=90)
    value = cv2.convertScaleAbs(brightness, alpha=255)
    return cv2.cvtColor(cv2.merge([hue, np.full_like(hue, 255), value]), cv2.COLOR_HSV2BGR)
