"""A fixed camera's background, and the test of each new frame against it."""

import math

import cv2
import numpy as np
from numba import njit

from polar_vehicle_detection.geometry.flow import sample
from polar_vehicle_detection.hypotheses import foreground_steady
from polar_vehicle_detection.hypotheses.foreground_blobs import BlobFilter
from polar_vehicle_detection.hypotheses.foreground_models import (
    F32,
    Histograms,
    Mixture,
    bin_places,
)
from polar_vehicle_detection.stamped import MARKED

LEARNING = "still learning the background"
CHANGED = "the picture no longer shows the background"
MIN_LEARNING_S = 0.3
MIN_LEARNING_FRAMES = 4
MEMORY_S = 10.0
MAX_STEP_S = 0.2  # a gap in the frames teaches nothing
LANDMARK_LIFE_S = 1.0
# Bayes' rule with p(level | foreground) = 1 - p(level | background): a pixel is foreground while
# its level holds less than this share of its histogram. Inside a predicted box the prior is higher.
RARE, RARE_IF_PREDICTED = 0.06, 0.2
MIN_AREA_PX = 16
# Hand-over points of the default's spatial stage, in units of the threshold.
WEAK, STRONG = 0.6, 1.3
SMOOTH, CLOSE, BONUS = 5, 7, 1.2
GHOST_EDGE_RATIO = 1.5


