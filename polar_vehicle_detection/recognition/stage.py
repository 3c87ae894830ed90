"""The recognition stage: find vehicles, and weigh them against the fused cues."""

from typing import Literal

import numpy as np
from pydantic import Field

from polar_vehicle_detection.recognition.detector import WORKING_PIXELS, Detector
from polar_vehicle_detection.settings import ExistingFile, Settings
from polar_vehicle_detection.stamped import VEHICLE_TYPES, Detections, Frame, Hypothesis

# A cue supports a box if it marks this share of it.
SUPPORT_SHARE = 0.25


class RecognitionSettings(Settings):
    method: Literal["detector", "regions"] = Field(
        "detector",
        description="`detector` searches the whole frame; `regions` takes the fused regions as "
        "the detections, as the thesis does.",
    )
    min_score: float = Field(
        0.1, ge=0.01, le=1, description="The weakest box passed on. The tracker uses weak ones too."
    )
    detector_model: ExistingFile | None = Field(
        None, description="A model from `pvd train detector`, in place of the shipped one."
    )
    working_pixels: int = Field(
        WORKING_PIXELS,
        ge=64 * 64,
        le=4096 * 4096,
        description="Frames are scaled to this many pixels. More finds smaller vehicles, slower.",
    )
    providers: tuple[str, ...] = Field(
        ("CPUExecutionProvider",), min_length=1, description="ONNX Runtime's execution providers."
    )


class Recognition:
    def __init__(self, settings: RecognitionSettings) -> None:
        self._settings = settings
        self._detector = Detector(
            settings.detector_model, settings.providers, settings.working_pixels
        )

    def process(
        self, frame: Frame, fused: Hypothesis | None = None, ignore: np.ndarray | None = None
    ) -> Detections:
        """`ignore` is true at the pixels that never hold a vehicle."""
        if fused is None:
            fused = Hypothesis.blind(frame.stamp_ns, "fused", frame.size, "no cue")
        uses_regions = self._settings.method == "regions"
        blind = bool(frame.fault) or (uses_regions and not fused.alive)
        if blind:
            boxes, scores = np.empty((0, 4)), np.empty(0)
        elif uses_regions:
            boxes, scores = fused.regions, fused.region_scores
        else:
            boxes, scores = self._detector.detect(frame.pixels, self._settings.min_score)
        if ignore is not None:
            kept = [_under(ignore, box, frame.size).mean() < 0.5 for box in boxes]
            boxes, scores = boxes[kept], scores[kept]
        return Detections(
            frame.stamp_ns,
            frame.size,
            boxes,
            scores,
            np.full((len(boxes), len(VEHICLE_TYPES)), 1 / len(VEHICLE_TYPES)),
            tuple(_supporting_cues(fused, box) for box in boxes),
            fused.live_cues,
            blind,
        )


def _under(plane: np.ndarray, box: np.ndarray, image_size: tuple[int, int]) -> np.ndarray:
    """Return the part, never empty, of a full-frame `plane` of any resolution under `box`."""
    size = np.array(plane.shape[::-1])
    x1, y1 = np.clip(box[:2] * size / image_size, 0, size - 1).astype(int)
    x2, y2 = np.ceil(box[2:] * size / image_size).astype(int)
    return plane[y1 : max(y2, y1 + 1), x1 : max(x2, x1 + 1)]


def _supporting_cues(fused: Hypothesis, box: np.ndarray) -> tuple[str, ...]:
    if fused.support is None:
        return ()
    bits = _under(fused.support, box, fused.image_size)
    return tuple(
        cue
        for bit, cue in enumerate(fused.live_cues)
        if np.count_nonzero(bits & (1 << bit)) >= SUPPORT_SHARE * bits.size
    )
