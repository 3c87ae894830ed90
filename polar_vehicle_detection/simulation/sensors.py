"""From radiance to counts: optics, analysers, noise and faults."""

import cv2
import numpy as np

from polar_vehicle_detection.polarimetry.calibration.radiometry import band_radiance
from polar_vehicle_detection.polarimetry.layout import analyser_response
from polar_vehicle_detection.simulation.renderer import REFERENCE_K
from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.weather import Weather

FULL_SCALE = 2**14 - 1
REFERENCE_COUNTS = 6000.0  # of one pixel that sees a black body at 20 C
RISE_PER_K = float(band_radiance(REFERENCE_K + 1) / band_radiance(REFERENCE_K) - 1)
COUNTS_PER_K = REFERENCE_COUNTS * RISE_PER_K
BLUR_PX = 0.8
# Thesis table 3.1. A contrast C = (max - min) / max is a modulation of C / (2 - C).
CONTRASTS = {0: 0.52, 45: 0.41, 90: 0.53, 135: 0.41}
# What the camera's own two-point correction leaves.
GAIN_SPREAD, PIXEL_PATTERN_K, COLUMN_PATTERN_K, CORNER_SHADING_K = 0.002, 0.025, 0.015, 0.4
DEAD_SHARE = 3e-4


class LwirSensor:
    """A 14-bit polarimeter, or a plain thermal camera. Its fixed faults come from the seed."""

    def __init__(self, settings: SceneSettings) -> None:
        self._settings = settings
        random = np.random.default_rng([settings.seed, 1])
        width, height = settings.size
        contrasts = np.array([CONTRASTS[angle] for angle in settings.layout])
        modulation = 1.0 if settings.ideal_analysers else contrasts / (2 - contrasts)
        self._response = analyser_response(settings.layout, modulation).astype(np.float32)
        self._gain = 1 + GAIN_SPREAD * random.standard_normal((height, width), np.float32)
        y, x = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)
        pattern_k = (
            random.normal(0, PIXEL_PATTERN_K, (height, width))
            + random.normal(0, COLUMN_PATTERN_K, width)
            + random.uniform(-1, 1) * CORNER_SHADING_K * (x**2 + y**2) / 2
        )
        offset = pattern_k * COUNTS_PER_K + REFERENCE_COUNTS * (1 - self._gain)
        self._offset = (offset + settings.offset_counts).astype(np.float32)
        # A plain thermal camera's firmware hides its dead pixels; a mosaic's raw output does not.
        dead = round(DEAD_SHARE * width * height) if settings.kind == "polarimeter" else 0
        self.dead_pixels = random.choice(width * height, dead, replace=False)
        self._stuck_at = random.choice([0, FULL_SCALE], dead, p=[0.7, 0.3])

    def focus(self, radiance: np.ndarray) -> np.ndarray:
        """Return the (H, W, 3) Stokes image on the focal plane, in an ideal camera's counts."""
        return cv2.GaussianBlur(radiance, (5, 5), BLUR_PX) * np.float32(2 * REFERENCE_COUNTS)

    def read(self, stokes: np.ndarray, stamp_ns: int) -> np.ndarray:
        counts = stokes[..., 0] / 2
        if self._settings.kind == "polarimeter":
            for cell, response in enumerate(self._response):
                pixels = np.s_[cell // 2 :: 2, cell % 2 :: 2]
                counts[pixels] += (stokes[pixels][..., 1] * response[0]) / 2
                counts[pixels] += (stokes[pixels][..., 2] * response[1]) / 2
        random = np.random.default_rng([self._settings.seed, 2, stamp_ns])
        noise = random.standard_normal(counts.shape, np.float32)
        noise_counts = self._settings.noise_k * COUNTS_PER_K
        counts = counts * self._gain + self._offset + noise * noise_counts
        counts.flat[self.dead_pixels] = self._stuck_at
        return np.rint(counts).clip(0, FULL_SCALE).astype(np.uint16)


def read_visible(light: np.ndarray, weather: Weather, seed: int, stamp_ns: int) -> np.ndarray:
    """Return 8-bit BGR. The gain rises in the dark, up to a limit, and the noise with it."""
    gain = min(1.7 / (weather.skylight + 0.6 * weather.sunlight), 3.0)
    exposed = cv2.GaussianBlur(light, (3, 3), 0.55) * np.float32(gain)
    levels = 275 * np.sqrt(np.maximum(exposed, 0) / (1 + 0.45 * exposed))
    random = np.random.default_rng([seed, 3, stamp_ns])
    levels += random.standard_normal((*light.shape[:2], 1), np.float32) * (0.6 + 0.3 * gain**2)
    return np.rint(levels).clip(0, 255).astype(np.uint8)
