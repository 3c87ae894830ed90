"""The thesis's pixel ROC (7.12) and its distance from the ideal corner (7.13)."""

import cv2
import numpy as np
from scipy import ndimage

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.evaluation.roc import Roc
from polar_vehicle_detection.stamped import MARKED

LEVELS = 256
HEIGHT_EDGES_PX = (20, 40, 80)
SIZE_NAMES = ("under_20_px", "20_to_40_px", "40_to_80_px", "80_px_or_more")
NO_BOXES = np.empty((0, 4))
# A vehicle is "hit" when at least this share of its pixels is marked.
HIT_SHARE = 0.1


class PixelCounts:
    """Histograms of confidence on vehicles and on background, summed over frames.

    A confidence map is uint8, and marks the pixels from 128 up; a boolean mask does as well.
    """

    def __init__(self) -> None:
        self.frames = 0
        self._background = np.zeros(LEVELS, np.int64)
        self._vehicle = np.zeros(LEVELS, np.int64)
        self._by_size = np.zeros((len(SIZE_NAMES), LEVELS), np.int64)
        self._hits: list[list[bool]] = [[] for _ in SIZE_NAMES]

    def add_boxes(
        self, confidence: np.ndarray, boxes: np.ndarray, ignored_boxes: np.ndarray = NO_BOXES
    ) -> None:
        """Count a frame whose vehicles are the pixels with their centres in `boxes`."""
        confidence = _as_levels(confidence)
        vehicle, ignored = np.zeros((2, *confidence.shape), bool)
        for box in ignored_boxes:
            ignored[_window(box)] = True
        for box in boxes:
            vehicle[_window(box)] = True
            self._add_vehicle(confidence[_window(box)], box[3] - box[1])
        self._add_frame(confidence, vehicle, ~(vehicle | ignored))

    def add_mask(
        self, confidence: np.ndarray, truth: np.ndarray, ignored: np.ndarray | None = None
    ) -> None:
        """Count a frame against a boolean mask, or one that numbers its vehicles from 1."""
        confidence = _as_levels(confidence)
        if truth.shape != confidence.shape:
            sizes = (*truth.shape[::-1], *confidence.shape[::-1])
            raise InputError("the truth is {}x{} but the result is {}x{}".format(*sizes))
        counted = np.ones(truth.shape, bool) if ignored is None else ~ignored
        if truth.dtype == bool:
            truth = cv2.connectedComponents(truth.view(np.uint8))[1]
        truth = truth * counted
        for number, window in enumerate(ndimage.find_objects(truth), 1):
            if window is not None:
                pixels = confidence[window][truth[window] == number]
                self._add_vehicle(pixels, window[0].stop - window[0].start)
        self._add_frame(confidence, truth > 0, (truth == 0) & counted)

    def rates(self) -> dict[str, float]:
        """Return tpR = tp / (tp + fn), fpR = fp / (fp + tn), the metric, precision and F."""
        self._check()
        tp, fp = int(self._vehicle[MARKED:].sum()), int(self._background[MARKED:].sum())
        true_rate, false_rate = tp / int(self._vehicle.sum()), fp / int(self._background.sum())
        return {
            "true_positive_rate": true_rate,
            "false_positive_rate": false_rate,
            "metric": float(np.hypot(false_rate, 1 - true_rate)),
            "precision": tp / max(tp + fp, 1),
            "f": 2 * tp / (tp + fp + int(self._vehicle.sum())),
        }

    def roc(self) -> Roc:
        self._check()
        return self._roc(self._vehicle)

    def rocs_by_size(self) -> dict[str, Roc]:
        """Return a curve for each band of vehicle height, against all the background."""
        bands = zip(SIZE_NAMES, self._by_size, strict=True)
        return {name: self._roc(counts) for name, counts in bands if counts.any()}

    def summary(self) -> dict[str, object]:
        by_size = {
            name: {
                "vehicles": len(hits),
                "hit": float(np.mean(hits)),
                "true_positive_rate": float(counts[MARKED:].sum() / counts.sum()),
            }
            for name, counts, hits in zip(SIZE_NAMES, self._by_size, self._hits, strict=True)
            if hits
        }
        summary: dict[str, object] = {"frames": self.frames, **self.rates(), "by_height": by_size}
        if np.count_nonzero(self._vehicle + self._background) > 2:  # a mask has only one point
            summary["curve"] = self.roc().summary()
        return summary

    def _roc(self, vehicle: np.ndarray) -> Roc:
        weights = np.r_[self._background, vehicle]
        return Roc.of(np.repeat([False, True], LEVELS), np.tile(np.arange(LEVELS), 2), weights)

    def _check(self) -> None:
        if not (self._vehicle.any() and self._background.any()):
            raise InputError("the truth needs both vehicle and background pixels")

    def _add_frame(self, levels: np.ndarray, vehicle: np.ndarray, background: np.ndarray) -> None:
        self.frames += 1
        self._vehicle += np.bincount(levels[vehicle], minlength=LEVELS)
        self._background += np.bincount(levels[background], minlength=LEVELS)

    def _add_vehicle(self, pixels: np.ndarray, height_px: float) -> None:
        if pixels.size:
            band = int(np.digitize(height_px, HEIGHT_EDGES_PX))
            self._by_size[band] += np.bincount(pixels.ravel(), minlength=LEVELS)
            self._hits[band].append(bool(np.mean(pixels >= MARKED) >= HIT_SHARE))


def _as_levels(confidence: np.ndarray) -> np.ndarray:
    if confidence.dtype == bool:
        return confidence * np.uint8(LEVELS - 1)
    if confidence.dtype != np.uint8:
        raise InputError(f"a confidence map must have 8 bits, not {confidence.dtype} pixels")
    return confidence


def _window(box: np.ndarray) -> tuple[slice, slice]:
    x1, y1, x2, y2 = np.maximum(np.ceil(np.asarray(box) - 0.5), 0).astype(int)
    return slice(y1, y2), slice(x1, x2)
