"""Raw frames to Stokes planes: puts the kernels together."""

import cv2
import numpy as np

from polar_vehicle_detection.polarimetry import (
    cells,
    defects,
    enlarging,
    noise,
    smoothing,
    validity,
)
from polar_vehicle_detection.polarimetry.balance import analyser_errors
from polar_vehicle_detection.polarimetry.calibration import PolarimeterCalibration
from polar_vehicle_detection.polarimetry.cells import PAD, PATTERNS
from polar_vehicle_detection.polarimetry.jit import sample_points
from polar_vehicle_detection.polarimetry.layout import analyser_response
from polar_vehicle_detection.polarimetry.settings import StokesSettings
from polar_vehicle_detection.stamped import StokesFrame

# For each pattern, the direction (down, across) in which it alternates.
DIRECTIONS = ((0, 0), (0, 1), (1, 0), (1, 1))
# White noise of one pixel reaches a carrier through the taps (1, 3, 3, 1) / 8 on both axes.
CARRIER_NOISE = 20 / 64
# The mean roughness of Gaussian noise in a carrier, and in a plain image, in sigmas.
CARRIER_ROUGHNESS, WHITE_ROUGHNESS = 0.34, 0.52
# No part of a frame is taken to be quieter than this share of the whole frame's noise.
QUIETEST = 0.7
NONE = np.empty(0, np.int64)
NO_PRECISION = 1e-13
TINY_SHARE = 1e-6  # of the signal: about the rounding of float32


def _valid(planes: np.ndarray, sigma: np.ndarray, lowest: float) -> np.ndarray:
    valid = np.ones(planes.shape[1:], bool)
    # Negative readings show that an offset was taken off, so that I says nothing of what can be.
    if lowest >= 0:
        validity.mark_physical(planes, sigma, valid)
    return valid


