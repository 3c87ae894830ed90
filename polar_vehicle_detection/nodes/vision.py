"""The optional node that republishes the tracks as vision_msgs."""

import threading

from polar_vehicle_detection.io.messages.vision import detections_2d, detections_3d
from polar_vehicle_detection.nodes.conversions import build_message, message_class
from polar_vehicle_detection.nodes.diagnostics import Health, Verdict, report_regularly
from polar_vehicle_detection.nodes.launch.processes import check_vision_msgs
from polar_vehicle_detection.nodes.rig_node import QUEUE_DEPTH, RigNode
from polar_vehicle_detection.nodes.robot_feed import RobotFeed
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.robot import Robot
from polar_vehicle_detection.stamped import Tracks

ARRAY_2D, ARRAY_3D = "vision_msgs/Detection2DArray", "vision_msgs/Detection3DArray"


class VisionNode(RigNode):
    def __init__(self, name: str, finished: threading.Event) -> None:
        super().__init__(name, finished)
        check_vision_msgs()
        self._withheld, self._is_blind = 0, False
        self._health = Health(self, name, self._verdict)
        self._flat = self.create_publisher(message_class(ARRAY_2D), "tracks_2d", QUEUE_DEPTH)
        self._solid = self.create_publisher(message_class(ARRAY_3D), "tracks_3d", QUEUE_DEPTH)
        self._robot = Robot(self.rig, quiet=True)
        RobotFeed(self, self._robot, self._robot.admit, ())
        self.read(topics.TRACKS, self._republish)
        report_regularly(self, [self._health])

    def _republish(self, _: str, tracks: Tracks) -> None:
        # These messages cannot say "blind", and an empty one would say "no vehicles".
        self._is_blind = tracks.blind
        if tracks.blind and not tracks.tracks:
            self._withheld += 1
            return
        rig = self._robot.rig
        flat = detections_2d(tracks, rig.optical_frame(rig.primary))
        self._flat.publish(build_message(ARRAY_2D, flat))
        solid = detections_3d(tracks, rig.base_frame)
        if solid["detections"] or not tracks.tracks:
            self._solid.publish(build_message(ARRAY_3D, solid))
        self._health.count(tracks.stamp_ns)

    def _verdict(self) -> Verdict:
        if self._is_blind:
            return Verdict(warnings=["the tracks are blind"], dropped=self._withheld)
        return Verdict([self._health.silence(topics.TRACKS)], dropped=self._withheld)
