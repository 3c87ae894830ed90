"""Mosaics to Stokes planes: measures what the fused kernel must know, and finishes its results."""

from functools import lru_cache

import numpy as np

from polar_vehicle_detection.compiled.jit import F, read_only
from polar_vehicle_detection.compiled.vector.lanes import LANES
from polar_vehicle_detection.compiled.vector.stokes import noise, stream
from polar_vehicle_detection.compiled.vector.stokes.cells import PATTERNS
from polar_vehicle_detection.compiled.vector.stokes.pixels import keep_physical
from polar_vehicle_detection.compiled.vector.stokes.rings import aligned_empty
from polar_vehicle_detection.polarimetry import balance, samples
from polar_vehicle_detection.polarimetry.bands import bands_of, for_each
from polar_vehicle_detection.polarimetry.calibration.polarimeter import PolarimeterCalibration
from polar_vehicle_detection.polarimetry.layout import analyser_response
from polar_vehicle_detection.polarimetry.settings import StokesSettings
from polar_vehicle_detection.stamped import StokesFrame

# For each pattern, the direction (down, across) in which it alternates.
DIRECTIONS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
# White noise of one pixel reaches a carrier through the taps (1, 3, 3, 1) / 8 on both axes.
CARRIER_NOISE = 20 / 64
# The mean roughness of Gaussian noise in a carrier, in sigmas.
CARRIER_ROUGHNESS = 0.34
# No part of a frame is taken to be quieter than this share of the whole frame's noise.
QUIETEST = 0.7
SCALE = np.array([CARRIER_ROUGHNESS, QUIETEST * CARRIER_NOISE])
TINY_SHARE = 1e-6  # of the signal: about the rounding of float32
READING_TYPES = (np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(F))
ABSENT = {kind: read_only(np.empty((0, 0), kind)) for kind in (*READING_TYPES, np.dtype(bool))}


