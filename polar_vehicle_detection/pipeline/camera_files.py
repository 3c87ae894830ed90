"""One camera's folder or video, read as its section of the rig says."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.geometry.range import intrinsics_from_lens
from polar_vehicle_detection.geometry.upright import quarter_turns
from polar_vehicle_detection.io.calibration.lens import read_intrinsics
from polar_vehicle_detection.io.frames.polarimeter import open_polarimeter_frames
from polar_vehicle_detection.io.frames.sources import Frames, open_frames
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.rig import Rig, load_rig
from polar_vehicle_detection.pipeline.rig.cameras import CameraSettings
from polar_vehicle_detection.pipeline.topics import Message


def open_camera(path: Path, camera: CameraSettings, as_stills: bool = False) -> Frames:
    """Where the rig itself says that the pictures are turned or stretched, they come as stored."""
    if camera.kind == "polarimeter":
        return open_polarimeter_frames(
            path, camera.format, camera.rate_hz, camera.layout, as_stills=as_stills
        )
    lens = read_intrinsics(camera.camera_info) if camera.camera_info else None
    return open_frames(
        path,
        camera.rate_hz,
        as_stored=bool(quarter_turns(camera.mount)),
        calibrated_size=lens.size if lens else None,
        as_stills=as_stills,
    )


def has_turned_lens(camera: CameraSettings, frames: Frames) -> bool:
    """Say whether the rig gives the sensor's width, and the file shows the sensor on its side."""
    return bool(frames.is_transposed and camera.focal_length_mm)


def camera_messages(rig: Rig, name: str, frames: Frames) -> Iterator[Message]:
    camera = rig.cameras[name]
    for frame in frames:
        if has_turned_lens(camera, frames) and frame.pixels.size:
            assert camera.focal_length_mm and camera.sensor_width_mm
            size = (frame.size[0], frame.size[1] - sum(camera.cut_rows))
            width_mm = camera.sensor_width_mm * size[0] / max(frame.size)  # of its longer side
            lens = intrinsics_from_lens(camera.focal_length_mm, width_mm, size)
            yield topics.camera_info(name), Calibration(frame.stamp_ns, lens)
        holds = frame.may_hold_still and rig.platform == "static"  # Only a mast's scene is quiet.
        frame = replace(frame, time_is_guessed=frames.times_are_guessed, may_hold_still=holds)
        yield topics.raw(name), frame


def one_camera_rig(path: Path | None, topic: str | None) -> Rig:
    """Return a rig's first camera alone or, with no file, a thermal one. It reads `topic`."""
    rig = load_rig(path) if path else Rig.model_validate({"cameras": {"lwir": {"kind": "thermal"}}})
    camera = rig.cameras[rig.primary]
    camera = camera.model_copy(update={"topic": topic}) if topic else camera
    return rig.model_copy(update={"cameras": {rig.primary: camera}})
