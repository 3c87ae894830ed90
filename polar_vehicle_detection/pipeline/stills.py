"""Recognition of pictures that have nothing to do with one another."""

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.cues import CUES
from polar_vehicle_detection.pipeline.graph import detection_stages
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.scheduler import Scheduler
from polar_vehicle_detection.stamped import Detections, Frame, Stamped


class StillRecognition:
    """The stages of the rig's primary camera, with the cues that can judge one frame alone."""

    def __init__(self, rig: Rig) -> None:
        still = [cue.name for cue in CUES if cue.traits.by_appearance]
        cues = tuple(cue for cue in still if rig.cues is None or cue in rig.cues)
        camera = rig.cameras[rig.primary]
        rig = rig.model_copy(update={"cameras": {rig.primary: camera}, "cues": cues})
        self._topic, self._results = topics.raw(rig.primary), dict[str, Stamped]()
        self._scheduler = Scheduler(
            rig, detection_stages(rig), self._results.__setitem__, topics.DETECTIONS.__eq__
        )

    def process(self, frame: Frame) -> Detections:
        self._scheduler.forget()
        self._scheduler.push(self._topic, frame)
        self._scheduler.run_ready(give_up=True)
        found = self._results.pop(topics.DETECTIONS, None)
        if not isinstance(found, Detections):
            raise InputError("the picture is too small")
        return found
