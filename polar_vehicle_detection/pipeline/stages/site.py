"""Tracks to events at the site's lines and zones."""

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.pairing import Wait
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.stages.base import Inputs, Outputs, Stage
from polar_vehicle_detection.site.stage import Site
from polar_vehicle_detection.stamped import Tracks


class SiteStage(Stage[Tracks]):
    def __init__(self, rig: Rig) -> None:
        self._info = topics.camera_info(rig.primary)
        companions: dict[topics.Topic, Wait] = {self._info: Wait.TIMELESS}
        super().__init__("site", topics.TRACKS, companions, {topics.EVENTS: rig.base_frame})

    def start(self, rig: Rig) -> None:
        self._site, self._has_lens = Site(rig.site, rig.origin), rig.cameras[rig.primary].has_lens
        self._on_road = [name for name, place in rig.site.places.items() if place.px is None]

    def process(self, tracks: Tracks, inputs: Inputs, outputs: Outputs) -> None:
        info = inputs.get(self._info)
        if self._on_road and not (self._has_lens or (info and info.intrinsics)):
            raise InputError(
                f"`{self._on_road[0]}` is on the road, but the camera has no lens; "
                "run `pvd calibrate ground`, or give its points as `px`"
            )
        outputs.put(topics.EVENTS, self._site.update(tracks))
