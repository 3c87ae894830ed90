"""One camera's folder or video, read as its section of the rig says."""

from pathlib import Path

from polar_vehicle_detection.geometry.upright import quarter_turns
from polar_vehicle_detection.io.calibration.lens import read_intrinsics
from polar_vehicle_detection.io.frames.polarimeter import open_polarimeter_frames
from polar_vehicle_detection.io.frames.sources import Frames, open_frames
from polar_vehicle_detection.pipeline.rig import Rig, load_rig
from polar_vehicle_detection.pipeline.rig.cameras import CameraSettings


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


def one_camera_rig(path: Path | None, topic: str | None) -> Rig:
    """Return a rig's first camera alone or, with no file, a thermal one. It reads `topic`."""
    rig = load_rig(path) if path else Rig.model_validate({"cameras": {"lwir": {"kind": "thermal"}}})
    camera = rig.cameras[rig.primary]
    camera = camera.model_copy(update={"topic": topic}) if topic else camera
    return rig.model_copy(update={"cameras": {rig.primary: camera}})
