"""The robot as it describes itself: TF and its messages' frames fill what the rig leaves out.

Stages work in a frame that has the base frame's axes, and its origin on the road below it.
"""

import logging
import re
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from polar_vehicle_detection.geometry import frames
from polar_vehicle_detection.geometry.camera import Calibration, Mount
from polar_vehicle_detection.geometry.platform_motion import PlatformMotion
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.stamped import RESTART_NS, Fix, Frame, Odometry, Stamped, Transforms

logger = logging.getLogger(__name__)

# REP 120 puts base_footprint on the ground. Names may have a prefix, as in robot1/base_link.
FOOTPRINT, BODY = re.compile(r"(.*[/_])?base_footprint"), re.compile(r"(.*[/_])?base(_link)?")
# A frame that a camera is not this far above is not on the road.
CAMERA_HEIGHTS_M = (0.3, 100.0)
# Where TF does not say how high the base is: its sigma, or a usual camera's height and sigma.
BASE_HEIGHT_SIGMA_M, USUAL_HEIGHT_M, USUAL_HEIGHT_SIGMA_M = 0.4, 1.5, 1.0
FRAMES_TO_HEAR_TF, SAMPLES_TO_CHANGE_SENSOR = 20, 100
DESCRIBED_KEYS = ("cameras", "base_frame", "base_height_m", "odometry_mount", "odometry_frame")


