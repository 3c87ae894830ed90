"""Multi-scale sliding windows (thesis 5.1.1), with non-maximum suppression."""

import numpy as np
from pydantic import Field, PositiveFloat

from polar_vehicle_detection.geometry.boxes import suppress_overlaps
from polar_vehicle_detection.recognition.windows import Planes, WindowClassifier
from polar_vehicle_detection.settings import Settings


class SlidingSettings(Settings):
    """The defaults are the thesis's: squares of 30 to 202 px, in steps of 0.3 of their side."""

    min_height_px: int = Field(30, ge=8, description="The height of the smallest window.")
    octaves: int = Field(3, ge=1, le=8, description="How many times the window's size doubles.")
    scales_per_octave: int = Field(4, ge=1, le=16, description="Window sizes in each octave.")
    step_share: float = Field(0.3, ge=0.05, le=1, description="The step, as a share of the side.")
    aspects: tuple[PositiveFloat, ...] = Field(
        (1.0,), min_length=1, description="The windows' widths over their heights."
    )
    min_score: float = Field(0.5, ge=0, le=1, description="The least probability of a vehicle.")
    max_overlap: float = Field(
        0.3, ge=0, le=1, description="A window is dropped above this IoU with a better one."
    )


def sliding_boxes(image_size: tuple[int, int], settings: SlidingSettings) -> np.ndarray:
    """Return every window that lies inside a picture, as (N, 4), smallest first."""
    boxes = [np.empty((0, 4))]
    for level in range(settings.octaves * settings.scales_per_octave):
        height = settings.min_height_px * 2 ** (level / settings.scales_per_octave)
        for aspect in settings.aspects:
            size = np.array([height * aspect, height])
            spans = zip(image_size - size + 1e-6, size * settings.step_share, strict=True)
            x, y = np.meshgrid(*(np.arange(0, room, step) for room, step in spans))
            corners = np.column_stack([x.ravel(), y.ravel()])
            boxes.append(np.hstack([corners, corners + size]))
    return np.vstack(boxes)


def search(
    classifier: WindowClassifier, planes: Planes, settings: SlidingSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, 4) windows that hold a vehicle, and their probabilities, best first."""
    boxes = sliding_boxes(planes.size, settings)
    scores = classifier.probabilities(planes, boxes)[:, classifier.classes.index("vehicle")]
    likely = scores >= settings.min_score
    boxes, scores = boxes[likely], scores[likely]
    kept = suppress_overlaps(boxes, scores, settings.max_overlap)
    return boxes[kept], scores[kept]
