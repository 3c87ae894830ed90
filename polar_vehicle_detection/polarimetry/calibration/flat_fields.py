"""Each pixel's gain and offset, and the bad pixels, from views of a blackbody (thesis 3.3)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.stats import chi2

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.polarimetry.calibration.radiometry import band_radiance
from polar_vehicle_detection.polarimetry.samples import MAD_TO_SIGMA, saturation_level

# The flat fields must differ by this many times their noise, or the gains are mostly noise.
MIN_SIGNAL_TO_NOISE = 20
RESPONSE_RANGE = (0.5, 2.0)  # of a good pixel, relative to its peers
FLICKER_FACTOR = 2.0  # times the usual noise, beyond what chance explains
MAX_CLIPPED_SHARE, MAX_BAD_SHARE = 0.02, 0.1
MAX_RESIDUAL_SHARE = 0.05  # of the range of temperatures


@dataclass(frozen=True)
class FlatField:
    temperature_k: float
    mean: np.ndarray
    squares: np.ndarray  # the sum of squared differences from the mean
    count: int


@dataclass(frozen=True)
class FlatFit:
    gain: np.ndarray
    offset: np.ndarray
    dead: np.ndarray
    flickering: np.ndarray
    residuals_k: np.ndarray | None  # RMS over good pixels, for each field; two fields fit exactly
    noise_k: float | None  # of one pixel in one frame; unknown with one frame for each field

    @property
    def bad(self) -> np.ndarray:
        return self.dead | self.flickering


def checked_mosaic(raw: np.ndarray, shape: tuple[int, ...] | None, name: str) -> np.ndarray:
    """Return a calibration frame as float64, unless it cannot serve."""
    if raw.ndim != 2 or raw.shape[0] % 2 or raw.shape[1] % 2 or min(raw.shape) < 8:
        raise InputError(f"{name}: a mosaic has one channel and even sides, not shape {raw.shape}")
    if shape is not None and raw.shape != shape:
        raise InputError(
            f"{name}: a frame is {raw.shape[1]}x{raw.shape[0]}, but others are "
            f"{shape[1]}x{shape[0]}"
        )
    if not np.isfinite(raw).all():
        raise InputError(f"{name}: a frame has values that are not finite")
    clipped = np.mean((raw >= saturation_level(raw.max(), raw.dtype)) | (raw == 0))
    if clipped > MAX_CLIPPED_SHARE:
        raise InputError(
            f"{name}: {clipped:.0%} of a frame is clipped; use a temperature within the "
            "camera's range"
        )
    return raw.astype(float)


def average_flat_field(
    temperature_k: float, frames: Iterable[np.ndarray], shape: tuple[int, ...] | None = None
) -> FlatField:
    """Average frames one by one (Welford's method), so that long recordings need no memory."""
    name = f"the flat field at {temperature_k:.2f} K"
    mean, squares, count = np.zeros(()), np.zeros(()), 0
    for count, raw in enumerate(frames, 1):
        pixels = checked_mosaic(raw, shape, name)
        shape, change = pixels.shape, pixels - mean
        mean = mean + change / count
        squares = squares + change * (pixels - mean)
    if not count:
        raise InputError(f"{name} has no frames")
    return FlatField(temperature_k, mean, squares, count)


def _peer_median(image: np.ndarray) -> np.ndarray:
    """Return the median of the 5x5 nearest pixels that have the same analyser."""
    out = np.empty_like(image)
    for row, column in np.ndindex(2, 2):
        out[row::2, column::2] = cv2.medianBlur(image[row::2, column::2].astype(np.float32), 5)
    return out


def fit_flat_fields(fields: Sequence[FlatField], band_um: tuple[float, float]) -> FlatFit:
    """Fit counts = offset + response * B(T) for each pixel, where B is the band radiance."""
    temperatures_k = np.array([field.temperature_k for field in fields])
    if len(set(temperatures_k)) < 2:
        raise InputError("gain and offset need flat fields at two or more different temperatures")
    radiances = band_radiance(temperatures_k, band_um)
    means = np.stack([field.mean for field in fields])
    design = np.column_stack([radiances, np.ones(len(fields))])
    response, offset = np.tensordot(np.linalg.pinv(design), means, 1)
    typical, usual = float(np.median(response)), _peer_median(response)

    degrees = sum(field.count - 1 for field in fields)
    flickering, noise = np.zeros(response.shape, bool), None
    if degrees:
        variance = np.sum([field.squares for field in fields], axis=0) / degrees
        usual_variance = np.median(variance) * degrees / chi2.median(degrees)
        # A quiet camera's noise may be below one count, so that most pixels never change.
        usual_variance = usual_variance or np.mean(variance)
        chance = chi2.isf(1e-5, degrees) / degrees
        flickering = variance > FLICKER_FACTOR**2 * chance * usual_variance
        noise = float(np.sqrt(usual_variance))
        uncertainty = noise * np.sqrt(2 / min(field.count for field in fields))
    else:
        # The spread of the gains is no more than a bound on their noise.
        uncertainty = MAD_TO_SIGMA * np.median(np.abs(response - usual)) * np.ptp(radiances) / 4
    signal = typical * np.ptp(radiances)
    if abs(signal) <= max(MIN_SIGNAL_TO_NOISE * uncertainty, 1e-9 * np.abs(means).max()):
        raise InputError(
            f"the flat fields differ by only {abs(signal):.3g} counts, with noise of "
            f"{uncertainty:.3g}; use temperatures further apart, or more frames"
        )
    if signal < 0:
        raise InputError("the warmer flat field reads lower; are the temperatures swapped?")

    low, high = RESPONSE_RANGE
    dead = (response <= low * usual) | (response >= high * usual) | (response < 0.1 * typical)
    good = ~(dead | flickering)
    if good.mean() < 1 - MAX_BAD_SHARE:
        raise InputError(
            f"{1 - good.mean():.0%} of the pixels look dead or flickering; the blackbody must "
            "fill the view and hold its temperature, with automatic gain off"
        )
    radiance_per_k = band_radiance(temperatures_k + 0.5, band_um) - band_radiance(
        temperatures_k - 0.5, band_um
    )
    residuals_k = None
    if len(fields) > 2:
        errors = (means[:, good] - offset[good]) / response[good] - radiances[:, None]
        residuals_k = np.sqrt(np.mean(errors**2, axis=1)) / radiance_per_k
        if residuals_k.max() > MAX_RESIDUAL_SHARE * np.ptp(temperatures_k):
            raise InputError(
                f"the flat field at {temperatures_k[residuals_k.argmax()]:.2f} K is "
                f"{residuals_k.max():.1f} K off the line through them all; check the "
                "temperatures, and that automatic gain was off"
            )
    # Each analyser passes half of unpolarised light.
    gain = np.divide(0.5, response, out=np.zeros_like(response), where=good)
    return FlatFit(
        gain.astype(np.float32),
        offset.astype(np.float32),
        dead,
        flickering & ~dead,
        residuals_k,
        None if noise is None else noise / typical / float(radiance_per_k.mean()),
    )
