"""A fixed camera's background, and the test of each new frame against it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from polar_vehicle_detection.compiled.jit import F
from polar_vehicle_detection.hypotheses.foreground import regions, steady
from polar_vehicle_detection.hypotheses.foreground.blobs import BlobFilter
from polar_vehicle_detection.hypotheses.foreground.models import (
    BACKGROUND_WEIGHT,
    Histograms,
    Mixture,
    conjunction,
)

LEARNING = "still learning the background"
CHANGED = "the picture no longer shows the background"
MIN_LEARNING_S = 0.3
MIN_UPDATES = 4
MEMORY_S = 10.0  # quicker than the weather, and slower than a passing vehicle
MAX_STEP_S = 0.2  # a gap in the frames teaches nothing
# A settled background changes slowly, so it need not learn from every frame.
UPDATE_INTERVAL_S = 0.25
LANDMARK_LIFE_S = 4.0  # corners fade as the background drifts
# A picture is of another scene if the background leaves this share of its contrast unexplained.
MAX_UNEXPLAINED = 0.6
MIN_GAIN = 0.02  # a closed shutter fits any background, with no gain


@dataclass(frozen=True)
class Foreground:
    """What differs from the background, in the thumbnail's pixels."""

    confidence: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray


class Background:
    """Takes thumbnails of one scene. If `refined`, it steadies them and completes their regions."""

    def __init__(self, pixels: np.ndarray, refined: bool, sigmas: float, hold_s: float) -> None:
        self._refined, self._sigmas, self._hold_s = refined, sigmas, hold_s
        self._mixture, self._histograms = Mixture(pixels.ravel()), Histograms(pixels.size)
        self._mean = self._mixture.mean.reshape(pixels.shape)
        self._recent = pixels  # the pictures of the last update, and of the one before it
        self._earlier = pixels
        self._blobs = BlobFilter()
        self._landmarks = steady.Landmarks(pixels)
        self._jitter = self._landmarks.jitter * F(refined)
        self._updates = 1
        self._age_s = self._updated_s = self._landmarks_s = 0.0

    def step(self, pixels: np.ndarray, interval_s: float) -> Foreground | str:
        """Return the foreground, or the reason why it cannot be told. `pixels` is used up."""
        predicted = self._blobs.predict(interval_s, pixels.shape)
        noise, shift = 1.0, np.zeros(2)
        if self._refined:
            steadied = self._steadied(pixels, predicted)
            if steadied is None:
                return CHANGED
            pixels, noise, shift = steadied
        self._age_s += min(interval_s, MAX_STEP_S)
        if self._age_s < MIN_LEARNING_S or self._updates < MIN_UPDATES:
            self._learn(pixels, noise, np.zeros_like(predicted))
            return LEARNING
        evidence = conjunction(
            self._mixture.modes,
            self._histograms.counts,
            self._histograms.totals,
            pixels.ravel(),
            self._jitter,
            predicted.ravel(),
            noise,
            self._sigmas,
        ).reshape(pixels.shape)
        found = self._regions(evidence, pixels, noise)
        self._blobs.update(found.boxes)
        pause_s = min(UPDATE_INTERVAL_S, self._age_s / 10) if self._refined else 0
        if self._age_s - self._updated_s >= pause_s:
            self._learn(pixels, noise, cv2.dilate(found.confidence, regions.SQUARE_3))
        if not shift.any():
            return found
        confidence = steady.shifted(found.confidence, shift, np.zeros_like(predicted))
        boxes = np.clip(found.boxes + np.tile(shift, 2), 0, pixels.shape[::-1] * 2)
        return Foreground(confidence, boxes, found.scores)

    def _steadied(
        self, pixels: np.ndarray, busy: np.ndarray
    ) -> tuple[np.ndarray, float, np.ndarray] | None:
        """Return the picture as the background was seen, its noise, and how far it had shifted."""
        shift = self._landmarks.shift_px(pixels)
        lost, shift = shift is None, np.zeros(2) if shift is None else shift
        moved = bool(shift.any())
        placed = steady.shifted(pixels, -shift, self._mean) if moved else pixels
        gain, offset, residual, deviation = steady.fit_levels(placed.ravel(), self._mixture.mean)
        if gain < MIN_GAIN or (residual > 2 and (lost or residual > MAX_UNEXPLAINED * deviation)):
            return None
        pixels -= offset
        pixels *= 1 / gain
        placed = steady.shifted(pixels, -shift, self._mean) if moved else pixels
        # If the whole picture is off, as after a shutter event, then that is its noise for now.
        noise = max(residual, 1) / gain
        steady.straighten_tones(placed.ravel(), self._mixture.mean, busy.ravel(), noise)
        return placed, noise, shift

    def _regions(self, evidence: np.ndarray, pixels: np.ndarray, noise: float) -> Foreground:
        if not self._refined:
            marks, outlines = regions.plain_regions(evidence)
            return Foreground(marks, regions.boxes_of(outlines), np.ones(len(outlines)))
        confidence, outlines, scores, ghosts = np.zeros_like(evidence), [], [], []
        for outline, level in regions.whole_regions(evidence):
            points = outline.reshape(-1, 2)
            if regions.is_ghost(points, pixels, self._mean, self._earlier, noise):
                ghosts.append(outline)
            else:
                cv2.fillPoly(confidence, [outline], (level,))
                outlines.append(outline)
                scores.append(level / 255)
        if ghosts:
            where = np.flatnonzero(cv2.fillPoly(np.zeros_like(evidence), ghosts, (1,)).view(bool))
            self._mixture.reset(where, pixels.ravel(), noise)
            self._histograms.reset(where)
        return Foreground(confidence, regions.boxes_of(outlines), np.array(scores))

    def _learn(self, pixels: np.ndarray, noise: float, held: np.ndarray) -> None:
        interval_s, self._updated_s = self._age_s - self._updated_s, self._age_s
        self._updates += 1
        # At first this is a plain average of the frames so far.
        rate = max(-math.expm1(-interval_s / MEMORY_S), 1 / self._updates)
        slow = min(interval_s * BACKGROUND_WEIGHT / self._hold_s, rate)
        rates = np.where(held.ravel(), F(slow), F(rate))
        self._histograms.learn(pixels.ravel(), self._mixture.mean, rates, noise)
        self._mixture.learn(pixels.ravel(), rates, noise)
        self._earlier, self._recent = self._recent, pixels
        due_s = self._landmarks_s + min(LANDMARK_LIFE_S, self._landmarks_s + MIN_LEARNING_S)
        if self._refined and self._age_s > due_s:
            self._landmarks = steady.Landmarks(self._mean)
            self._jitter, self._landmarks_s = self._landmarks.jitter, self._age_s
