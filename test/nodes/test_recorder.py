import csv
import threading

import numpy as np

from polar_vehicle_detection.stamped import Frame, Tracks


def test_results_that_overtake_their_frames_are_saved_once_and_in_order(peer, tmp_path):
    import rclpy
    from diagnostic_msgs.msg import DiagnosticArray
    from polar_vehicle_detection.msg import TrackArray
    from sensor_msgs.msg import Image

    from polar_vehicle_detection.nodes.conversions import to_message
    from polar_vehicle_detection.nodes.recorder import RecorderNode

    (tmp_path / "rig.yaml").write_text("cameras: {lwir: {kind: thermal}}")
    options = ["-p", f"rig:={tmp_path}/rig.yaml", "-p", f"out:={tmp_path}/out"]
    rclpy.init(args=["--ros-args", "-r", f"__ns:=/{peer.namespace}", *options])
    try:
        recorder = RecorderNode("recorder", threading.Event())
        reports = peer.collect(DiagnosticArray, "/diagnostics")
        tracks = peer.node.create_publisher(TrackArray, "tracks", 10)
        images = peer.node.create_publisher(Image, "lwir/image_raw", 10)

        def until_reported(frames):
            def values():
                own = [r.status[0] for r in reports if peer.namespace in r.status[0].name]
                return {one.key: one.value for one in own[-1].values} if own else {}

            reports.clear()
            peer.until(
                lambda: values().get("frames") == frames,
                lambda: rclpy.spin_once(recorder, timeout_sec=0),
            )
            return values()

        peer.until(lambda: tracks.get_subscription_count() and images.get_subscription_count())
        until_reported("0")
        tracks.publish(to_message(Tracks(3 * 10**8, (), False), "base"))
        until_reported("0")
        for number in (1, 2, 3):
            images.publish(to_message(Frame(number * 10**8, np.eye(4, dtype=np.uint8)), "lens"))
        assert until_reported("1")["dropped"] == "2"
        recorder.close()
        recorder.destroy_node()
    finally:
        rclpy.shutdown()
    rows = csv.DictReader((tmp_path / "out" / "frames.csv").read_text().splitlines())
    assert [(row["time_s"], row["blind"]) for row in rows] == [
        ("0.1", "1"),
        ("0.2", "1"),
        ("0.3", "0"),
    ]
