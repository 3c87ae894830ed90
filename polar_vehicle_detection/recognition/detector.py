"""The learned detector, which looks at the whole frame."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from polar_vehicle_detection.geometry.boxes import areas, intersections, iou, suppress
from polar_vehicle_detection.onnx_model import open_onnx_model
from polar_vehicle_detection.recognition.contrast import normalise_contrast
from polar_vehicle_detection.resources import MODELS

STRIDE_PX = 8
SIZE_MULTIPLE_PX = 32
WORKING_PIXELS = 640 * 512
MAX_ENLARGEMENT = 2.0
# (scale, least height, greatest height), in working pixels: near vehicles are seen shrunk.
LEVELS = ((1.0, 0.0, 200.0), (0.45, 70.0, np.inf))
MAX_CELLS = 2000
SAME_VEHICLE_IOU = 0.45
VOTING_IOU = 0.6
PART_SHARE = 0.85
MAX_BOXES = 500


class Detector:
    """Finds vehicles in a grey frame of any size, bit depth and polarity."""

    def __init__(
        self,
        model: Path | None = None,
        providers: Sequence[str] = ("CPUExecutionProvider",),
        working_pixels: int = WORKING_PIXELS,
    ) -> None:
        self._session = open_onnx_model(model or MODELS / "detector.onnx", "detector", providers)
        self._working_pixels = working_pixels

    def detect(self, pixels: np.ndarray, min_score: float) -> tuple[np.ndarray, np.ndarray]:
        """Return (N, 4) boxes and their scores, best first."""
        height, width = pixels.shape
        scale = min(np.sqrt(self._working_pixels / pixels.size), MAX_ENLARGEMENT)
        grey = _canonical(pixels)
        found = []
        for level_scale, least_px, greatest_px in LEVELS:
            cells = self._cells(grey, scale * level_scale, min_score)
            heights_px = (cells[:, 3] - cells[:, 1]) * scale
            found.append(cells[(heights_px >= least_px) & (heights_px <= greatest_px)])
        cells = np.vstack(found)
        cells = cells[np.argsort(-cells[:, 4], kind="stable")[:MAX_CELLS]]
        return _merge(np.clip(cells[:, :4], 0, [width, height] * 2), cells[:, 4])

    def _cells(self, grey: np.ndarray, scale: float, min_score: float) -> np.ndarray:
        """Return rows of x1, y1, x2, y2, score for the cells that reach `min_score`."""
        extent = np.array(grey.shape[::-1])
        size = np.maximum(np.round(extent * scale / SIZE_MULTIPLE_PX), 1) * SIZE_MULTIPLE_PX
        interpolation = cv2.INTER_AREA if scale < 0.8 else cv2.INTER_LINEAR
        resized = cv2.resize(grey, size.astype(int).tolist(), interpolation=interpolation)
        logits, sides = self._session.run(None, {"planes": normalise_contrast(resized)[None]})
        scores = 1 / (1 + np.exp(-logits[0].astype(np.float64)))
        rows, columns = np.nonzero(scores >= min_score)
        centres = (np.column_stack([columns, rows, columns, rows]) + 0.5) * STRIDE_PX
        boxes = (centres + sides[0, rows, columns] * (-1, -1, 1, 1)) * np.tile(extent / size, 2)
        return np.column_stack([boxes, scores[rows, columns]])


def _canonical(pixels: np.ndarray) -> np.ndarray:
    """Give a picture and its negative the same polarity: that with positive skew."""
    grey = pixels.astype(np.float32)
    grey -= cv2.mean(grey)[0]
    sample = grey[::4, ::4].astype(np.float64)
    return grey if (sample * sample * sample).sum() >= 0 else -grey


def _merge(boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Non-maximum suppression of sorted boxes, in which each survivor averages its neighbours."""
    merged: list[np.ndarray] = []

    def duplicates(best: int, remaining: np.ndarray) -> np.ndarray:
        others, other_scores = boxes[remaining], scores[remaining]
        overlap = iou(others[:1], others)[0]
        overlap[0] = 1
        merged.append(np.average(others, axis=0, weights=(overlap >= VOTING_IOU) * other_scores**2))
        # A much weaker box inside a vehicle is one of its windows or wheels.
        inside = intersections(merged[-1][None], others)[0] > PART_SHARE * areas(others)
        return (overlap >= SAME_VEHICLE_IOU) | inside & (other_scores < 0.6 * scores[best])

    kept = suppress(scores, duplicates, MAX_BOXES)
    return np.reshape(merged, (-1, 4)), scores[kept]
