"""The polarimetric cue."""

from typing import Literal

import numpy as np
from pydantic import Field

from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.hypotheses.regions import hypothesis_from_confidence
from polar_vehicle_detection.hypotheses.thresholds import ThresholdSettings, threshold
from polar_vehicle_detection.stamped import Hypothesis, StokesFrame

CUE = "polar"


class PolarSettings(ThresholdSettings):
    """Settings of the polarimetric cue."""

    plane: Literal["q", "p"] = Field(
        "q",
        description="`global` and `local`: threshold -Q (roofs and bonnets have Q < 0), or the "
        "degree of polarisation.",
    )


def thresholded_plane(stokes: StokesFrame, plane: str) -> np.ndarray:
    """Return -Q, or P = sqrt(Q^2 + U^2) / I; zero at invalid pixels."""
    usable = stokes.valid.astype(bool)
    if plane == "q":
        return np.where(usable, -stokes.q, np.float32(0))
    polarised = np.hypot(stokes.q, stokes.u)
    return np.divide(
        polarised, stokes.i, out=np.zeros_like(polarised), where=usable & (stokes.i > 0)
    )


class PolarCue:
    def __init__(self, settings: PolarSettings) -> None:
        self.settings = settings

    def process(self, stokes: StokesFrame, camera: Camera) -> Hypothesis:
        size = (stokes.q.shape[1], stokes.q.shape[0])
        plane = thresholded_plane(stokes, self.settings.plane)
        if plane.min() == plane.max():
            return Hypothesis.blind(stokes.stamp_ns, CUE, size, "no polarimetric contrast")
        marks = threshold(plane, self.settings) * stokes.valid.astype(bool)
        return hypothesis_from_confidence(stokes.stamp_ns, CUE, size, marks)
