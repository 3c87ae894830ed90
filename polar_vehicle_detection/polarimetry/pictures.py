"""Degree and angle of linear polarisation, and the thesis's false-colour picture."""

import cv2
import numpy as np

from polar_vehicle_detection.polarimetry.jit import F, kernel
from polar_vehicle_detection.stamped import StokesFrame

# The largest float32 below pi / 2.
QUARTER_TURN = np.nextafter(F(np.pi / 2), F(0))


@kernel
def _degree(
    i: np.ndarray,
    q: np.ndarray,
    u: np.ndarray,
    valid: np.ndarray,
    noise: np.ndarray,
    out: np.ndarray,
) -> None:
    height, width = i.shape
    variance = np.empty(width, F)
    columns = (np.arange(width) * noise.shape[1] // width).astype(np.uint32)
    last_row = -1
    for y in range(height):
        row = y * noise.shape[0] // height
        if row != last_row:
            sigma, last_row = noise[row], row
            for x in range(width):
                variance[x] = sigma[columns[x]] * sigma[columns[x]]
        i_row, q_row, u_row, valid_row, target = i[y], q[y], u[y], valid[y], out[y]
        for x in range(width):
            power = q_row[x] * q_row[x] + u_row[x] * u_row[x]
            share = variance[x] / max(power, variance[x], F(1e-36))
            polarised = np.sqrt(power * max(F(0), F(1) - share - F(4) * share * share))
            degree = min(polarised / max(i_row[x], F(1e-30)), F(1))
            target[x] = degree if valid_row[x] & (i_row[x] > 0) else F(0)


@kernel
def _angle(q: np.ndarray, u: np.ndarray, out: np.ndarray) -> None:
    for k in range(out.size):
        along, across = abs(q[k]), abs(u[k])
        t = min(along, across) / max(along, across, F(1e-36))
        s = t * t
        # Abramowitz and Stegun 4.4.47, good to 1e-5 rad: np.arctan2 would not vectorise.
        series = F(0.1801410) + s * (F(-0.0851330) + s * F(0.0208351))
        angle = t * (F(0.9998660) + s * (F(-0.3302995) + s * series))
        angle = F(np.pi / 2) - angle if across > along else angle
        angle = F(np.pi) - angle if q[k] < 0 else angle
        half = F(0.5) * angle
        out[k] = max(-half, -QUARTER_TURN) if (u[k] < 0) | (half >= QUARTER_TURN) else half


def _planes(*planes: np.ndarray) -> list[np.ndarray]:
    return [np.require(plane, F, ["C", "W"]) for plane in planes]


def dolp(stokes: StokesFrame) -> np.ndarray:
    """Return the degree of linear polarisation, 0 to 1, without the bias that noise gives it.

    With p^2 = Q^2 + U^2 and noise s, it is sqrt(p^2 - s^2 - 4 s^4 / p^2) / I, or 0 where that has
    no value or the pixel is invalid. Well above the noise this is Wardle and Kronberg's estimate.
    """
    i, q, u, noise = _planes(stokes.i, stokes.q, stokes.u, stokes.noise)
    out = np.empty_like(i)
    _degree(i, q, u, np.require(stokes.valid, bool, ["C", "W"]), noise, out)
    return out


def aolp(stokes: StokesFrame) -> np.ndarray:
    """Return the angle of linear polarisation, atan2(U, Q) / 2, in radians in [-pi/2, pi/2)."""
    q, u = _planes(stokes.q, stokes.u)
    out = np.empty_like(q)
    _angle(q.ravel(), u.ravel(), out.ravel())
    return out


def false_color(stokes: StokesFrame, brightest_dolp: float | None = None) -> np.ndarray:
    """Return BGR with the angle as hue (vertical red, horizontal cyan) and the degree as value.

    Unless `brightest_dolp` is given, the picture's 99th percentile is at full brightness.
    """
    degree = dolp(stokes)
    if brightest_dolp is None:
        # The noise bounds the stretch, so that an unpolarised scene stays dark.
        intensity = np.abs(stokes.i[::8, ::8]).mean() or 1.0
        least = 8 * np.median(stokes.noise[::8, ::8]) / intensity
        brightest_dolp = max(float(np.quantile(degree[::4, ::4], 0.99)), float(least), 1e-9)
    hue = cv2.convertScaleAbs(aolp(stokes), alpha=180 / np.pi, beta=90)
    value = cv2.convertScaleAbs(degree, alpha=255 / brightest_dolp)
    return cv2.cvtColor(cv2.merge([hue, np.full_like(hue, 255), value]), cv2.COLOR_HSV2BGR)
