import numpy as np
import pytest

from polar_vehicle_detection.nodes.launch.plan import Options
from polar_vehicle_detection.nodes.launch.processes import plan_processes
from polar_vehicle_detection.stamped import Track, Tracks


def test_tracks_are_republished_unless_they_are_blind(peer, tmp_path):
    messages = pytest.importorskip("vision_msgs.msg", reason="the ROS wheels have no vision_msgs")
    from polar_vehicle_detection.msg import TrackArray

    from polar_vehicle_detection.nodes.conversions import to_message

    rig = tmp_path / "rig.yaml"
    rig.write_text("cameras: {lwir: {kind: thermal}}")
    peer.start(p for p in plan_processes(Options(rig, vision_msgs=True)) if p.name == "vision")
    flat = peer.collect(messages.Detection2DArray, "tracks_2d")
    solid = peer.collect(messages.Detection3DArray, "tracks_3d")
    publisher = peer.node.create_publisher(TrackArray, "tracks", 5)
    place = {"position_m": np.array([20.0, 1, 0]), "size_m": np.ones(3), "covariance": np.eye(6)}
    car = Track(3, np.array([0.0, 0, 8, 4]), 0.9, np.eye(4)[0], 0.0, **place)

    def send():
        publisher.publish(to_message(Tracks(1, (), False, blind=True), "base_footprint"))
        publisher.publish(to_message(Tracks(2, (car,), False), "base_footprint"))

    peer.until(lambda: min(len(flat), len(solid)) >= 3, send)
    assert {array.header.stamp.nanosec for array in flat + solid} == {2}
    assert flat[0].header.frame_id == "lwir_optical_frame"
    assert flat[0].detections[0].bbox.center.position.x == 4
    assert solid[0].detections[0].bbox.center.position.x == 20