class Background:
    """Takes views of one scene. If `refined`, it steadies them and completes their regions."""

    def __init__(self, pixels: np.ndarray, refined: bool, sigmas: float, hold_s: float) -> None:
        self._refined, self._sigmas, self._hold_s = refined, sigmas, hold_s
        self._mixture, self._histograms = Mixture(pixels.ravel()), Histograms(pixels.size)
        self._usual = self._mixture.usual.reshape(pixels.shape)
        self._blobs = BlobFilter()
        self._landmarks = foreground_steady.Landmarks(pixels)
        self._frames, self._age_s, self._landmarks_age_s = 1, 0.0, 0.0

    def step(self, pixels: np.ndarray, interval_s: float) -> np.ndarray | str:
        """Return each pixel's uint8 confidence, or the reason why there is none."""
        self._blobs.predict(interval_s)
        predicted = self._blobs.mask(pixels.shape)
        noise, shift, jitter = 1.0, np.zeros(2), np.zeros(pixels.size, F32)
        if self._refined:
            steadied = self._steadied(pixels, predicted)
            if steadied is None:
                return CHANGED
            (pixels, noise, shift), jitter = steadied, self._landmarks.jitter
        levels = pixels.ravel()
        places = bin_places(levels, self._mixture.usual, noise)
        sigmas = self._mixture.sigmas(levels, jitter + F32(noise**2)).reshape(pixels.shape)
        # If the whole picture is off, as after a shutter event, then that is its noise for now.
        unrest = max(float(np.median(sample(sigmas)[::2, ::2])) / 0.6745, 1) if self._refined else 1
        evidence = _conjunction(
            sigmas.ravel(),
            self._histograms.likelihood(places),
            predicted.ravel(),
            self._sigmas * unrest,
            BONUS if self._refined else 1.0,
        ).reshape(pixels.shape)
        interval_s = min(interval_s, MAX_STEP_S)
        self._frames, self._age_s = self._frames + 1, self._age_s + interval_s
        if self._age_s < MIN_LEARNING_S or self._frames < MIN_LEARNING_FRAMES:
            self._learn(levels, places, noise, np.zeros_like(predicted), interval_s)
            return LEARNING
        confidence, ghosts = self._regions(evidence, pixels)
        self._learn(levels, places, noise, cv2.dilate(confidence, np.ones((3, 3))), interval_s)
        if len(ghosts):
            self._mixture.reset(ghosts, levels)
            self._histograms.reset(ghosts)
        return foreground_steady.shifted(confidence, shift, np.zeros_like(confidence))

    def _steadied(
        self, pixels: np.ndarray, busy: np.ndarray
    ) -> tuple[np.ndarray, float, np.ndarray] | None:
        """Return the picture as the background was seen, its noise, and how far it had shifted."""
        shift = self._landmarks.shift_px(pixels)
        if shift is None:
            return None
        placed = foreground_steady.shifted(pixels, -shift, np.full_like(pixels, np.nan))
        unseen = np.isnan(placed) if shift.any() else np.zeros(pixels.shape, bool)
        gain, offset = foreground_steady.gain_and_offset(placed, self._usual, busy, unseen)
        if gain < 0.05:
            return None
        placed = (placed - F32(offset)) * F32(1 / gain)
        np.copyto(placed, self._usual, where=unseen)
        return placed, 1 / gain, shift

    def _regions(self, evidence: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the confidence of whole regions, and the indices of the ghosts' pixels."""
        if self._refined:
            evidence = cv2.GaussianBlur(evidence, (SMOOTH, SMOOTH), 0)
            marks, closing = (evidence >= WEAK * MARKED).view(np.uint8), CLOSE
        else:
            marks, closing = (evidence >= MARKED).view(np.uint8), 3
        marks = cv2.morphologyEx(marks, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (closing, closing))
        marks = cv2.morphologyEx(marks, cv2.MORPH_CLOSE, disc)
        confidence, ghosts, boxes = np.zeros_like(marks), [], []
        for outline in cv2.findContours(marks, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
            x, y, width, height = cv2.boundingRect(outline)
            if width * height < MIN_AREA_PX:
                continue
            window = np.s_[y : y + height, x : x + width]
            if not self._refined:
                confidence[window] |= 255 * marks[window]
            elif evidence[window].max() < STRONG * MARKED:
                continue
            elif _is_ghost(outline[:, 0], pixels, self._usual):
                ghosts.append(outline)
                continue
            else:
                mean = cv2.mean(evidence[window], marks[window])[0]
                cv2.drawContours(confidence, [outline], 0, (max(mean, 1.25 * MARKED),), cv2.FILLED)
            boxes.append((x, y, x + width, y + height))
        self._blobs.update(np.array(boxes, float).reshape(-1, 4))
        if not ghosts:
            return confidence, np.empty(0, int)
        haunted = cv2.drawContours(np.zeros_like(marks), ghosts, -1, (1,), cv2.FILLED)
        return confidence, np.flatnonzero(haunted.view(bool))

    def _learn(
        self,
        levels: np.ndarray,
        places: np.ndarray,
        noise: float,
        held: np.ndarray,
        interval_s: float,
    ) -> None:
        # At first this is a plain average of the frames so far.
        rate = max(-math.expm1(-interval_s / MEMORY_S), 1 / self._frames)
        slow = min(-math.expm1(-interval_s * RARE / self._hold_s), rate)
        rates = np.where(held.ravel(), F32(slow), F32(rate))
        self._mixture.learn(levels, rates, noise)
        self._histograms.learn(places, rates)
        self._landmarks_age_s += interval_s
        if self._refined and self._landmarks_age_s > min(LANDMARK_LIFE_S, self._age_s / 2):
            self._landmarks, self._landmarks_age_s = foreground_steady.Landmarks(self._usual), 0.0


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _conjunction(
    sigmas: np.ndarray, shares: np.ndarray, predicted: np.ndarray, threshold: float, bonus: float
) -> np.ndarray:
    """Return the weaker model's evidence as uint8: `MARKED` or more where both pass."""
    evidence = np.empty(len(sigmas), np.uint8)
    for n in range(len(sigmas)):
        rare = F32(RARE_IF_PREDICTED) if predicted[n] else F32(RARE)
        mixture = sigmas[n] * (F32(bonus / threshold) if predicted[n] else F32(1 / threshold))
        histogram = F32(2) * rare / (shares[n] + rare)
        evidence[n] = np.int32(min(F32(MARKED) * min(mixture, histogram), F32(255)))
    return evidence


@njit(cache=True, fastmath=True, nogil=True)
def _is_ghost(outline: np.ndarray, pixels: np.ndarray, usual: np.ndarray) -> bool:
    """Tell whether a region's edge is in the background, not the frame: something has left."""
    height, width = pixels.shape
    now = then = 0.0
    for n in range(len(outline)):
        x, y = outline[n, 0], outline[n, 1]
        left, right = max(x - 2, 0), min(x + 2, width - 1)
        top, bottom = max(y - 2, 0), min(y + 2, height - 1)
        now += abs(pixels[y, right] - pixels[y, left]) + abs(pixels[bottom, x] - pixels[top, x])
        then += abs(usual[y, right] - usual[y, left]) + abs(usual[bottom, x] - usual[top, x])
    return then > GHOST_EDGE_RATIO * now
