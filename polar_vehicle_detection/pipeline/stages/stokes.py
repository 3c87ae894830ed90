"""A polarimeter's frames to Stokes images, and to pictures of them."""

from dataclasses import replace

import numpy as np

from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.rig.cameras import load_polarimeter
from polar_vehicle_detection.pipeline.stages.base import Inputs, Outputs, Stage
from polar_vehicle_detection.polarimetry import pictures
from polar_vehicle_detection.polarimetry.stage import StokesStage
from polar_vehicle_detection.stamped import Frame, StokesFrame

PICTURES = {
    "intensity": lambda stokes: stokes.i,
    "dolp": pictures.dolp,
    "aolp": pictures.aolp,
    "false_color": pictures.false_color,
}


class PolarimeterStage(Stage[Frame]):
    def __init__(self, rig: Rig, camera: str) -> None:
        self._camera = camera
        self._pictures = {topics.image(camera, name): draw for name, draw in PICTURES.items()}
        written: list[topics.Topic] = [topics.stokes(camera), *self._pictures]
        outputs = dict.fromkeys(written, rig.optical_frame(camera))
        super().__init__("stokes", topics.raw(camera), {}, outputs)

    def start(self, rig: Rig) -> None:
        camera = rig.cameras[self._camera]
        self._stokes = StokesStage(rig.stokes, *load_polarimeter(camera), camera.format)
        self._last: tuple[np.ndarray, StokesFrame] | None = None

    def process(self, frame: Frame, _: Inputs, outputs: Outputs) -> None:
        is_copy = self._last is not None and self._last[0] is frame.pixels and not frame.fault
        if self._last and is_copy:
            stokes = self._last[1]
        elif frame.fault:
            zero = np.zeros(frame.size[::-1], np.float32)
            stokes = StokesFrame(frame.stamp_ns, zero, zero, zero, zero > 0, zero[:1, :1])
        else:
            stokes = self._stokes.process(frame)
        if frame.symptom:  # A spoilt mosaic still gives its intensity, but no polarisation.
            zero = np.zeros_like(stokes.i)
            stokes = replace(stokes, q=zero, u=zero, valid=zero > 0)
        if not is_copy:  # The pictures alone keep the tracker at the camera's rate.
            self._last = None if frame.fault else (frame.pixels, stokes)
            outputs.put(topics.stokes(self._camera), stokes)
        for topic, draw in self._pictures.items():
            if outputs.is_read(topic):
                outputs.put(
                    topic,
                    Frame(frame.stamp_ns, draw(stokes), time_is_guessed=frame.time_is_guessed),
                )
