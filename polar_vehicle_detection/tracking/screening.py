"""Checking one frame's detections, and keeping those that the tracker can use."""

from typing import NamedTuple

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.stamped import (
    DETAIL_COLUMNS,
    FOREGROUND_ONLY,
    MAX_DETECTIONS_PER_FRAME,
    OBJECT_CLASSES,
    SIMULATION_ONLY,
    VEHICLE_TYPES,
    Detections,
)

# A box along the foot of the frame that is this much of its width, and this many times as wide as
# it is high, is the platform's own bonnet. A vehicle so near would be far taller.
BONNET_SHARE, BONNET_ASPECT, BONNET_FOOT = 0.5, 3.5, 0.95


class Found(NamedTuple):
    """One frame's usable boxes."""

    boxes: np.ndarray
    scores: np.ndarray
    types: np.ndarray
    foreground_only: np.ndarray  # nothing but the foreground cue has shown it
    strong: np.ndarray  # it may start a track
    simulation_only: np.ndarray  # nothing but a simulator-trained model has shown it
    classes: np.ndarray  # indices of OBJECT_CLASSES
    # As in `Detections`, with NaN where they are not given.
    edge_sigmas_px: np.ndarray
    edges_hidden: np.ndarray
    looming_per_s: np.ndarray


def usable(detections: Detections, start_score: float, static_platform: bool) -> Found:
    """Return the finite boxes that have an area."""
    given = detections.boxes, detections.scores, detections.type_probabilities
    boxes, scores, types = [np.array(values, float, order="C") for values in given]
    cues = detections.supporting_cues
    if len(boxes) > MAX_DETECTIONS_PER_FRAME:
        raise InputError(f"a frame has {len(boxes)} boxes; the limit is {MAX_DETECTIONS_PER_FRAME}")
    shapes = (len(cues), 4), (len(cues),), (len(cues), len(VEHICLE_TYPES))
    if (boxes.shape, scores.shape, types.shape) != shapes:
        raise InputError("each box needs four edges, a score, four types' chances and its cues")
    names = detections.classes or OBJECT_CLASSES[:1] * len(boxes)
    if len(names) != len(boxes) or not set(names) <= set(OBJECT_CLASSES):
        raise InputError(f"each box's class must be one of {', '.join(OBJECT_CLASSES)}")
    foreground_only = np.array([FOREGROUND_ONLY in marks for marks in cues], bool)
    strong = (scores >= start_score) & ~foreground_only
    if detections.image_size and not static_platform:
        (width, height), sides = detections.image_size, boxes[:, 2:] - boxes[:, :2]
        wide = sides[:, 0] > np.maximum(BONNET_SHARE * width, BONNET_ASPECT * sides[:, 1])
        strong &= ~wide | (boxes[:, 3] < BONNET_FOOT * height)
    found = Found(
        boxes,
        scores.clip(0, 1),
        types,
        foreground_only,
        strong,
        np.array([SIMULATION_ONLY in marks for marks in cues], bool),
        np.array([OBJECT_CLASSES.index(name) for name in names], np.intp),
        *(_detail(detections, name, len(columns)) for name, columns in DETAIL_COLUMNS.items()),
    )
    finite = np.isfinite(np.column_stack([boxes, scores, types])).all(axis=1)
    good = finite & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return found if good.all() else Found(*(values[good] for values in found))


def _detail(detections: Detections, name: str, columns: int) -> np.ndarray:
    given, shape = getattr(detections, name), (len(detections.boxes), columns)
    if given is None:
        return np.full(shape, np.nan)
    if np.shape(given) != shape:
        raise InputError(f"`{name}` needs {columns} values for each box")
    return np.array(given, float, order="C")
