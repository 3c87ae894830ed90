"""A first look at any input, recorded or live: one clear picture, and a stretch of its traffic."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.feed import Feed, live_rig
from polar_vehicle_detection.pipeline.graph import stages
from polar_vehicle_detection.pipeline.offline import run_stages
from polar_vehicle_detection.pipeline.recording import Recording, title_of
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.stages.tracker import TrackerStage
from polar_vehicle_detection.site.stage import MAX_GAP_S
from polar_vehicle_detection.stamped import NS_PER_S, Tracks

# A picture is taken after the first moments, in which a camera may still be finding its gain.
PICTURE_S = 0.3


@dataclass
class Look:
    title: str
    picture: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    calibration: Calibration | None = None  # the primary camera's CameraInfo
    tracks: list[Tracks] = field(default_factory=list)

    @property
    def size(self) -> tuple[int, int]:
        return self.picture.shape[1], self.picture.shape[0]


def without_geometry(rig: Rig) -> Rig:
    """Return a static rig, less what an earlier ground calibration found."""
    camera = rig.cameras[rig.primary].model_copy(update={"mount": None, "field_of_view_deg": None})
    cameras = rig.cameras | {rig.primary: camera}
    return rig.model_copy(update={"platform": "static", "cameras": cameras})


def look_at(sources: Sequence[str], rig: Rig, traffic_s: float | None = None) -> Look:
    """Return the primary camera's picture, and the tracks of `traffic_s` seconds if it is given."""
    live = live_rig(sources, rig)
    rig, feed = live or rig, live and Feed(live)
    look = Look(feed.title if feed else title_of(sources))
    picture, info = topics.picture(rig, rig.primary), topics.camera_info(rig.primary)

    chosen = [stage for stage in stages(rig) if stage.name not in ("site", "display")]
    chosen = chosen if traffic_s else [stage for stage in chosen if picture in stage.outputs]
    # The warning that tracks are 2D would tell the user to do what they are doing.
    logging.getLogger(TrackerStage.__module__).setLevel(logging.ERROR)
    watched_s, last_ns = 0.0, None
    with closing(feed.items() if feed else (item for item in Recording(sources, rig))) as items:
        for topic, item in run_stages(rig, chosen, items, (picture, info, topics.TRACKS)):
            if topic == topics.TRACKS:
                look.tracks.append(item)
            elif topic == info:
                look.calibration = item
            elif not item.fault:
                if last_ns is not None:  # The first run after an install stops to compile.
                    watched_s += min(abs(item.stamp_ns - last_ns) / NS_PER_S, MAX_GAP_S)
                look.picture, last_ns = item.pixels, item.stamp_ns
                if watched_s >= (traffic_s or PICTURE_S):
                    break
    if not look.picture.size:
        raise InputError(f"{look.title} holds no readable frame of the camera `{rig.primary}`")
    return look
