"""The real nodes, as processes, over real DDS."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import count

import cv2
import pytest

from polar_vehicle_detection.nodes.launch.plan import Options
from polar_vehicle_detection.nodes.launch.processes import plan_processes
from polar_vehicle_detection.pipeline.rig import load_rig
from polar_vehicle_detection.runs.run import run_recording

RIG = "cameras: {lwir: {kind: thermal, rate_hz: 10, focal_length_mm: 13, sensor_width_mm: 11}}\n"


@pytest.fixture
def rig(tmp_path):
    (tmp_path / "rig.yaml").write_text(RIG)
    return tmp_path / "rig.yaml"


@pytest.mark.parametrize("mode", [[], ["--process-per-node"]], ids=["composed", "processes"])
def test_the_nodes_give_the_same_files_as_an_offline_run(run_pvd, drive, tmp_path, mode):
    rig, bag = drive / "rig.yaml", str(drive / "bag")
    assert run_recording([bag], load_rig(rig), tmp_path / "offline").vehicles
    options = ["--out", tmp_path / "ros", "--lockstep", "--namespace", f"n{os.getpid()}", *mode]
    assert run_pvd("live", bag, "--rig", rig, *options)[0] == 0
    for name in ("frames.csv", "detections.csv", "tracks.csv"):
        assert (tmp_path / "ros" / name).read_text() == (tmp_path / "offline" / name).read_text()
    assert "partial" not in (tmp_path / "ros" / "report.html").read_text()


def test_a_robots_tf_gives_the_nodes_the_same_tracks_as_offline(run_pvd, robot_bag, rig, tmp_path):
    rig.write_text("odometry_topic: ins/odometry\ncameras: {ir: {kind: thermal}}")
    assert run_recording([str(robot_bag)], load_rig(rig), tmp_path / "offline").vehicles
    options = ["--out", tmp_path / "ros", "--lockstep", "--namespace", f"r{os.getpid()}"]
    assert run_pvd("live", robot_bag, "--rig", rig, *options)[0] == 0
    for name in ("tracks.csv", "tracks_odom.csv"):
        assert (tmp_path / "ros" / name).read_text() == (tmp_path / "offline" / name).read_text()
    live, offline = (load_rig(tmp_path / one / "rig_used.yaml") for one in ("ros", "offline"))
    assert live.cameras["ir"].mount == offline.cameras["ir"].mount is not None


@pytest.mark.parametrize("latched", [True, False])
def test_a_lens_that_was_sent_once_outlasts_a_restart(peer, rig, thermal_frames, latched):
    from polar_vehicle_detection.msg import TrackArray
    from rclpy.qos import DurabilityPolicy, QoSProfile
    from sensor_msgs.msg import CameraInfo, Image

    from polar_vehicle_detection.geometry.camera import Calibration, Intrinsics
    from polar_vehicle_detection.nodes.conversions import to_message

    rig.write_text("cameras: {lwir: {kind: thermal}}")
    durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
    qos = QoSProfile(depth=1, durability=durability)
    lenses = peer.node.create_publisher(CameraInfo, "lwir/camera_info", qos)
    camera = peer.node.create_publisher(Image, "lwir/image_raw", 10)
    lens = to_message(Calibration(0, Intrinsics((640, 512), 777, 777, 320, 256)), "boson")
    tracks, used = (
        peer.collect(TrackArray, "tracks"),
        peer.collect(CameraInfo, "tracks_camera_info"),
    )
    numbers, heard = count(1), lambda: used and used[-1].k[0] == 777

    def send(with_lens=False):
        number = next(numbers)
        if with_lens:
            lenses.publish(lens)
        camera.publish(
            to_message(replace(thermal_frames[number % 2][0], stamp_ns=number * 10**8), "boson")
        )

    lenses.publish(lens)
    peer.start(plan_processes(Options(rig, only="tracker")))
    peer.until(heard, lambda: send(with_lens=not latched))
    peer.until(lambda: len(tracks) > 20, send)
    peer.children[0].kill()
    peer.children[0].wait()
    peer.start(plan_processes(Options(rig, only="tracker")))
    first_ns = (next(numbers) + 1) * 10**8
    peer.until(lambda: heard() and used[-1].header.stamp.sec * 10**9 > first_ns, send)
    assert used[-1].header.frame_id == "boson"


def test_anyones_driver_with_bad_frames_and_silences(peer, rig, thermal_frames, capfd):
    from diagnostic_msgs.msg import DiagnosticArray
    from polar_vehicle_detection.msg import TrackArray
    from rclpy.qos import qos_profile_sensor_data
    from sensor_msgs.msg import Image

    from polar_vehicle_detection.nodes.conversions import to_message

    tracks = peer.collect(TrackArray, "tracks")
    reports = peer.collect(DiagnosticArray, "/diagnostics")
    peer.start(plan_processes(Options(rig, single_process=True)))

    def reported(words):
        return any(words in status.message for report in reports for status in report.status)

    peer.until(lambda: reported(f"no frames arrive on /{peer.namespace}/lwir/image_raw"))
    peer.until(lambda: tracks)
    assert tracks[0].blind

    numbers = count(1)

    def send(publisher, **changes):
        number = next(numbers)
        frame = thermal_frames[abs(number % 22 - 11)][0]
        image = to_message(replace(frame, stamp_ns=number * 10**8), "lens")
        for name, value in changes.items():
            setattr(image, name, value)
        publisher.publish(image)

    for qos in (qos_profile_sensor_data, 10):  # best effort, then reliable
        camera = peer.node.create_publisher(Image, "lwir/image_raw", qos)
        reports.clear()
        peer.until(lambda: reported("'bogus'"), lambda c=camera: send(c, encoding="bogus"))
        tracks.clear()
        peer.until(lambda: any(t.tracks and not t.blind for t in tracks), lambda c=camera: send(c))
        peer.node.destroy_publisher(camera)
    seen = next(message for message in tracks if message.tracks and not message.blind)
    assert seen.header.frame_id == "base_footprint"
    assert seen.header.stamp.nanosec % 10**8 == 0
    assert seen.tracks[0].position.x > 0

    peer.children[0].send_signal(signal.SIGTERM)
    assert peer.children[0].wait(30) == 0
    printed = capfd.readouterr().err
    assert printed.count("'bogus'") == 1
    assert "Traceback" not in printed


def test_settings_are_parameters_and_a_bad_value_is_refused(peer, rig, capfd):
    from rcl_interfaces.srv import DescribeParameters, GetParameters, SetParameters
    from rclpy.parameter import Parameter

    peer.start(plan_processes(Options(rig)))

    def set_range(value):
        parameters = [Parameter("max_range_m", value=value).to_parameter_msg()]
        return peer.call(SetParameters, "tracker/set_parameters", parameters=parameters).results[0]

    assert set_range(50).successful
    names = {"thermal_hypotheses", "motion_hypotheses", "fusion", "recognition", "display"}
    peer.until(lambda: names <= set(peer.node.get_node_names()))
    assert len(peer.children) == 1
    assert "max_range_m" in set_range(-1.0).reason
    assert not set_range("far").successful
    kept = peer.call(GetParameters, "tracker/get_parameters", names=["max_range_m"])
    assert kept.values[0].integer_value == 50
    described = peer.call(DescribeParameters, "tracker/describe_parameters", names=["max_range_m"])
    (descriptor,) = described.descriptors
    assert descriptor.description and descriptor.floating_point_range[0].from_value == 0

    peer.children[0].send_signal(signal.SIGINT)
    assert peer.children[0].wait(30) == 0
    assert "Traceback" not in capfd.readouterr().err


def test_replay_loops_with_its_own_stamps_a_lens_and_a_clock(peer, rig, thermal_frames, tmp_path):
    from diagnostic_msgs.msg import DiagnosticArray
    from rosgraph_msgs.msg import Clock
    from sensor_msgs.msg import CameraInfo, Image

    folder = tmp_path / "my frames"
    folder.mkdir()
    for index, (frame, _) in enumerate(thermal_frames[:3]):
        cv2.imwrite(str(folder / f"{index}.png"), frame.pixels)
    images, clock = peer.collect(Image, "lwir/image_raw"), peer.collect(Clock, "/clock")
    lenses = peer.collect(CameraInfo, "lwir/camera_info")
    reports = peer.collect(DiagnosticArray, "/diagnostics")
    *_, replay = plan_processes(Options(rig, use_sim_time=True, sources=(str(folder),), loop=True))
    peer.start([replace(replay, parameters=replay.parameters | {"wait_for_graph": False})])
    peer.until(lambda: min(len(images), len(clock), len(lenses)) >= 9)
    peer.until(lambda: f"/{peer.namespace}/replay: replay" in {r.status[0].name for r in reports})

    stamps = {0, 10**8, 2 * 10**8}
    assert {image.header.stamp.nanosec for image in images} == stamps
    assert {tick.clock.nanosec for tick in clock} == stamps
    first = next(image for image in images if not image.header.stamp.nanosec)
    assert (first.encoding, bytes(first.data)) == ("mono16", thermal_frames[0][0].pixels.tobytes())
    assert (lenses[0].width, lenses[0].k[0]) == (640, pytest.approx(640 * 13 / 11))


def test_a_node_with_a_bad_rig_gives_one_message(rig):
    rig.write_text(RIG + "traker: {}")
    command = [sys.executable, "-m", "polar_vehicle_detection.nodes", "tracker"]
    done = subprocess.run([*command, "--ros-args", "-p", f"rig:={rig}"], capture_output=True)
    assert done.returncode == 1
    assert done.stderr.decode().strip().endswith("the nearest is `tracker`")
    assert b"Traceback" not in done.stderr
