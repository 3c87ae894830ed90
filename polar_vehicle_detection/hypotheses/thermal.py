"""The thermal cue."""

from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.hypotheses.regions import hypothesis_from_confidence
from polar_vehicle_detection.hypotheses.thresholds import ThresholdSettings, threshold
from polar_vehicle_detection.stamped import Frame, Hypothesis

CUE = "thermal"


class ThermalSettings(ThresholdSettings):
    """Settings of the thermal cue."""


class ThermalCue:
    def __init__(self, settings: ThermalSettings) -> None:
        self.settings = settings

    def process(self, frame: Frame, camera: Camera) -> Hypothesis:
        size = (frame.pixels.shape[1], frame.pixels.shape[0])
        if frame.pixels.min() == frame.pixels.max():
            return Hypothesis.blind(frame.stamp_ns, CUE, size, "no thermal contrast")
        marks = threshold(frame.pixels, self.settings)
        return hypothesis_from_confidence(frame.stamp_ns, CUE, size, marks)
