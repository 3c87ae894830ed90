"""Recognition of pictures that have nothing to do with one another."""

from dataclasses import replace

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.cues import CUES
from polar_vehicle_detection.pipeline.graph import stages
from polar_vehicle_detection.pipeline.intake import FrameCheck, Intake
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.stamped import Detections, Frame


class StillRecognition:
    """The stages of the rig's primary camera, up to recognition."""

    def __init__(self, rig: Rig) -> None:
        still = [cue.name for cue in CUES if cue.traits.by_appearance]
        cues = tuple(cue for cue in still if rig.cues is None or cue in rig.cues)
        camera = rig.cameras[rig.primary]
        self._rig = rig.model_copy(update={"cameras": {rig.primary: camera}, "cues": cues})
        self._stages = [s for s in stages(self._rig) if s.name not in ("tracker", "display")]
        self._recognition = self._stages[-1].build(self._rig)
        self._intake = Intake(self._rig)

    def process(self, frame: Frame) -> Detections:
        rig = self._rig
        admitted = FrameCheck(rig.cameras[rig.primary]).admit(frame)
        if admitted is None:
            raise InputError("the picture is too small")
        self._intake.look_at(topics.raw(rig.primary), admitted, frame.pixels)
        items = {topics.raw(rig.primary): admitted}
        for stage in self._stages:
            # The earlier stages learn from frame to frame, so each picture gets new ones.
            step = self._recognition if stage is self._stages[-1] else stage.build(rig)
            lead = items[stage.lead]
            if callable(lead):
                lead = items[stage.lead] = replace(lead(), fault=admitted.fault)
            items |= step(lead, {topic: items.get(topic) for topic in stage.companions})
        return items[topics.DETECTIONS]  # type: ignore[return-value]
