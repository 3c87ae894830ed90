"""Blackbody radiance in a band of wavelengths, and its inverse (thesis 2.28 and 3.1)."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

LWIR_BAND_UM = (8.0, 12.0)
ZERO_CELSIUS_K = 273.15
FIRST_RADIATION_CONSTANT = 1.191042972e8  # 2 h c^2, in W um^4 / (m^2 sr)
SECOND_RADIATION_CONSTANT = 14387.76877  # h c / k, in um K


def spectral_radiance(temperature_k: ArrayLike, wavelength_um: ArrayLike) -> np.ndarray:
    """Return B = 2 h c^2 / (l^5 (exp(h c / (l k T)) - 1)), in W / (m^2 sr um)."""
    wavelength = np.asarray(wavelength_um, float)
    exponent = SECOND_RADIATION_CONSTANT / (wavelength * np.asarray(temperature_k, float))
    return FIRST_RADIATION_CONSTANT / wavelength**5 * np.exp(-exponent) / -np.expm1(-exponent)


@lru_cache(maxsize=8)
def _table(shortest_um: float, longest_um: float) -> tuple[np.ndarray, np.ndarray]:
    temperatures_k = np.geomspace(50, 6000, 8192)
    nodes, weights = np.polynomial.legendre.leggauss(24)
    half_width_um = (longest_um - shortest_um) / 2
    spectra = spectral_radiance(temperatures_k[:, None], shortest_um + half_width_um * (nodes + 1))
    return temperatures_k, spectra @ weights * half_width_um


def band_radiance(
    temperature_k: ArrayLike, band_um: tuple[float, float] = LWIR_BAND_UM
) -> np.ndarray:
    """Return B integrated over the band, in W / (m^2 sr), for 50 K to 6000 K."""
    temperatures_k, radiances = _table(*band_um)
    return np.interp(np.asarray(temperature_k, float), temperatures_k, radiances)


def brightness_temperature_k(
    radiance: ArrayLike, band_um: tuple[float, float] = LWIR_BAND_UM
) -> np.ndarray:
    """Return the temperature of the blackbody that has this band radiance."""
    temperatures_k, radiances = _table(*band_um)
    return np.interp(np.asarray(radiance, float), radiances, temperatures_k)
