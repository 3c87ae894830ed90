"""Which stages a rig needs, and how they connect. ROS and offline runs both start from here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.pipeline import steps, topics
from polar_vehicle_detection.pipeline.cues import CUES, Cue, polar_camera
from polar_vehicle_detection.pipeline.pairing import Wait
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.steps import Companions, Outputs

Step = Callable[[Any, Companions], Outputs]


@dataclass(frozen=True)
class Stage:
    name: str  # of its node, and of its section in the rig file
    build: Callable[[Rig], Step]
    lead: str  # it runs once for each item of this topic
    companions: Mapping[str, Wait]
    outputs: Mapping[str, str]  # each topic's frame id
    # In one process the other stages share a thread, as many threads would fight for Python.
    is_slow: bool = False
    may_rest: bool = False  # if it cannot keep up anyway


def stages(rig: Rig) -> list[Stage]:
    """Return the rig's stages, each after those that it reads."""
    cues = cue_cameras(rig)
    if not cues and rig.recognition.method in ("candidates", "regions"):
        raise InputError(
            f"`recognition.method: {rig.recognition.method}` needs a cue, and none of `cues` can "
            "run here; `foreground` needs `platform: static`, and it and `motion` need a sequence"
        )
    found = []
    if polarimeter := polar_camera(rig):
        written = [f"{polarimeter}/{name}" for name in ("stokes", *topics.STOKES_PICTURES)]
        outputs = dict.fromkeys(written, rig.optical_frame(polarimeter))
        build = partial(steps.StokesStep, camera=polarimeter)
        found.append(Stage("stokes", build, topics.raw(polarimeter), {}, outputs))
    found += [_cue_stage(rig, cue, cues[cue.name]) for cue in CUES if cue.name in cues]

    picture, optical = topics.picture(rig, rig.primary), rig.optical_frame(rig.primary)
    lenses = {topics.camera_info(name): Wait.TIMELESS for name in rig.cameras}
    platform = {topics.camera_info(rig.primary): Wait.TIMELESS, topics.ODOMETRY: Wait.IF_DUE}
    opinions = {
        topics.hypotheses(cue): Wait.SAME_FRAME if camera == rig.primary else Wait.IF_DUE
        for cue, camera in cues.items()
    }
    fusion = partial(steps.FusionStep, cue_cameras=cues)
    to_recognise = {topics.FUSED: Wait.SAME_FRAME}
    if polarimeter == rig.primary:
        to_recognise[topics.stokes(rig.primary)] = Wait.SAME_FRAME
    tracker = partial(steps.TrackerStep, ids=steps.TrackIds())
    to_track = platform | {topics.FIX: Wait.NEVER, topics.DETECTIONS: Wait.UNTIL_NEXT_LEAD}
    if rig.tracker.needs_frames:
        to_track[picture] = Wait.SAME_FRAME
    return [
        *found,
        Stage("fusion", fusion, picture, lenses | opinions, {topics.FUSED: optical}),
        Stage(
            "recognition",
            steps.RecognitionStep,
            picture,
            to_recognise,
            {topics.DETECTIONS: optical},
            is_slow=True,
            may_rest=True,
        ),
        Stage("tracker", tracker, topics.FUSED, to_track, {topics.TRACKS: rig.base_frame}),
        Stage(
            "display",
            steps.DisplayStep,
            topics.TRACKS,
            platform | {picture: Wait.SAME_FRAME},
            {topics.MARKERS: rig.base_frame, topics.OVERLAY: optical},
            is_slow=True,
        ),
    ]


def cue_cameras(rig: Rig) -> dict[str, str]:
    """Return the camera of each cue that runs."""
    names = [cue.name for cue in CUES]
    for name in rig.cues or ():
        if name not in names:
            raise InputError(f"`cues` holds {name!r}, which is not one of {', '.join(names)}")
    return {
        cue.name: camera
        for cue in CUES
        if (camera := cue.camera(rig)) and (rig.cues is None or cue.name in rig.cues)
    }


def _cue_stage(rig: Rig, cue: Cue, camera: str) -> Stage:
    companions = {topics.camera_info(camera): Wait.TIMELESS}
    if "odometry" in cue.takes:
        companions[topics.ODOMETRY] = Wait.IF_DUE
    return Stage(
        cue.stage,
        partial(steps.CueStep, cue=cue, camera=camera),
        topics.stokes(camera) if cue.reads_stokes else topics.picture(rig, camera),
        companions,
        {topics.hypotheses(cue.name): rig.optical_frame(camera)},
        cue.is_slow,
    )
