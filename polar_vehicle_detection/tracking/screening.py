"""Checking one frame's detections, and keeping those that the tracker can use."""

import math
from typing import NamedTuple

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel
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

_UNKNOWN = {count: np.full((MAX_DETECTIONS_PER_FRAME, count), np.nan) for count in (2, 4)}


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
    names, classes = detections.classes, np.zeros(len(boxes), np.intp)
    if names:
        if len(names) != len(boxes) or not set(names) <= set(OBJECT_CLASSES):
            raise InputError(f"each box's class must be one of {', '.join(OBJECT_CLASSES)}")
        classes[:] = [OBJECT_CLASSES.index(name) for name in names]
    found = Found(
        boxes,
        scores,
        types,
        np.array([FOREGROUND_ONLY in marks for marks in cues], bool),
        np.empty(len(boxes), bool),
        np.array([SIMULATION_ONLY in marks for marks in cues], bool),
        classes,
        *(_detail(detections, name, len(columns)) for name, columns in DETAIL_COLUMNS.items()),
    )
    width, height = (not static_platform and detections.image_size) or (math.inf, math.inf)
    good = _screen(found, float(start_score), float(width), float(height))
    return found if all(good.tolist()) else Found(*(values[good] for values in found))


@exact_kernel
def _screen(
    found: Found, start_score: float, frame_width: float, frame_height: float
) -> np.ndarray:
    """Bring the scores within 0 to 1, mark the strong boxes, and return which are usable."""
    good = np.zeros(len(found.boxes), np.bool_)
    for n in range(len(good)):
        box = found.boxes[n]
        width, height = box[2] - box[0], box[3] - box[1]
        total = width + height + found.scores[n]
        for probability in found.types[n]:
            total += probability
        good[n] = width > 0 and height > 0 and math.isfinite(total)
        found.scores[n] = min(max(found.scores[n], 0.0), 1.0)
        wide = width > max(BONNET_SHARE * frame_width, BONNET_ASPECT * height)
        bonnet = wide and box[3] >= BONNET_FOOT * frame_height
        found.strong[n] = found.scores[n] >= start_score and not (
            found.foreground_only[n] or bonnet
        )
    return good


def _detail(detections: Detections, name: str, columns: int) -> np.ndarray:
    given, shape = getattr(detections, name), (len(detections.boxes), columns)
    if given is None:
        return _UNKNOWN[columns][: shape[0]]
    if np.shape(given) != shape:
        raise InputError(f"`{name}` needs {columns} values for each box")
    return np.array(given, float, order="C")
