"""Bringing a fixed camera's frame back to its background's position, gain and offset."""

import cv2
import numpy as np

from polar_vehicle_detection.geometry.flow import sample
from polar_vehicle_detection.hypotheses.motion_patches import best_corners, match_patches, pyramid

LANDMARK_CELLS = 8  # along the picture's longer side
MIN_LANDMARK_STRENGTH = 4.0
MIN_LANDMARKS = 8
MIN_FOUND_SHARE = 0.25
MIN_SHIFT_PX = 0.15
# What is left of shake after a shift: roll, blur and rounding.
JITTER_PX = 0.25


class Landmarks:
    """Corners of the background, by which the mast's sway is measured."""

    def __init__(self, background: np.ndarray) -> None:
        cell = -(-max(background.shape) // LANDMARK_CELLS)
        wanted = np.ones([-(-side // cell) for side in background.shape], bool)
        strength = cv2.cornerMinEigenVal(background, 5)
        self._corners = best_corners(strength, wanted, cell, MIN_LANDMARK_STRENGTH)
        self._pyramid = pyramid(background)
        # The variance that jitter gives each pixel.
        self.jitter = ((JITTER_PX * edge_strength(background)) ** 2).ravel()

    def shift_px(self, pixels: np.ndarray) -> np.ndarray | None:
        """Return how far the picture has shifted, or None if it shows some other scene."""
        corners = self._corners
        if len(corners) < MIN_LANDMARKS:
            return np.zeros(2)
        growths = np.ones(len(corners))
        matches = match_patches(self._pyramid, pyramid(pixels), corners, corners, growths, 3)
        shifts = (matches[:, :2] - corners)[matches[:, 2] < 0.3]
        if not len(shifts):
            return None
        shift = np.median(shifts, axis=0)
        if np.sum(np.abs(shifts - shift).max(axis=1) < 1) < MIN_FOUND_SHARE * len(corners):
            return None
        return shift if np.abs(shift).max() > MIN_SHIFT_PX else np.zeros(2)


def edge_strength(pixels: np.ndarray) -> np.ndarray:
    """Return the size of the gradient, in levels a pixel."""
    return cv2.magnitude(
        cv2.Sobel(pixels, -1, 1, 0, scale=1 / 8), cv2.Sobel(pixels, -1, 0, 1, scale=1 / 8)
    )


def shifted(pixels: np.ndarray, shift_px: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """Return the picture moved by `shift_px`, with `beyond` showing where it has no pixels."""
    if not shift_px.any():
        return pixels
    move = np.column_stack([np.eye(2), shift_px])
    size = pixels.shape[1], pixels.shape[0]
    return cv2.warpAffine(pixels, move, size, beyond.copy(), borderMode=cv2.BORDER_TRANSPARENT)


def gain_and_offset(
    pixels: np.ndarray, background: np.ndarray, busy: np.ndarray, unseen: np.ndarray
) -> tuple[float, float]:
    """Fit pixels = gain * background + offset robustly, away from the `busy` pixels."""
    free = sample(busy) == 0
    free = (free | (free.mean() < 0.2)) & ~sample(unseen)
    seen, known = sample(pixels)[free].astype(float), sample(background)[free].astype(float)
    gain, offset, weights = 1.0, 0.0, np.ones(len(seen))
    for _ in range(4):
        weights /= weights.sum()
        seen_mean, known_mean = weights @ seen, weights @ known
        centred = known - known_mean
        weighted = weights * centred
        # Where the background is flat, the gain cannot be told and is taken as 1.
        gain = float((weighted @ seen + 1e-3) / (weighted @ centred + 1e-3))
        offset = float(seen_mean - gain * known_mean)
        squares = (seen - gain * known - offset) ** 2
        weights = 1 / (1 + squares / (8 * np.median(squares[::8]) + 1e-3)) ** 2
    return gain, offset
