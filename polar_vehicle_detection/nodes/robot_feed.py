"""Listens for what a robot says of itself, and only for as long as that is needed."""

import hashlib
import importlib.util
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.qos import DurabilityPolicy
from rclpy.serialization import deserialize_message, serialize_message

from polar_vehicle_detection.atomic import whole_file
from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.io.messages.decoding import CAMERA_INFO, decode_camera_info
from polar_vehicle_detection.nodes.conversions import message_class, to_message
from polar_vehicle_detection.nodes.rig_node import RigNode
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.robot import Robot
from polar_vehicle_detection.runs.locks import runtime_folder

TICK_S = 0.25
# /tf can bring hundreds of messages a second. This long after the first frame, it has told all.
TF_PATIENCE_S = 10.0


def has_tf() -> bool:
    return importlib.util.find_spec("tf2_msgs") is not None


class RobotFeed:
    """`push` leads to `robot`. `read` holds the topics that it already gets in another way."""

    def __init__(
        self, node: RigNode, robot: Robot, push: Callable[[str, Any], object], read: Collection[str]
    ) -> None:
        self._node, self._robot, self._push = node, robot, push
        cameras = node.rig.cameras
        # One message of each gives its frame's name.
        sensors: list[topics.Topic] = [*map(topics.raw, cameras), topics.ODOMETRY]
        unread = [one for one in sensors if one not in read]
        self._samples = {str(topic): node.read(topic, push, depth=1) for topic in unread}
        self._lensless = [name for name in cameras if topics.camera_info(name) in read]
        self._kept: dict[str, object] = dict.fromkeys(self._lensless)
        self._tf, self._tf_s = None, 0.0
        if has_tf():
            node.read(topics.TF_STATIC, push, depth=100, latched=True)
            self._tf = node.read(topics.TF, push, depth=100)
        node.create_timer(TICK_S, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _tick(self) -> None:
        node, robot = self._node, self._robot
        for topic in self._samples.keys() & robot.heard:
            node.destroy_subscription(self._samples.pop(topic))
        self._tf_s += TICK_S * (topics.raw(node.rig.primary) in robot.heard)
        if self._tf and self._tf_s > TF_PATIENCE_S and not robot.has_moving_mounts:
            node.destroy_subscription(self._tf)
            self._tf = None
        for camera in self._kept:
            if lens := robot.lenses.get(camera):
                self._keep(camera, lens)
            elif camera in self._lensless:
                self._look_for_lens(camera)

    def _look_for_lens(self, camera: str) -> None:
        """A latched subscription would make every other kind of publisher log a warning."""
        topic = topics.camera_info(camera)
        publishers = self._publishers(topic)
        if any(
            one.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for one in publishers
        ):
            self._node.read(topic, self._push, latched=True)
            self._lensless.remove(camera)
            return
        with suppress(OSError):
            driver, _, content = self._file(camera).read_bytes().partition(b"\n")
            if driver == self._driver(camera):
                message = deserialize_message(content, message_class(CAMERA_INFO))
                self._push(topic, decode_camera_info(message, topic))

    def _keep(self, camera: str, lens: Calibration) -> None:
        """Some drivers send CameraInfo once. It is kept for a restart, while that driver lives."""
        known = lens.intrinsics, lens.rectified
        if known != self._kept[camera] and (driver := self._driver(camera)):
            self._kept[camera] = known
            with suppress(OSError), whole_file(self._file(camera)) as draft:
                draft.write_bytes(driver + b"\n" + serialize_message(to_message(lens, "")))

    def _publishers(self, topic: topics.Topic) -> list[Any]:
        name = self._node.resolve_topic_name(self._node.ros_name(topic))
        return list(self._node.get_publishers_info_by_topic(name))

    def _driver(self, camera: str) -> bytes:
        """Return what identifies the running publishers of the camera's images."""
        ids = sorted(bytes(one.endpoint_gid) for one in self._publishers(topics.raw(camera)))
        return b"".join(ids).hex().encode()

    def _file(self, camera: str) -> Path:
        name = self._node.resolve_topic_name(self._node.ros_name(topics.camera_info(camera)))
        place = f"{os.environ.get('ROS_DOMAIN_ID', '0')}{name}"
        return runtime_folder() / f"{hashlib.sha256(place.encode()).hexdigest()[:32]}.lens"
