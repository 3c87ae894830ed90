"""Each analyser's real angle and contrast, from a polariser turned before a blackbody (thesis 3.4).

A polariser emits and reflects polarised radiation of its own. That is the same at both source
temperatures, so the difference of the two series holds only what came through it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.polarimetry.calibration.flat_fields import FlatFit, checked_mosaic
from polar_vehicle_detection.polarimetry.layout import ANGLES_DEG, analyser_response

MIN_POSITIONS = 5  # three unknowns, and two more to show whether the fit is right
MAX_CONDITION = 10.0
MIN_MODULATION = 0.02
MAX_RESIDUAL = 0.15  # of the amplitude
MAX_ANGLE_SIGMA_DEG = 2.0


@dataclass(frozen=True)
class AnalyserFit:
    """Each array has a value for each pixel of the cell, row by row."""

    layout: tuple[int, ...]
    angles_deg: np.ndarray
    angle_sigmas_deg: np.ndarray
    modulation: np.ndarray
    residuals: np.ndarray  # RMS, as a share of the amplitude


def analyser_means(frames: Iterable[np.ndarray], flat: FlatFit, name: str) -> np.ndarray:
    """Return each frame's four mean radiances, over the good pixels in the middle of the view."""
    height, width = (size // 2 for size in flat.gain.shape)
    middle = np.s_[height // 4 : height - height // 4, :, width // 4 : width - width // 4]
    good = ~flat.bad.reshape(height, 2, width, 2)[middle]
    rows = []
    for raw in frames:
        radiance = (checked_mosaic(raw, flat.gain.shape, name) - flat.offset) * flat.gain
        rows.append(radiance.reshape(height, 2, width, 2)[middle].mean(axis=(0, 2), where=good))
    return np.reshape(rows, (-1, 4))


def fit_analysers(
    cold: np.ndarray, warm: np.ndarray, polariser_deg: Sequence[float] | np.ndarray
) -> AnalyserFit:
    """Fit warm - cold = c (1 + m cos 2(polariser - angle)) to the means of `analyser_means`.

    Each series may have several frames in a row at each of the polariser's angles.
    """
    positions = len(polariser_deg)
    for series in (cold, warm):
        if not positions or not len(series) or len(series) % positions:
            raise InputError(
                f"the series have {len(cold)} and {len(warm)} frames, which do not divide "
                f"among {positions} angles of the polariser"
            )
    design = np.column_stack([np.ones(positions), analyser_response(np.asarray(polariser_deg))])
    distinct = len(np.unique(np.round(polariser_deg, 3) % 180))
    if positions < MIN_POSITIONS or distinct < 4 or np.linalg.cond(design) > MAX_CONDITION:
        raise InputError(
            f"the polariser's angles cannot determine the analysers; use {MIN_POSITIONS} or "
            "more, spread over half a turn"
        )
    cold, warm = (series.reshape(positions, -1, 4).mean(axis=1) for series in (cold, warm))
    solution = np.linalg.lstsq(design, warm - cold, rcond=None)[0]
    level, cosine, sine = solution
    amplitude = np.hypot(cosine, sine)
    scatter = np.sqrt(np.sum((warm - cold - design @ solution) ** 2, axis=0) / (positions - 3))
    if (level <= 3 * scatter / np.sqrt(positions)).any():
        raise InputError(
            "the warmer series does not read higher than the colder; check the temperatures"
        )
    modulation = amplitude / level
    if (modulation < MIN_MODULATION).any():
        raise InputError(
            f"the readings hardly follow the polariser (modulation {modulation.min():.3f}); "
            "check that it turned, and its angles"
        )
    residuals = scatter / amplitude
    # The angle is half the phase, whose error is across the direction (cosine, sine).
    across = np.stack([np.zeros(4), -sine, cosine]) / amplitude
    spread = np.einsum("ik,ij,jk->k", across, np.linalg.inv(design.T @ design), across)
    sigmas_deg = np.degrees(residuals * np.sqrt(spread)) / 2
    if residuals.max() > MAX_RESIDUAL or sigmas_deg.max() > MAX_ANGLE_SIGMA_DEG:
        raise InputError(
            f"the series do not follow Malus's law (residual {residuals.max():.0%} of the "
            "amplitude); check the polariser's angles, or use temperatures further apart"
        )
    if modulation.max() > 1.05:
        raise InputError(
            f"a modulation of {modulation.max():.2f} is impossible; the camera's offset or the "
            "polariser's temperature changed between the series"
        )
    angles_deg = (np.degrees(np.arctan2(sine, cosine)) / 2 + 22.5) % 180 - 22.5
    layout = tuple(45 * round(angle / 45) % 180 for angle in angles_deg.tolist())
    if sorted(layout) != list(ANGLES_DEG):
        raise InputError(
            f"the analysers lie at {np.round(angles_deg, 1).tolist()} degrees, which is no layout "
            "of 0, 45, 90 and 135; check where the polariser's angles start"
        )
    return AnalyserFit(layout, angles_deg, sigmas_deg, np.minimum(modulation, 1), residuals)
