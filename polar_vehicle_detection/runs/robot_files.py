"""What makes a run's results stand alone: the rig as it was used, and the robot in its bag."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from polar_vehicle_detection.atomic import whole_file
from polar_vehicle_detection.geometry.camera import Camera, Intrinsics
from polar_vehicle_detection.geometry.frames import moved, raised
from polar_vehicle_detection.io.bags.writer import BagWriter
from polar_vehicle_detection.io.calibration.lens import write_intrinsics
from polar_vehicle_detection.io.tables.results import TracksWriter
from polar_vehicle_detection.io.yaml_file import yaml_text
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.graph import frame_ids
from polar_vehicle_detection.pipeline.rig import Rig, load_rig
from polar_vehicle_detection.pipeline.rig.cameras import CameraSettings
from polar_vehicle_detection.runs.frame_index import FrameIndex
from polar_vehicle_detection.stamped import Link, Tracks, Transforms

RIG_USED, LENS_USED, TRACKS_ODOM_CSV = "rig_used.yaml", "lens_used.yaml", "tracks_odom.csv"
ROBOT_TOPICS = (topics.TRACKS_ODOM, topics.BASE_ODOM, topics.TRACKS_CAMERA_INFO)


class RobotFiles(ExitStack):
    """A context manager that takes the same items as the run's folder."""

    def __init__(self, folder: Path, rig: Rig, bag: BagWriter, index: FrameIndex) -> None:
        super().__init__()
        self._folder, self._bag, self._index = folder, bag, index
        self._lens: Intrinsics | None = None
        self._odom_tracks: TracksWriter | None = None
        (folder / TRACKS_ODOM_CSV).unlink(missing_ok=True)
        self.write(topics.RIG, rig)

    def write(self, topic: str, item: Any) -> None:
        if topic == topics.RIG:
            self.rig, self.frame_ids, self._is_saved = item, frame_ids(item), False
            return
        rig = self.rig
        if topic == topics.TRACKS_CAMERA_INFO:
            self._bag.write(topics.camera_info(rig.primary), item, self.frame_ids[topic])
            if not self._is_saved:
                self._bag.write(topics.TF_STATIC, Transforms(item.stamp_ns, _mounts(rig)), "")
            if not self._is_saved or item.intrinsics != self._lens:
                self._lens, self._is_saved = item.intrinsics, True
                self._save_rig()
        elif topic == topics.BASE_ODOM:
            link = Link(rig.odometry_frame, rig.base_frame, item.pose)
            self._bag.write(topics.TF, Transforms(item.stamp_ns, (link,)), "")
        elif topic == topics.TRACKS_ODOM:
            self._bag.write(topic, item, self.frame_ids[topic])
            path = self._folder / TRACKS_ODOM_CSV
            self._odom_tracks = self._odom_tracks or self.enter_context(TracksWriter(path))
            self._odom_tracks.write(self._index.find(item.stamp_ns).number, item)
        elif topic == topics.OVERLAY:
            self._bag.write_jpeg(topic + topics.COMPRESSED, item, self.frame_ids[topic])

    def replace_tracks(self, frames: Mapping[int, Tracks], poses: Mapping[int, np.ndarray]) -> None:
        """After closing. Both the tracks and the base's poses are by frame number."""
        if poses:
            with whole_file(self._folder / TRACKS_ODOM_CSV) as draft, TracksWriter(draft) as writer:
                for number, pose in poses.items():
                    writer.write(number, moved(frames[number], pose))

    def _save_rig(self) -> None:
        rig = self.rig
        content = rig.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        camera = rig.cameras[rig.primary]
        # With a driver, the rig's lens is that of the whole sensor, and this one is not.
        if self._lens and not (camera.camera_info or camera.driver):
            write_intrinsics(self._folder / LENS_USED, self._lens)
            content["cameras"][rig.primary]["camera_info"] = LENS_USED
        heading = "# The rig as this run used it, with what TF and CameraInfo added.\n"
        with whole_file(self._folder / RIG_USED) as draft:
            draft.write_text(heading + yaml_text(content), encoding="utf-8")


def _mounts(rig: Rig) -> tuple[Link, ...]:
    """A first camera with no mount is where the tracker takes it to be: level, at the origin."""
    base_from_road = raised(-(rig.base_height_m or 0))
    return tuple(
        Link(rig.base_frame, frame, base_from_road @ Camera(None, camera.mount).base_from_optical)
        for name, camera in rig.cameras.items()
        if (camera.mount or name == rig.primary)
        and (frame := rig.optical_frame(name)) != rig.base_frame
    )


def completed_by_run(rig: Rig, detections: Path) -> Rig:
    """Give the first camera the lens and mount that it lacks, from the run that found the boxes."""
    path = detections.with_name(RIG_USED)
    if not path.is_file():
        return rig
    given: CameraSettings = rig.cameras[rig.primary]
    used_rig = load_rig(path)
    if used_rig.primary != rig.primary:
        return rig
    used, found, facts = used_rig.cameras[rig.primary], dict[str, Any](), dict[str, Any]()
    is_its_lens = given.focal_length_mm in (None, used.focal_length_mm)
    if is_its_lens and not (given.camera_info or given.field_of_view_deg):
        found["camera_info"] = used.camera_info
    if given.mount is None and used.mount:
        found["mount"], facts["base_height_m"] = used.mount, used_rig.base_height_m
    cameras = rig.cameras | {rig.primary: given.model_copy(update=found)}
    return rig.model_copy(update=facts | {"cameras": cameras})
