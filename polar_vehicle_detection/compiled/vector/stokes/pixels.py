"""Each pixel's validity, and its degree and angle of polarisation."""

import numpy as np

from ...jit import F, inlined, kernel
from ..lanes import (
    LANES,
    Lanes,
    Pointer,
    address,
    interleave,
    load_within,
    sqrt,
    store_within,
    where,
)

# The largest float32 below pi / 2.
QUARTER_TURN = np.nextafter(F(np.pi / 2), F(0))


@inlined
def _load_noise(sigma: Pointer, x: int, width: int, halved: bool) -> Lanes:
    """Return the noise of pixels from `x` on, from a row of their size or of half that."""
    if not halved:
        return load_within(sigma, x, width)
    cells = load_within(sigma, x // 2, width // 2)
    return interleave(cells, cells)[0]


@kernel
def keep_physical(
    planes: tuple[np.ndarray, ...], noise: np.ndarray, rows: np.ndarray, valid: np.ndarray
) -> None:
    """In these rows, keep the pixels where I > 0 and sqrt(Q^2 + U^2) <= I, give or take the noise.

    `noise` has half the size of the planes, or the same.
    """
    width = valid.shape[1]
    halved = noise.shape[1] < width
    for y in rows:
        sigma, flags = address(noise, (y >> halved, 0)), address(valid, (y, 0))
        for x in range(0, width, LANES):
            i = load_within(address(planes[0], (y, 0)), x, width)
            q = load_within(address(planes[1], (y, 0)), x, width)
            u = load_within(address(planes[2], (y, 0)), x, width)
            most = 1.02 * i + 3 * _load_noise(sigma, x, width, halved)
            physical = (i > 0) & (q * q + u * u <= most * most)
            store_within(flags, x, width, physical & (load_within(flags, x, width) > 0))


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
def fill_dolp_and_aolp(
    i: np.ndarray,
    q: np.ndarray,
    u: np.ndarray,
    valid: np.ndarray,
    noise: np.ndarray,
    dolp: np.ndarray,
    aolp: np.ndarray,
    top: int,
    bottom: int,
) -> None:
    width = i.shape[1]
    halved = noise.shape[1] < width
    for y in range(top, bottom):
        i_row, q_row, u_row = address(i, (y, 0)), address(q, (y, 0)), address(u, (y, 0))
        flags, sigma = address(valid, (y, 0)), address(noise, (y >> halved, 0))
        degrees, angles = address(dolp, (y, 0)), address(aolp, (y, 0))
        for x in range(0, width, LANES):
            total = load_within(i_row, x, width)
            along, across = load_within(q_row, x, width), load_within(u_row, x, width)
            degree = _degree(total, along, across, _load_noise(sigma, x, width, halved))
            usable = (load_within(flags, x, width) > 0) & (total > 0)
            store_within(degrees, x, width, where(usable, degree, 0))
            store_within(angles, x, width, _angle(along, across))
