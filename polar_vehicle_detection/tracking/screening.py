"""Checking one frame's detections, and keeping those that the tracker can use."""

import itertools
from typing import NamedTuple

import numpy as np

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
    finite = np.isfinite(np.column_stack([boxes, scores, types])).all(axis=1)
    good, scores = finite & (boxes[:, 2:] > boxes[:, :2]).all(axis=1), scores.clip(0, 1)
    if not good.all():
        boxes, scores, types = boxes[good], scores[good], types[good]
        cues = tuple(itertools.compress(cues, good))
    foreground_only = np.array([FOREGROUND_ONLY in names for names in cues], bool)
    simulation_only = np.array([SIMULATION_ONLY in names for names in cues], bool)
    strong = (scores >= start_score) & ~foreground_only
    return Found(boxes, scores, types, foreground_only, strong, simulation_only)
