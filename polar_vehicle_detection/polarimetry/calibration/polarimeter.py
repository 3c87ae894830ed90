"""What is known about one polarimeter."""

from dataclasses import dataclass

import numpy as np

from polar_vehicle_detection.polarimetry.calibration.radiometry import (
    LWIR_BAND_UM,
    brightness_temperature_k,
)


def contrast(modulation: np.ndarray) -> np.ndarray:
    """Return C = (most - least) / most = 2 m / (1 + m) (thesis 3.3)."""
    return 2 * modulation / (1 + modulation)


@dataclass(frozen=True)
class PolarimeterCalibration:
    """(counts - offset) * gain = (I + m Q cos 2a + m U sin 2a) / 2, with I in W / (m^2 sr)."""

    gain: np.ndarray  # float32, for each pixel
    offset: np.ndarray  # float32, for each pixel: the counts at no radiance
    bad: np.ndarray  # bool: dead, stuck or flickering
    layout: tuple[int, ...]
    angles_deg: np.ndarray  # a, for the four pixels of the cell
    modulation: np.ndarray  # m, likewise
    band_um: tuple[float, float] = LWIR_BAND_UM

    def temperature_k(self, intensity: np.ndarray) -> np.ndarray:
        """Return the brightness temperature of a calibrated I."""
        return brightness_temperature_k(intensity, self.band_um)
