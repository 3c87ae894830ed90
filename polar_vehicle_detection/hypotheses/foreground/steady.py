"""Bringing a fixed camera's frame back to its background's position, gain and offset."""

import math

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from polar_vehicle_detection.compiled.jit import kernel, part, quantile
from polar_vehicle_detection.compiled.vector import patches

LANDMARK_CELLS = 7  # along the picture's longer side
MIN_LANDMARK_STRENGTH = 2.0  # about twice what noise gives
MIN_AGREEING = 5  # fewer landmarks could all be on one vehicle
MAX_SWAY_PX = 10  # beyond this, the camera was turned
MIN_SHIFT_PX = 0.15  # resampling for less would only blur the picture
# What is left of shake after a shift: roll, blur and rounding.
JITTER_PX = 0.25
SAMPLES = 1024
TONE_KNOTS = 12
MIN_KNOT_SAMPLES = 12
PRIME = 104_729  # a stride that scatters the samples over any picture


class Landmarks:
    """Corners of the background, by which the mast's sway is measured."""

    def __init__(self, background: np.ndarray) -> None:
        cell = -(-max(background.shape) // LANDMARK_CELLS)
        wanted = np.ones([-(-side // cell) for side in background.shape], bool)
        strength = cv2.cornerMinEigenVal(background, 5)
        self._corners = patches.best_corners(strength, wanted, cell, MIN_LANDMARK_STRENGTH)
        self._pyramid = patches.pyramid(background)
        # The variance that jitter gives each pixel.
        gradient = (cv2.Sobel(background, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
        self.jitter = ((JITTER_PX * cv2.magnitude(*gradient)) ** 2).ravel()

    def shift_px(self, pixels: np.ndarray) -> np.ndarray | None:
        """Return how far the picture has swayed, or None if the landmarks are lost."""
        corners, growths = self._corners, np.ones(len(self._corners))
        if len(corners) < 2 * MIN_AGREEING:
            return np.zeros(2)
        # Most shifts are small enough to be found at full scale, with no pyramid to build.
        for levels, share in (1, 0.5), (patches.LEVELS, 0.15):
            now = patches.pyramid(pixels, levels)
            matches = patches.match_patches(self._pyramid, now, corners, corners, growths, levels)
            shift, agreeing = _common_shift(matches, corners)
            if agreeing >= max(share * len(corners), MIN_AGREEING):
                return shift if np.abs(shift).max() < MAX_SWAY_PX else None
        return None


def _common_shift(matches: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the mean of the largest set of like shifts, and the size of that set."""
    shifts = matches[:, patches.POSITION] - corners
    alike = (cdist(shifts, shifts, "cityblock") < 0.7) & (matches[:, patches.MISMATCH] < 0.3)
    agreeing = shifts[alike[alike.sum(axis=1).argmax()]]
    mean = agreeing.sum(axis=0) / max(len(agreeing), 1)
    return mean * (np.hypot(*mean) > MIN_SHIFT_PX), len(agreeing)


def shifted(pixels: np.ndarray, shift_px: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """Return the picture moved by `shift_px`, with `beyond` showing where it has no pixels."""
    moved = cv2.getRectSubPix(
        pixels, pixels.shape[::-1], tuple((np.array(pixels.shape[::-1]) - 1) / 2 - shift_px)
    )
    for view, other, shift in (moved.T, beyond.T, shift_px[0]), (moved, beyond, shift_px[1]):
        unseen = np.s_[: math.ceil(shift)] if shift >= 0 else np.s_[math.floor(shift) :]
        view[unseen] = other[unseen]
    return moved


@kernel
def fit_levels(pixels: np.ndarray, background: np.ndarray) -> tuple[float, float, float, float]:
    """Fit pixels = gain * background + offset to a sample of the flat arrays, robustly.

    Also return the typical residual, and the typical deviation of the pixels themselves.
    """
    picks = _picks(len(pixels))
    seen, known = pixels[picks].astype(np.float64), background[picks].astype(np.float64)
    # Starting from least squares would let one hot car, now gone, flatten the line.
    seen_middle, known_middle = quantile(seen[::8], 0.5), quantile(known[::8], 0.5)
    deviation, spread = _typical(np.abs(seen - seen_middle)), _typical(np.abs(known - known_middle))
    gain = (deviation + 0.1) / (spread + 0.1)
    offset = seen_middle - gain * known_middle
    for _ in range(8):
        scale = _typical(np.abs(seen - gain * known - offset)) + 0.1
        total = sum_known = sum_seen = squares = products = 0.0
        for n in range(SAMPLES):
            weight = 1 / (1 + ((seen[n] - gain * known[n] - offset) / (4 * scale)) ** 2) ** 2
            total += weight
            sum_known += weight * known[n]
            sum_seen += weight * seen[n]
            squares += weight * known[n] ** 2
            products += weight * known[n] * seen[n]
        # Where the background is flat, the gain cannot be told and is taken as 1.
        gain = (products - sum_known * sum_seen / total + 1) / (squares - sum_known**2 / total + 1)
        offset = (sum_seen - gain * sum_known) / total
    return gain, offset, scale, deviation


@kernel
def straighten_tones(
    pixels: np.ndarray, background: np.ndarray, busy: np.ndarray, noise: float
) -> None:
    """Take out, in place, what a change of tone curve adds at each level of the flat background.

    Cameras that equalise their histogram bend the curve whenever something hot drives in.
    """
    picks = _picks(len(pixels))
    picks = picks[busy[picks] == 0]
    if len(picks) < SAMPLES / 3:
        return
    known = background[picks]
    low = known.min()
    width = (known.max() - low) / (TONE_KNOTS - 1) + 1e-6
    knots, errors = np.rint((known - low) / width), pixels[picks] - known
    bend, last = np.zeros(TONE_KNOTS + 1), -1
    for knot in range(TONE_KNOTS):
        own = errors[knots == knot]
        if len(own) >= MIN_KNOT_SAMPLES:
            bend[knot:] = quantile(own[:: len(own) // 32 + 1], 0.5)
            for between in range(last + 1, knot):
                share = (knot - between) / (knot - last) if last >= 0 else 0
                bend[between] = bend[knot] + share * (bend[last] - bend[knot])
            last = knot
    if np.abs(bend).max() > 1.5 * noise:
        for n in range(len(pixels)):
            place = min(max((background[n] - low) / width, 0), TONE_KNOTS - 1)
            knot = int(place)
            pixels[n] -= bend[knot] + (place - knot) * (bend[knot + 1] - bend[knot])


@part
def _picks(length: int) -> np.ndarray:
    return np.arange(SAMPLES) * PRIME % length


@part
def _typical(sizes: np.ndarray) -> float:
    """Return a mean that leaves out the large sizes: near the median, and quicker to find."""
    mean = 1e30
    for _ in range(3):
        total = count = 0.0
        for n in range(len(sizes)):
            kept = 1.0 if sizes[n] <= 2.5 * mean else 0.0
            total += kept * sizes[n]
            count += kept
        mean = total / count
    return mean