class MosaicReconstruction:
    """Keeps working memory between frames, so one object serves one thread."""

    def __init__(
        self,
        settings: StokesSettings,
        layout: tuple[int, ...],
        calibration: PolarimeterCalibration | None,
    ) -> None:
        self.settings, self.calibration = settings, calibration
        self.response = analyser_response(layout)
        silent = int(np.argmin(np.abs(PATTERNS[1:] @ self.response).sum(axis=1))) + 1
        carriers = [k for k in (1, 2, 3) if k != silent]
        self.patterns = PATTERNS[[*carriers, silent]]
        self.directions = tuple(DIRECTIONS[k] for k in carriers)
        if calibration is not None:
            self.response = analyser_response(calibration.angles_deg, calibration.modulation)
            self.known_bad = np.flatnonzero(calibration.bad)
            self.typical_gain = float(np.median(calibration.gain))
        self.to_stokes = np.linalg.inv(self.patterns[:2] @ self.response / 8)
        self.work = self.scratch = np.empty((0, 0, 0), np.float32)

    def __call__(self, stamp_ns: int, raw: np.ndarray) -> StokesFrame:
        height, width = raw.shape[0] // 2, raw.shape[1] // 2
        if self.work.shape[1:] != (height + 2 * PAD, width + 2 * PAD):
            self.work = np.zeros((5, height + 2 * PAD, width + 2 * PAD), np.float32)
            self.scratch = np.zeros_like(self.work[1:])
        planes = np.empty((3, *raw.shape), np.float32)
        mosaic, work = planes[0], self.work
        unit, lowest, lost = self._load(raw, mosaic)
        errors = self._analyser_errors(mosaic)

        # In units of a pixel's noise, float32 holds the precisions of any camera.
        mixing = np.full((3, 5), 0.25)
        mixing[0, 4] = 0
        mixing[1:, :4], mixing[1:, 4] = (self.patterns[:2] - errors[:2, :1]) / 4, -errors[:2, 1]
        cells.demodulate(mosaic, (mixing / unit).astype(np.float32), work)
        stripes = noise.weigh(work, self.directions, CARRIER_ROUGHNESS, QUIETEST * CARRIER_NOISE)
        if lost is not None:
            work[3:, PAD:-PAD, PAD:-PAD][:, lost] = NO_PRECISION
        if self.settings.method == "adaptive" and (passes := self.settings.smoothing_passes):
            smoothing.smooth(work[1:], self.scratch, passes)
            # Only the passes across a stripe reduce it, each to under half its variance.
            for k in range(2):
                noise.add_variance(work[3 + k], stripes[k] / 2.3**passes)

        points = sample_points(height - noise.SMOOTHED_LAG, width - noise.SMOOTHED_LAG)
        excess = [noise.excess_variance(work[1 + k], work[3 + k], points) for k in range(2)]
        sigma = np.empty((height, width), np.float32)
        noise.fill_sigma(work[3:], (self.to_stokes**2).mean(axis=0) * excess, sigma)
        sigma *= np.float32(unit)
        if self.settings.method == "thesis":
            planes[:] = self._blocks(unit)
        else:
            to_stokes = (self.to_stokes * unit).astype(np.float32)
            enlarging.cell_stokes(work[1:3], to_stokes, self.scratch[0])
            slope, intercept = errors.T @ self.patterns
            to_intensity = np.column_stack([np.full(4, 2), -2 * intercept, self.response])
            to_intensity /= 1 + slope[:, None]
            enlarging.enlarge(work[1:3], to_intensity.astype(np.float32), planes)
        valid = _valid(planes, sigma, lowest)
        if lost is not None:
            valid &= ~lost.repeat(2, axis=0).repeat(2, axis=1)
        return StokesFrame(stamp_ns, planes[0], planes[1], planes[2], valid, sigma)

    def _load(self, raw: np.ndarray, mosaic: np.ndarray) -> tuple[float, float, np.ndarray | None]:
        """Fill `mosaic`, calibrated and repaired.

        Returns a pixel's noise, the lowest reading, and the cells beyond repair, if any.
        """
        mosaic[:] = raw
        bad, listed = None, NONE
        if self.calibration is not None:
            bad, listed = self.calibration.bad, self.known_bad
        lowest, highest = raw.min(), raw.max()
        if not np.isfinite([lowest, highest]).all():
            missing = ~np.isfinite(raw)
            mosaic[missing] = 0
            lowest, highest = mosaic.min(), mosaic.max()
            bad = missing if bad is None else bad | missing
            listed = np.flatnonzero(bad)
        level = self.settings.saturation_counts or validity.saturation_level(highest, raw.dtype)
        clipped = np.flatnonzero(mosaic >= level) if highest >= level else NONE
        span = float(highest) - float(lowest)
        if self.calibration is not None:
            mosaic -= self.calibration.offset
            mosaic *= self.calibration.gain
            span *= self.typical_gain
        clipped_values = mosaic.ravel()[clipped]
        unfilled = NONE if bad is None else defects.repair_listed(mosaic, bad, listed)
        unit = max(_pixel_noise(mosaic), TINY_SHARE * span)
        if self.settings.repair_pixels:
            if lowest == 0:
                # Behind crossed polarisers zero is a true reading, so what stays is not lost.
                dead = raw == 0
                defects.repair_listed(mosaic, dead, np.flatnonzero(dead))
            defects.repair_outliers(mosaic, unit)
        # A clipped pixel that was not repaired as a lone fault is part of a hot object.
        unfilled = np.append(unfilled, clipped[mosaic.ravel()[clipped] == clipped_values])
        if not unfilled.size:
            return unit, lowest, None
        lost = np.zeros((raw.shape[0] // 2, raw.shape[1] // 2), np.uint8)
        rows, columns = np.divmod(unfilled, raw.shape[1])
        lost[rows // 2, columns // 2] = 1
        # The quarter-cell shift carries a lost pixel into the cells around it.
        return unit, lowest, cv2.dilate(lost, np.ones((3, 3), np.uint8)).view(bool)

    def _analyser_errors(self, mosaic: np.ndarray) -> np.ndarray:
        if self.calibration is not None or self.settings.method == "thesis":
            return np.zeros((3, 2))
        points = sample_points(mosaic.shape[0] // 2 - 2, mosaic.shape[1] // 2 - 2)
        return analyser_errors(mosaic, points, self.patterns, self.settings.balance_analysers)

    def _blocks(self, unit: float) -> np.ndarray:
        """Return I, Q and U with each cell's value in all four of its pixels."""
        inner = self.work[:3, PAD:-PAD, PAD:-PAD] * unit
        polarised = np.tensordot(self.to_stokes, inner[1:], 1)
        intensity = 2 * inner[0] - np.tensordot(self.response.mean(axis=0), polarised, 1)
        return np.stack([intensity, *polarised]).repeat(2, axis=1).repeat(2, axis=2)


def from_channels(stamp_ns: int, channels: np.ndarray, settings: StokesSettings) -> StokesFrame:
    """Take (H, W, 4) images at 0, 45, 90 and 135 degrees, or (H, W, 3) I, Q and U, unsmoothed."""
    planes = np.moveaxis(channels, 2, 0).astype(np.float32, order="C")
    usable = np.isfinite(planes).all(axis=0)
    planes[:, ~usable] = 0
    if len(planes) == 4:
        level = settings.saturation_counts or validity.saturation_level(
            planes.max(), channels.dtype
        )
        usable &= planes.max(axis=0) < level
        lowest = planes.min()
        if settings.repair_pixels:
            for plane in planes:
                defects.repair_outliers(plane, _pixel_noise(plane))
        i0, i45, i90, i135 = planes
        planes = np.stack([(i0 + i45 + i90 + i135) / 2, i0 - i90, i45 - i135])
    else:
        lowest = planes[0].min()
    unit = max(_pixel_noise(planes[1]), _pixel_noise(planes[2]), TINY_SHARE * np.abs(planes).max())
    work = np.zeros((5, planes.shape[1] + 2 * PAD, planes.shape[2] + 2 * PAD), np.float32)
    work[:3, PAD:-PAD, PAD:-PAD] = planes / unit
    # Images that are not quite registered leak at edges, as a mosaic does.
    noise.weigh(work, DIRECTIONS[1:3], WHITE_ROUGHNESS, QUIETEST)
    sigma = np.empty(planes.shape[1:], np.float32)
    noise.fill_sigma(work[3:], np.full(2, 0.5), sigma)
    sigma *= np.float32(unit)
    valid = _valid(planes, sigma, lowest) & usable
    return StokesFrame(stamp_ns, planes[0], planes[1], planes[2], valid, sigma)


def _pixel_noise(plane: np.ndarray) -> float:
    return defects.pixel_noise(plane, sample_points(plane.shape[0] - 2, plane.shape[1] - 2))
