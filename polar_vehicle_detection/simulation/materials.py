"""What surfaces are made of, and how they reflect in the long-wave infrared (thesis 2.4)."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

COSINE_STEPS = 256
# The columns of `reflectance_table`.
SPECULAR, POLARISED, DIFFUSE, SLOPE = range(4)


class Finish(IntEnum):
    PAINT = 0
    DUSTY_PAINT = 1
    GLASS = 2
    WATER = 3
    METAL = 4
    PLASTIC = 5
    ASPHALT = 6
    MASONRY = 7
    MATT = 8


# Typical values near 10 um: the complex refractive index, the RMS slope of the facets, and the
# share of the area that dirt or pores make diffuse.
OPTICS = {
    Finish.PAINT: (1.5 + 0.08j, 0.06, 0.45),
    Finish.DUSTY_PAINT: (1.5 + 0.08j, 0.12, 0.6),
    Finish.GLASS: (2.0 + 0.4j, 0.01, 0.55),
    Finish.WATER: (1.22 + 0.05j, 0.01, 0.0),
    Finish.METAL: (5.0 + 9.0j, 0.12, 0.55),
    Finish.PLASTIC: (1.5 + 0.03j, 0.2, 0.6),
    Finish.ASPHALT: (1.6 + 0.1j, 0.27, 0.6),
    Finish.MASONRY: (1.7 + 0.1j, 0.35, 0.6),
    Finish.MATT: (1.4 + 0.05j, 0.5, 0.93),
}
DIFFUSE_REFLECTANCE = 0.04


class Material(NamedTuple):
    finish: Finish
    blue: float
    green: float
    red: float
    sun_gain: float = 1.0  # its warming in the sun, relative to asphalt's
    storage: float = 0.0  # 1 for masonry, which keeps the day's heat; -1 for a sheet that cools
    mottle: float = 1.0  # the strength of its texture
    glow: float = 0.0  # its own visible light

    def coloured(self, bgr: np.ndarray) -> "Material":
        return self._replace(blue=bgr[0], green=bgr[1], red=bgr[2])


FINISH, BLUE, GREEN, RED, SUN_GAIN, STORAGE, MOTTLE, GLOW = range(8)

# Finish; blue, green and red; then sun gain, storage and mottle.
ASPHALT = Material(Finish.ASPHALT, 0.13, 0.125, 0.12, 1.0, 1.0, 1.0)
ROAD_PAINT = Material(Finish.ASPHALT, 0.7, 0.7, 0.7, 0.7, 0.7, 0.9)
PAVING = Material(Finish.MASONRY, 0.27, 0.29, 0.3, 0.8, 0.8, 1.2)
WALL = Material(Finish.MASONRY, 0.2, 0.27, 0.4, 0.8, 0.9, 0.8)
GRASS = Material(Finish.MATT, 0.04, 0.15, 0.08, 0.4, -0.4, 1.8)
LEAF = Material(Finish.MATT, 0.035, 0.14, 0.06, 0.3, -0.1, 1.6)
BARK = Material(Finish.MATT, 0.06, 0.08, 0.1, 0.6, 0.5, 1.2)
WATER = Material(Finish.WATER, 0.05, 0.05, 0.05, 0.4, 0.3, 0.2)
GLASS = Material(Finish.GLASS, 0.035, 0.03, 0.025, 0.6, -0.1, 0.3)
PAINT = Material(Finish.PAINT, 0.5, 0.5, 0.5, 0.8, -0.25, 0.35)
METAL = Material(Finish.METAL, 0.42, 0.41, 0.4, 0.6, -0.4, 0.5)
PLASTIC = Material(Finish.PLASTIC, 0.025, 0.025, 0.025, 0.9, -0.2, 0.5)
RUBBER = Material(Finish.MATT, 0.015, 0.015, 0.015, 0.8, 0.25, 0.5)
CLOTH = Material(Finish.MATT, 0.1, 0.1, 0.1, 0.3, 0.0, 1.5)


def fresnel(index: complex, cosine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a smooth surface's s and p reflectances (thesis 2.33)."""
    inside = np.sqrt(index**2 - 1 + cosine**2 + 0j)
    s = (cosine - inside) / (cosine + inside)
    p = (index**2 * cosine - inside) / (index**2 * cosine + inside)
    return np.abs(s) ** 2, np.abs(p) ** 2


def rough_fresnel(index: complex, slope: float, cosine: np.ndarray) -> np.ndarray:
    """Return (rho_s + rho_p) / 2 and (rho_s - rho_p) / 2 of a surface of tilted facets.

    Slopes are Gaussian, and each facet counts by the area that it shows. Its plane of incidence is
    turned by chi from the surface's, so its polarisation counts by cos 2 chi.
    """
    nodes, weights = np.polynomial.hermite_e.hermegauss(16)
    along, across = (grid.reshape(-1, 1) * slope for grid in np.meshgrid(nodes, nodes))
    sine = np.sqrt(1 - cosine**2)
    shown = np.maximum(cosine + along * sine, 0)
    share = np.outer(weights, weights).reshape(-1, 1) * shown + 1e-30
    s, p = fresnel(index, shown / np.sqrt(1 + along**2 + across**2))
    in_plane = (sine - along * cosine) ** 2
    turn = (in_plane - across**2) / (in_plane + across**2 + 1e-30)
    sums = np.stack([(share * x).sum(0) for x in (s + p, (s - p) * turn)], -1)
    return sums / (2 * share.sum(0)[:, None])


@cache
def reflectance_table() -> np.ndarray:
    """For each finish and cosine: mean and polarised reflectance, diffuse reflectance, slope."""
    table = np.empty((len(Finish), COSINE_STEPS + 1, 4), np.float32)
    cosine = np.linspace(0, 1, COSINE_STEPS + 1)
    for finish, (index, slope, diffuse) in OPTICS.items():
        table[finish, :, :2] = (1 - diffuse) * rough_fresnel(index, slope, cosine)
        table[finish, :, 2:] = diffuse * DIFFUSE_REFLECTANCE, slope
    return table
