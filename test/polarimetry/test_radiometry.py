import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import constants, integrate

from polar_vehicle_detection.polarimetry.calibration import radiometry


def test_the_whole_spectrum_follows_stefan_and_boltzmann():
    total, _ = integrate.quad(lambda um: radiometry.spectral_radiance(300, um), 0.5, 2000, limit=99)
    assert total == pytest.approx(constants.sigma * 300**4 / np.pi, rel=1e-5)


def test_band_radiance_matches_the_table_of_blackbody_fractions():
    # F(2400 um K) = 0.140256 and F(3600 um K) = 0.403607.
    expected = (0.403607 - 0.140256) * constants.sigma * 300**4 / np.pi
    assert radiometry.band_radiance(300) == pytest.approx(expected, rel=2e-4)


@given(st.floats(150, 1500), st.sampled_from([(8.0, 12.0), (3.0, 5.0)]))
def test_brightness_temperature_is_the_inverse(temperature_k, band_um):
    radiance = radiometry.band_radiance(temperature_k, band_um)
    assert radiometry.brightness_temperature_k(radiance, band_um) == pytest.approx(temperature_k)
