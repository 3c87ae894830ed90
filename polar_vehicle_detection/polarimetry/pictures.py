"""Degree and angle of linear polarisation, and the thesis's false-colour picture."""

import cv2
import numpy as np

from polar_vehicle_detection.compiled.jit import F, inlined, kernel, read_only
from polar_vehicle_detection.compiled.lanes import (
    LANES,
    Lanes,
    address,
    load_within,
    sqrt,
    store_within,
    where,
)
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.polarimetry.kernels.bands import bands_of, for_each
from polar_vehicle_detection.polarimetry.memory import recycled
from polar_vehicle_detection.polarimetry.validity import load_noise
from polar_vehicle_detection.stamped import StokesFrame

# The largest float32 below pi / 2.
QUARTER_TURN = np.nextafter(F(np.pi / 2), F(0))


@inlined
def _degree(i: Lanes, q: Lanes, u: Lanes, sigma: Lanes) -> Lanes:
    power, variance = q * q + u * u, sigma * sigma
    share = variance / max(max(power, variance), 1e-36)
    return min(sqrt(power * max(1 - share - 4 * share * share, 0)) / max(i, 1e-30), 1)


@inlined
def _angle(q: Lanes, u: Lanes) -> Lanes:
    along, across = abs(q), abs(u)
    t = min(along, across) / max(max(along, across), 1e-36)
    s = t * t
    # Abramowitz and Stegun 4.4.47, good to 1e-5 rad.
    angle = t * (0.9998660 + s * (-0.3302995 + s * (0.1801410 + s * (-0.0851330 + s * 0.0208351))))
    angle = where(across > along, np.pi / 2 - angle, angle)
    half = 0.5 * where(q < 0, np.pi - angle, angle)
    return where((u < 0) | (half >= QUARTER_TURN), 0 - min(half, QUARTER_TURN), half)


@kernel
def _fill(
    i: np.ndarray,
    q: np.ndarray,
    u: np.ndarray,
    valid: np.ndarray,
    noise: np.ndarray,
    out: np.ndarray,
    top: int,
    bottom: int,
) -> None:
    width = i.shape[1]
    halved = noise.shape[1] < width
    for y in range(top, bottom):
        i_row, q_row, u_row = address(i, (y, 0)), address(q, (y, 0)), address(u, (y, 0))
        flags, sigma = address(valid, (y, 0)), address(noise, (y >> halved, 0))
        degrees, angles = address(out, (0, y, 0)), address(out, (1, y, 0))
        for x in range(0, width, LANES):
            total = load_within(i_row, x, width)
            along, across = load_within(q_row, x, width), load_within(u_row, x, width)
            degree = _degree(total, along, across, load_noise(sigma, x, width, halved))
            usable = (load_within(flags, x, width) > 0) & (total > 0)
            store_within(degrees, x, width, where(usable, degree, 0))
            store_within(angles, x, width, _angle(along, across))


def dolp_and_aolp(stokes: StokesFrame) -> np.ndarray:
    """Return both pictures, for little more than the cost of one."""
    (height, width), noise = stokes.i.shape, stokes.noise
    if not stokes.q.shape == stokes.u.shape == stokes.valid.shape == (height, width):
        raise InputError("I, Q, U and their mask must have one size")
    if noise.shape not in ((height, width), (height / 2, width / 2)):
        noise = cv2.resize(noise, (width, height), interpolation=cv2.INTER_NEAREST)
    i, q, u, noise = (read_only(plane, F) for plane in (stokes.i, stokes.q, stokes.u, noise))
    valid, out = read_only(stokes.valid, bool), recycled((2, height, width))
    for_each(
        lambda band: _fill(i, q, u, valid, noise, out, band.start, band.stop),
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
    if brightest_dolp is None:
        # The noise bounds the stretch, so that an unpolarised scene stays dark.
        intensity = np.abs(stokes.i[::8, ::8]).mean() or 1.0
        least = 8 * np.median(stokes.noise[::8, ::8]) / intensity
        brightest_dolp = max(float(np.quantile(degree[::4, ::4], 0.99)), float(least), 1e-9)
    hue = cv2.convertScaleAbs(angle, alpha=180 / np.pi, beta=90)
    value = cv2.convertScaleAbs(degree, alpha=255 / brightest_dolp)
    return cv2.cvtColor(cv2.merge([hue, np.full_like(hue, 255), value]), cv2.COLOR_HSV2BGR)