class _Band:
    """Some rows of a frame, with the rows that they depend on and their working memory."""

    def __init__(self, rows: slice, height: int, width: int) -> None:
        self.wanted = (rows.start // 2, rows.stop // 2)
        self.origin = max(self.wanted[0] - stream.REACH, 0)
        end = min(self.wanted[1] + stream.REACH, height)
        self.read, self.size = slice(2 * self.origin, 2 * end), (end - self.origin, width)
        self.rings = stream.Rings.for_cells(*self.size)

    def run(
        self,
        readings: stream.Readings,
        recipe: stream.Recipe,
        results: stream.Results,
        stripes: np.ndarray,
    ) -> None:
        rings = self.rings
        rows = stream.Readings(*[array[self.read] for array in readings])
        stream.reconstruct(rows, recipe, rings, results, self.size, self.origin, self.wanted)
        # Only the passes across a stripe reduce it, each to under half its variance.
        gain = bool(recipe.passes) / 2.3**recipe.passes / CARRIER_ROUGHNESS**2
        top, bottom, height, origin = map(
            noise.tile_count, (*self.wanted, self.size[0], self.origin)
        )
        noise.find_stripes(rings.tiles, rings.sums, height, top - origin, gain, stripes[top:bottom])


@lru_cache(maxsize=8)
def _probes(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of distant cells as the kernel takes them, and the first cell of each."""
    points = samples.sample_points(height - noise.SMOOTHED_LAG, width - noise.SMOOTHED_LAG)
    both = np.vstack([points, points + noise.SMOOTHED_LAG])
    order = np.argsort(both[:, 0], kind="stable")
    return np.column_stack([both[order], order]), points


class MosaicReconstruction:
    """Keeps working memory between frames, so one object serves one thread."""

    def __init__(
        self,
        settings: StokesSettings,
        layout: tuple[int, ...],
        calibration: PolarimeterCalibration | None,
    ) -> None:
        self.settings, self.calibrated = settings, calibration is not None
        self.steps = settings.method == "thesis"
        self.passes = 0 if self.steps else settings.smoothing_passes
        self.response = analyser_response(layout)
        silent = int(np.argmin(np.abs(PATTERNS[1:] @ self.response).sum(axis=1))) + 1
        carriers = [k for k in (1, 2, 3) if k != silent]
        self.patterns, self.directions = PATTERNS[[*carriers, silent]], DIRECTIONS[carriers]
        self.offset = self.gain = ABSENT[np.dtype(F)]
        self.bad, self.typical_gain = ABSENT[np.dtype(bool)], 1.0
        if calibration is not None:
            self.response = analyser_response(calibration.angles_deg, calibration.modulation)
            self.offset, self.gain = (
                read_only(x, F) for x in (calibration.offset, calibration.gain)
            )
            self.bad = read_only(calibration.bad, bool)
            self.typical_gain = float(np.median(calibration.gain))
        self.to_stokes = np.linalg.inv(self.patterns[:2] @ self.response / 8)
        self.shares = (self.to_stokes**2).mean(axis=0)
        self.shape: tuple[int, ...] = ()
        self.bands: list[_Band] = []

    def __call__(self, stamp_ns: int, raw: np.ndarray) -> StokesFrame:
        height, width = raw.shape[0] // 2, raw.shape[1] // 2
        if raw.shape != self.shape:
            self.bands = [_Band(rows, height, width) for rows in bands_of(*raw.shape)]
            self.precision, self.shape = np.empty((2, height, width), F), raw.shape
            self.stripes = np.empty((noise.tile_count(height), 2, noise.tile_count(width)), F)
        readings, lowest, highest = self._readings(raw)
        pixels = max(readings[:3], key=np.size)
        span = self.typical_gain * (highest - lowest)
        windows = self._windows(pixels, samples.NOISE_WINDOW, 1)
        # In units of a pixel's noise, float32 holds the precisions of any camera.
        unit = max(samples.pixel_noise(windows), TINY_SHARE * span)
        level = self.settings.saturation_counts or samples.saturation_level(highest, raw.dtype)
        recipe = self._recipe(pixels, unit, lowest == 0, level)
        probes = _probes(height, width)[0]
        results = stream.Results(
            tuple(aligned_empty(raw.shape) for _ in "iqu"),
            aligned_empty(raw.shape, bool),
            np.empty(raw.shape[0], bool),
            self.precision,
            probes,
            np.empty((2, len(probes)), F),
        )
        for_each(lambda band: band.run(readings, recipe, results, self.stripes), self.bands)
        sigma = self._sigma(results.probed, unit)
        # Negative readings show that an offset was taken off, so I says nothing of what can be.
        rows_to_check = np.flatnonzero(~results.physical & (lowest >= 0))
        keep_physical(results.planes, sigma, rows_to_check, results.valid)
        i, q, u = results.planes
        return StokesFrame(stamp_ns, i, q, u, results.valid, sigma)

    def _readings(self, raw: np.ndarray) -> tuple[stream.Readings, float, float]:
        """Return the frame as the kernel takes it, and its lowest and highest reading."""
        pixels, bad = read_only(raw, None if raw.dtype in READING_TYPES else F), self.bad
        lowest, highest = float(pixels.min()), float(pixels.max())
        if not np.isfinite(lowest + highest):
            missing = ~np.isfinite(pixels)
            pixels = read_only(np.where(missing, F(0), pixels))
            lowest, highest = float(pixels.min()), float(pixels.max())
            bad = read_only(missing | bad if bad.size else missing)
        narrow, wide, real = (
            pixels if pixels.dtype == kind else ABSENT[kind] for kind in READING_TYPES
        )
        return stream.Readings(narrow, wide, real, self.offset, self.gain, bad), lowest, highest

    def _windows(self, pixels: np.ndarray, offsets: tuple[int, ...], step: int) -> np.ndarray:
        indices = samples.window_indices(pixels.shape, offsets, step)
        windows = pixels.take(indices).astype(F)
        if self.calibrated:
            return (windows - self.offset.take(indices)) * self.gain.take(indices)
        return windows

    def _recipe(
        self, pixels: np.ndarray, unit: float, has_zeros: bool, clipping: float
    ) -> stream.Recipe:
        errors = np.zeros((3, 2))
        if not (self.calibrated or self.steps):
            windows = self._windows(pixels, balance.WINDOW, 2)
            errors = balance.analyser_errors(
                windows, self.patterns, self.settings.balance_analysers
            )
        mixing = np.full((3, 5), 0.25)
        mixing[0, 4] = 0
        mixing[1:, :4], mixing[1:, 4] = (self.patterns[:2] - errors[:2, :1]) / 4, -errors[:2, 1]
        terms = np.empty((4, 4))
        if self.steps:
            terms[:] = (2 * unit, 0, *self.response.mean(axis=0))
        else:
            slope, intercept = errors.T @ self.patterns
            terms[:, 0], terms[:, 1], terms[:, 2:] = 2, -2 * intercept, self.response
            terms /= 1 + slope[:, None]
        lanes = np.empty((2, 4, LANES // 2, 2), F)
        lanes[:] = terms.reshape(2, 2, 4).swapaxes(1, 2)[:, :, None]
        repair = self.settings.repair_pixels
        return stream.Recipe(
            repair and has_zeros,
            float(min(clipping, 3e38)),
            unit * repair,
            (mixing / unit).astype(F),
            self.directions,
            SCALE,
            self.passes,
            self.steps,
            (self.to_stokes * unit).astype(F),
            lanes.reshape(2, 4, LANES),
        )

    def _sigma(self, probed: np.ndarray, unit: float) -> np.ndarray:
        """Smoothing removes less of stripes and blotches than of white noise, so the variance is
        raised if distant cells differ more than it predicts."""
        points = _probes(*self.precision.shape[1:])[1]
        ratios, excess = np.empty((2, len(points)), F), np.ones(2)
        noise.pair_ratios(probed, points, self.precision, self.stripes, ratios)
        if len(points) >= samples.MIN_SAMPLES:
            excess = np.maximum(samples.MAD_TO_SIGMA**2 * samples.quantile(ratios, 0.5), 1)
        sigma, weights = aligned_empty(self.precision.shape[1:]), (self.shares * excess).astype(F)
        noise.fill_sigma(self.precision, self.stripes, weights, unit, sigma)
        return sigma
