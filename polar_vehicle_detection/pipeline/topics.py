"""The graph's topics: their names, what they carry, and where a rig puts them in ROS."""

from dataclasses import dataclass

from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.stamped import (
    Detections,
    Fix,
    Frame,
    Hypothesis,
    Markers,
    Odometry,
    StokesFrame,
    Tracks,
)

ODOMETRY, FIX = "odom", "fix"
FUSED, DETECTIONS, TRACKS = "hypotheses/fused", "detections", "tracks"
MARKERS, OVERLAY = "markers", "overlay"
STOKES_PICTURES = ("intensity", "dolp", "aolp", "false_color")
COMPRESSED = "/compressed"

_KINDS: dict[str, type] = {
    ODOMETRY: Odometry,
    FIX: Fix,
    DETECTIONS: Detections,
    TRACKS: Tracks,
    MARKERS: Markers,
    "camera_info": Calibration,
    "stokes": StokesFrame,
}


def raw(camera: str) -> str:
    return f"{camera}/image_raw"


def camera_info(camera: str) -> str:
    return f"{camera}/camera_info"


def stokes(camera: str) -> str:
    return f"{camera}/stokes"


def hypotheses(cue: str) -> str:
    return f"hypotheses/{cue}"


def picture(rig: Rig, camera: str) -> str:
    """Return the topic of a camera's grey picture."""
    return f"{camera}/intensity" if rig.cameras[camera].kind == "polarimeter" else raw(camera)


def kind_of(topic: str) -> type:
    if topic.startswith(hypotheses("")):
        return Hypothesis
    return _KINDS.get(topic.rpartition("/")[2], Frame)


def info_beside(image_topic: str) -> str:
    """Return the camera_info topic of an image topic, by image_transport's convention."""
    namespace, slash, _ = image_topic.removesuffix(COMPRESSED).rpartition("/")
    return f"{namespace}{slash}camera_info"


@dataclass(frozen=True)
class Input:
    ros_name: str
    frame_id: str


def inputs(rig: Rig) -> dict[str, Input]:
    """Return the topics that come from outside the graph."""
    found = {ODOMETRY: Input(rig.odometry_topic, "odom"), FIX: Input(rig.fix_topic, rig.base_frame)}
    for name, camera in rig.cameras.items():
        image_topic, frame_id = camera.topic or raw(name), rig.optical_frame(name)
        found[camera_info(name)] = Input(info_beside(image_topic), frame_id)
        found[raw(name)] = Input(image_topic, frame_id)
    return found
