"""Checking one frame's detections, and keeping those that the tracker can use."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.stamped import (
    FOREGROUND_ONLY,
    MAX_DETECTIONS_PER_FRAME,
    SIMULATION_ONLY,
    VEHICLE_TYPES,
    Detections,
)


class Found(NamedTuple):
    """One frame's usable boxes."""

    boxes: np.ndarray
    scores: np.ndarray
    types: np.ndarray
    foreground_only: np.ndarray  # nothing but the foreground cue has shown it
    strong: np.ndarray  # it may start a track
    simulation_only: np.ndarray  # nothing but a simulator-trained model has shown it


def usable(detections: Detections, start_score: float) -> Found:
    """Return the finite boxes that have an area."""
    given = detections.boxes, detections.scores, detections.type_probabilities
    boxes, scores, types = [np.array(values, float, order="C") for values in given]
    cues = detections.supporting_cues
    if len(boxes) > MAX_DETECTIONS_PER_FRAME:
        raise InputError(f"a frame has {len(boxes)} boxes; the limit is {MAX_DETECTIONS_PER_FRAME}")
    shapes = (len(cues), 4), (len(cues),), (len(cues), len(VEHICLE_TYPES))
    if (boxes.shape, scores.shape, types.shape) != shapes:
        raise InputError("each box needs four edges, a score, four types' chances and its cues")
    good = np.empty(len(boxes), bool)
    if _screen(boxes, scores, types, good) < len(good):
        boxes, scores, types = boxes[good], scores[good], types[good]
        cues = tuple(itertools.compress(cues, good))
    foreground_only = np.array([FOREGROUND_ONLY in names for names in cues], bool)
    simulation_only = np.array([SIMULATION_ONLY in names for names in cues], bool)
    strong = (scores >= start_score) & ~foreground_only
    return Found(boxes, scores, types, foreground_only, strong, simulation_only)


@exact_kernel
def _screen(boxes: np.ndarray, scores: np.ndarray, types: np.ndarray, good: np.ndarray) -> int:
    """Mark and count the finite boxes that have an area, and bring their scores within 0 to 1."""
    count = 0
    for n in range(len(boxes)):
        width, height = boxes[n, 2] - boxes[n, 0], boxes[n, 3] - boxes[n, 1]
        total = width + height + scores[n]
        for k in range(types.shape[1]):
            total += types[n, k]
        good[n] = width > 0 and height > 0 and math.isfinite(total)
        scores[n] = min(max(scores[n], 0.0), 1.0)
        count += good[n]
    return count