class Robot:
    """Watches a rig's inputs. `rig` is the given one, with all that they have told so far."""

    def __init__(self, rig: Rig, quiet: bool = False) -> None:
        self.rig = self._given = rig
        self.tree = frames.FrameTree()
        self.odometry_fault = ""
        self.heard: set[str] = set()  # topics
        self.height_sigma_m = 0.0  # of the base above the road
        self._camera_frames = {name: camera.frame_id or "" for name, camera in rig.cameras.items()}
        self._odometry_frames = ("", "")  # the fixed one, and the one on the robot
        self._camera_of: dict[str, str] = {
            topic(name): name for name in rig.cameras for topic in (topics.raw, topics.camera_info)
        }
        self.lenses: dict[str, Calibration] = {}
        self._moving: list[str] = []  # the cameras that TF joins to the base by a moving link
        self._motion, self._primary_ns = platform_motion(rig), 0
        self._logged, self._is_quiet = set[str](), quiet
        self._frames = self._strangers = 0  # the primary's; odometry in a row of another sensor
        self._lock = threading.Lock()

    def described(self, rig: Rig) -> Rig:
        """Return `rig`, whose stages' settings may have changed, with what the robot has told."""
        return rig.model_copy(update={key: getattr(self.rig, key) for key in DESCRIBED_KEYS})

    @property
    def has_moving_mounts(self) -> bool:
        return bool(self._moving)

    def admit(self, topic: str, item: Stamped) -> list[topics.Message]:
        """Return what the stages get for this item: odometry is the base's, and TF gives mounts."""
        with self._lock:
            self.heard.add(topic)
            if isinstance(item, Transforms):
                return list(self._link(item, topic == topics.TF_STATIC))
            if isinstance(item, Odometry) and topic == topics.ODOMETRY:
                odometry = self._odometry(item)
                return [(topic, odometry)] if odometry else []
            if isinstance(item, Fix) and (pose := self._on_road(item.frame_id)) is not None:
                return [(topic, replace(item, antenna_m=tuple(pose[:3, 3])))]
            camera = self._camera_of.get(topic)
            if camera and isinstance(item, Frame | Calibration):
                self._name_frame(camera, item.frame_id)
                if isinstance(item, Calibration):
                    is_rectified = self.rig.cameras[camera].is_rectified
                    self.lenses[camera] = item.as_rectified() if is_rectified else item
                    return [self._lens_and_mount(camera)]
                if camera == self.rig.primary:
                    self._count_frame(item.stamp_ns)
            return [(topic, item)]

    def _name_frame(self, camera: str, frame: str) -> None:
        """A camera's images and CameraInfo may name two frames. The one that TF has is taken."""
        known = self._camera_frames[camera]
        if frame in ("", known) or self._given.cameras[camera].frame_id:
            return
        if not known or (known not in self.tree and frame in self.tree):
            self._camera_frames[camera] = frame
            self._describe()

    def _count_frame(self, stamp_ns: int) -> None:
        if stamp_ns < self._primary_ns - RESTART_NS:
            self._motion.restart()
        self._primary_ns, self._frames = stamp_ns, self._frames + 1
        name = self.rig.primary
        if (
            self._frames == FRAMES_TO_HEAR_TF
            and self.tree.links
            and not self.rig.cameras[name].mount
        ):
            self._log_once(
                "mount",
                f"TF does not join the frame `{self._camera_frames[name]}` of the camera `{name}` "
                f"to `{self.rig.base_frame}`, so it has no mount; set its `frame_id` or `mount`",
            )

    def _odometry(self, sent: Odometry) -> Odometry | None:
        names = sent.frame_id, sent.child_frame_id
        self._strangers = 0 if names == self._odometry_frames else self._strangers + 1
        if self._strangers:
            # Of two sensors that share the topic, the first is kept for as long as it sends.
            if any(self._odometry_frames) and self._strangers < SAMPLES_TO_CHANGE_SENSOR:
                return None
            self._odometry_frames, self._strangers = names, 0
            self._describe()
            self._motion.restart()
        odometry = self._motion.admit(sent)
        if odometry is not None:
            fault = odometry.fault if self.rig.platform == "moving" else ""
            self.odometry_fault = fault and f"the odometry is not believed, as {fault}"
            if fault:
                self._log_once("odometry", f"{self.odometry_fault}. Velocities are relative")
        return odometry

    def _link(self, transforms: Transforms, is_static: bool) -> Iterator[topics.Message]:
        is_news = is_static or any(link.child not in self.tree.links for link in transforms.links)
        for link in transforms.links:
            self.tree.add(link, is_static)
        if is_news:
            self._describe()
        for camera in self._moving:
            yield self._lens_and_mount(camera)

    def _lens_and_mount(self, camera: str) -> topics.Message:
        lens = self.lenses.get(camera, Calibration(0, None))
        if (
            camera in self._moving
            and (pose := self._camera_pose(camera, self.rig.base_frame)) is not None
        ):
            settled = self.rig.cameras[camera].mount
            assert settled is not None
            now = frames.mount_of(frames.raised(self.rig.base_height_m or 0) @ pose)
            placed = {"xyz_m": now.xyz_m, "rpy_deg": now.rpy_deg}
            lens = replace(lens, mount=settled.model_copy(update=placed))
        return topics.camera_info(camera), lens

    def _describe(self) -> None:
        given, (fixed, child) = self._given, self._odometry_frames
        base = self._base_frame()
        height_m, self.height_sigma_m = self._base_height_m(base)
        facts: dict[str, Any] = {"base_frame": base, "base_height_m": height_m}
        lift, cameras, moving = frames.raised(height_m or 0), dict(given.cameras), []
        for name, camera in given.cameras.items():
            frame, found = self._camera_frames[name], dict[str, Any]()
            # A mount from the rig is published on TF under the rig's own name for the frame.
            if frame in self.tree or (frame and not (camera.mount and given.publish_tf)):
                found["frame_id"] = frame
            if camera.mount is None and (pose := self._camera_pose(name, base)) is not None:
                found["mount"] = _unsure(frames.mount_of(lift @ pose), self.height_sigma_m)
                if self.tree.rigid_root(frame) != self.tree.rigid_root(base):
                    moving.append(name)
            if name in self._moving and base == self.rig.base_frame:
                found["mount"] = self.rig.cameras[name].mount  # Its lens carries the newest.
            cameras[name] = camera.model_copy(update=found)
        if fixed and "odometry_frame" not in given.model_fields_set:
            facts["odometry_frame"] = fixed
        # A `base_frame` that only the rig knows lies under the robot's own base.
        body = base if base in self.tree else self.tree.find(child, BODY) or base
        if (pose := self.tree.pose(child or base, base)) is None:
            pose = self.tree.pose(child, body)
        if given.odometry_mount is None and pose is not None:
            is_base = np.allclose(lift @ pose, np.eye(4))
            facts["odometry_mount"] = None if is_base else frames.mount_of(lift @ pose)
        before, self._moving = self.rig, moving
        self.rig = given.model_copy(update=facts | {"cameras": cameras})
        if self.rig.odometry_mount != before.odometry_mount:
            self._motion = platform_motion(self.rig)

    def _base_frame(self) -> str:
        given, (fixed, child) = self._given, self._odometry_frames
        if "base_frame" in given.model_fields_set:
            if given.base_frame != fixed or given.platform == "static":
                return given.base_frame
            advice = "`tracks_odom` has the tracks in that frame"
            self._log_once("base", f"`base_frame: {fixed}` is not on the robot; {advice}")
        camera = self._camera_frames[given.primary]
        anchors = [one for one in (camera, child) if one in self.tree]
        anchors += [one for one in self.tree.frames if BODY.fullmatch(one)]
        if not (given.publish_tf and any(one.mount for one in given.cameras.values())):
            anchors.append(child)
        for anchor in anchors:
            for name in (FOOTPRINT, BODY):
                if base := self.tree.find(anchor, name):
                    return base
        # A mast's or a robot's own name for its base. But a driver's frames alone say nothing.
        root = self.tree.rigid_root(camera)
        pose = self.tree.pose(camera, root)
        if pose is not None and root != camera and pose[2, 3] >= CAMERA_HEIGHTS_M[0]:
            return root
        return str(Rig.model_fields["base_frame"].default)

    def _base_height_m(self, base: str) -> tuple[float | None, float]:
        """Return the base frame's height above the road, if there is any, and its sigma."""
        if self._given.base_height_m is not None:
            return self._given.base_height_m, 0.0
        footprint = self.tree.find(base, FOOTPRINT)
        if footprint and (pose := self.tree.pose(base, footprint)) is not None:
            return round(float(pose[2, 3]), 6) or None, 0.0
        pose = self._camera_pose(self._given.primary, base)
        if pose is not None and (mount := self._given.cameras[self._given.primary].mount):
            return round(mount.xyz_m[2] - float(pose[2, 3]), 6) or None, 0.0
        if pose is None or CAMERA_HEIGHTS_M[0] <= pose[2, 3] <= CAMERA_HEIGHTS_M[1]:
            return None, BASE_HEIGHT_SIGMA_M
        return round(USUAL_HEIGHT_M - float(pose[2, 3]), 6), USUAL_HEIGHT_SIGMA_M

    def _on_road(self, frame: str) -> np.ndarray | None:
        pose = self.tree.pose(frame, self.rig.base_frame)
        return None if pose is None else frames.raised(self.rig.base_height_m or 0) @ pose

    def _camera_pose(self, camera: str, base: str) -> np.ndarray | None:
        frame = self._camera_frames[camera]
        pose = self.tree.pose(frame, base) if frame != base else None
        return None if pose is None else frames.camera_body_pose(pose, frame)

    def _log_once(self, subject: str, message: str) -> None:
        if subject not in self._logged and not self._is_quiet:
            self._logged.add(subject)
            logger.warning("%s", message)


def platform_motion(rig: Rig) -> PlatformMotion:
    return PlatformMotion(frames.pose_of(rig.odometry_mount) if rig.odometry_mount else None)


def in_base_frame(tracks: frames.AnyTracks, rig: Rig) -> frames.AnyTracks:
    """The tracker's heights are above the road, which the base frame need not be on."""
    return frames.moved(tracks, frames.raised(-rig.base_height_m)) if rig.base_height_m else tracks


def geometry_of(rig: Rig) -> tuple[object, ...]:
    """Return all that the stages must start afresh for, if it changes."""
    return rig.base_height_m, rig.odometry_mount, *(one.mount for one in rig.cameras.values())


def _unsure(mount: Mount, sigma_m: float) -> Mount:
    return mount.model_copy(update={"height_sigma_m": sigma_m}) if sigma_m else mount
