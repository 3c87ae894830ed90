"""A robot's TF, odometry and CameraInfo, as its own drivers write them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from polar_vehicle_detection.geometry.camera import Calibration, Intrinsics
from polar_vehicle_detection.geometry.geodesy import GeoReference
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.rig.cameras import camera_for_frame, load_camera
from polar_vehicle_detection.pipeline.robot import Robot
from polar_vehicle_detection.stamped import Fix, Frame, Link, Odometry, Transforms

OPTICAL = (-90, 0, -90)
LENS = Intrinsics((640, 512), 700, 700, 319.5, 255.5, (-0.3, 0.1, 0, 0, 0))


def pose(xyz=(0, 0, 0), rpy=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xyz", rpy, degrees=True).as_matrix(), xyz
    return matrix


def tf(*links):
    return Transforms(0, tuple(Link(parent, child, pose(*rest)) for parent, child, *rest in links))


def robot_with(*links, frame="optical", camera=(), **rig):
    robot = Robot(Rig(cameras={"lwir": {"kind": "thermal", **dict(camera)}}, **rig))
    robot.admit("/tf_static", tf(*links))
    robot.admit("lwir/image_raw", Frame(0, np.zeros((2, 2)), frame_id=frame))
    return robot


ON_BASE = [
    ("base_link", "body", (1, 0.2, 1.2), (0, 5, 10)),
    ("body", "optical", (0, 0, 0), OPTICAL),
]


@pytest.mark.parametrize("frame", ["optical", "body"])
@pytest.mark.parametrize(
    ("links", "given", "base", "base_height_m", "camera_height_m"),
    [
        ([], {}, "base_link", None, 1.2),
        ([], {"base_height_m": 0.4}, "base_link", 0.4, 1.6),
        ([("base_footprint", "base_link", (0, 0, 0.4))], {}, "base_footprint", None, 1.6),
        ([("base_link", "base_footprint", (0, 0, -0.4))], {}, "base_footprint", None, 1.6),
        (
            [("base_link", "base_footprint", (0, 0, -0.4))],
            {"base_frame": "base_link"},
            "base_link",
            0.4,
            1.6,
        ),
        ([("other/base_footprint", "other/base_link", (0, 0, 0.4))], {}, "base_link", None, 1.2),
    ],
)
def test_tf_gives_the_mount_and_the_names(
    frame, links, given, base, base_height_m, camera_height_m
):
    rig = robot_with(*ON_BASE, *links, frame=frame, **given).rig
    assert (rig.base_frame, rig.base_height_m) == (base, base_height_m)
    assert rig.optical_frame("lwir") == frame
    mount = rig.cameras["lwir"].mount
    assert (*mount.xyz_m, *mount.rpy_deg) == pytest.approx((1, 0.2, camera_height_m, 0, 5, 10))


def test_the_rigs_own_mount_wins():
    rig = robot_with(*ON_BASE, camera={"mount": {"xyz_m": (0, 0, 2)}}).rig
    assert rig.cameras["lwir"].mount.xyz_m == (0, 0, 2)
    assert rig.base_height_m == pytest.approx(0.8)


def test_a_frame_that_tf_lacks_is_named_unless_camera_info_has_a_better(caplog):
    robot = robot_with(*ON_BASE, frame="usb_cam")
    for _ in range(30):
        robot.admit("lwir/image_raw", Frame(0, np.zeros((2, 2)), frame_id="usb_cam"))
    assert caplog.text.count("does not join the frame `usb_cam`") == 1
    robot.admit("lwir/camera_info", Calibration(0, LENS, frame_id="optical"))
    assert robot.rig.cameras["lwir"].mount.xyz_m == (1, 0.2, 1.2)


def test_a_drivers_own_frames_are_no_mount_but_a_masts_are():
    assert robot_with(("body", "optical", (0, 0, 0), OPTICAL)).rig.cameras["lwir"].mount is None
    rig = robot_with(("pole", "body", (0, 0, 7), (0, 35, 0)), ON_BASE[1], platform="static").rig
    assert (rig.base_frame, rig.cameras["lwir"].mount.rpy_deg) == ("pole", (0, 35, 0))


def test_a_base_at_the_cameras_own_height_is_not_taken_for_the_road():
    rig = robot_with(("base_link", "optical", (0, 0, 0.05), OPTICAL)).rig
    mount = rig.cameras["lwir"].mount
    assert mount.xyz_m[2] == pytest.approx(rig.base_height_m + 0.05)
    assert abs(mount.xyz_m[2] - 2.5) < 2 * mount.height_sigma_m


def test_a_camera_that_pans_is_followed_with_no_restart():
    robot = robot_with(ON_BASE[1])
    robot.admit("/tf", tf(("base_link", "body", (0, 0, 2))))
    rig = robot.rig
    ((topic, lens),) = robot.admit("/tf", tf(("base_link", "body", (0, 0, 2), (0, 0, 40))))
    assert (topic, robot.rig) == ("lwir/camera_info", rig)
    settings = rig.cameras["lwir"]
    camera = camera_for_frame(settings, load_camera(settings), lens, (640, 512))
    assert camera.mount.rpy_deg == pytest.approx((0, 0, 40))


def test_a_fix_is_of_its_antenna():
    robot = robot_with(*ON_BASE, ("base_link", "gps", (-3, 0, 2)))
    ((_, fix),) = robot.admit("fix", Fix(0, 0.0, 0.0, 52.0, "gps"))
    earth = GeoReference(None, heading_deg=0)
    earth.observe(Odometry(0, np.eye(4)), fix)
    latitude_deg, _, altitude_m = earth.locate(np.array([[10.0, 0, 0]]), np.eye(4))[0]
    assert (latitude_deg * 110_574, altitude_m) == pytest.approx((13, 50), abs=0.01)


def drive(child=None, world=None, speed_mps=18.0, turn_radps=0.1, rate_hz=20, **names):
    """Yield the true base pose on a circle, and the odometry of a frame on that base."""
    child, world = (np.eye(4) if one is None else one for one in (child, world))
    for step in range(3 * rate_hz):
        yaw, radius_m = turn_radps * step / rate_hz, speed_mps / turn_radps
        base = pose(
            (radius_m * np.sin(yaw), radius_m * (1 - np.cos(yaw)), 0), (0, 0, np.degrees(yaw))
        )
        velocity = np.array([speed_mps, 0, 0]) + np.cross((0, 0, turn_radps), child[:3, 3])
        twist = child[:3, :3].T @ velocity, child[:3, :3].T @ (0, 0, turn_radps)
        yield base, Odometry(step * 10**9 // rate_hz, world @ base @ child, *twist, **names)


def admitted(robot, samples):
    return [item for sample in samples for _, item in robot.admit("odom", sample)]


def assert_follows(odometry, truth, speed_mps=18.0):
    assert len(odometry) == len(truth)
    assert not any(one.fault for one in odometry)
    travelled = np.linalg.inv(odometry[0].pose) @ odometry[-1].pose
    np.testing.assert_allclose(travelled, np.linalg.inv(truth[0]) @ truth[-1], atol=0.02)
    np.testing.assert_allclose(odometry[-1].velocity_mps, (speed_mps, 0, 0), atol=0.1)
    assert odometry[-1].pose[2, 2] > 0.99


HALVES = {
    "both": lambda one: one,
    "twist": lambda one: replace(one, pose=np.eye(4)),
    "pose": lambda one: Odometry(one.stamp_ns, one.pose, child_frame_id=one.child_frame_id),
    "twist in the fixed frame": lambda one: replace(
        one, velocity_mps=one.pose[:3, :3] @ one.velocity_mps
    ),
}


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize("rpy", [(0, 0, 0), (0, 0, 90), (180, 0, 0), OPTICAL])
@pytest.mark.parametrize("by_tf", [True, False])
def test_odometry_of_any_frame_and_either_half_gives_the_bases_motion(half, rpy, by_tf):
    xyz = (1.5, -0.3, 0.8)
    robot = robot_with(odometry_mount={"xyz_m": xyz, "rpy_deg": rpy})
    if by_tf:
        robot = robot_with(*ON_BASE, ("base_link", "imu", xyz, rpy))
    truth, sent = zip(*drive(pose(xyz, rpy), child_frame_id="imu"), strict=True)
    assert_follows(admitted(robot, map(HALVES[half], sent)), truth)


@pytest.mark.parametrize("world", [(180, 0, 90), (90, -90, 0)])
def test_a_fixed_frame_that_is_not_z_up_is_levelled_and_remembered(world):
    truth, sent = zip(*drive(world=pose(rpy=world)), strict=True)
    odometry = admitted(robot_with(), sent)
    assert_follows(odometry, truth)
    np.testing.assert_allclose(odometry[-1].pose_as_sent, sent[-1].pose, atol=1e-9)


def scaled(one, factor):
    return replace(
        one, pose=np.column_stack([one.pose[:, :3], one.pose[:, 3] * (*[factor] * 3, 1)])
    )


@pytest.mark.parametrize(
    ("child", "spoil", "cause"),
    [
        ((0, 0, 90), HALVES["both"], "sideways"),
        ((0, 0, 180), HALVES["pose"], "backwards"),
        (OPTICAL, HALVES["pose"], "vertically"),
        ((0, 0, 0), lambda one: scaled(HALVES["pose"](one), 100), "units"),
        ((0, 0, 0), lambda one: scaled(one, 3.28), "twist says"),
        ((0, 0, 0), lambda one: scaled(one, 0.001), "twist says"),
        ((0, 0, 0), lambda one: replace(one, velocity_mps=one.velocity_mps * 3.6), "twist says"),
        (
            (0, 0, 0),
            lambda one: replace(
                one, pose=np.eye(4), turn_rate_radps=np.degrees(one.turn_rate_radps)
            ),
            "radians",
        ),
    ],
)
def test_motion_that_no_road_vehicle_has_is_not_believed(child, spoil, cause, caplog):
    odometry = admitted(robot_with(), (spoil(one) for _, one in drive(pose(rpy=child))))
    assert all(one.fault for one in odometry[5:])
    assert cause in odometry[-1].fault
    assert caplog.text.count("not believed") == 1


@given(
    st.integers(0, 10**6),
    st.floats(-5, 45),
    st.sampled_from([5, 10, 50]),
    st.sampled_from(["both", "pose"]),
)
def test_noisy_real_driving_is_believed(seed, speed_mps, rate_hz, half):
    rng = np.random.default_rng(seed)
    turn_radps = rng.uniform(0.01, 1) * min(5 / (abs(speed_mps) + 1e-3), 0.8)
    samples = [
        replace(one, pose=one.pose @ pose(rng.normal(0, 0.02, 3), rng.normal(0, 0.1, 3)))
        for _, one in drive(speed_mps=speed_mps, turn_radps=turn_radps, rate_hz=rate_hz)
    ]
    assert not any(one.fault for one in admitted(robot_with(), map(HALVES[half], samples)))


def test_of_two_sensors_on_one_topic_one_is_followed():
    truth, sent = zip(*drive(child_frame_id="base_link"), strict=True)
    other = [Odometry(one.stamp_ns + 10**7, np.eye(4), child_frame_id="arm") for one in sent]
    both = [one for pair in zip(sent, other, strict=True) for one in pair]
    assert_follows(admitted(robot_with(), both), truth)


@pytest.mark.parametrize("shift_s", [-0.7, 0.7])
def test_one_sample_with_a_wrong_stamp_is_passed_over(shift_s):
    truth, sent = map(list, zip(*drive(), strict=True))
    sent[30] = replace(sent[30], stamp_ns=sent[30].stamp_ns + round(shift_s * 1e9))
    del truth[30]
    assert_follows(admitted(robot_with(), sent), truth)


@pytest.mark.parametrize(
    ("camera", "focal_px"),
    [
        ({"topic": "/cam/image_rect"}, 650),
        ({"topic": "/cam/image_rect_color/compressed"}, 650),
        ({"topic": "/cam/image", "rectified": True}, 650),
        ({"topic": "/corrected/image_raw"}, 700),
        ({"topic": "/cam/image_rect", "rectified": False}, 700),
    ],
)
def test_rectified_pictures_get_the_projection_matrix(camera, focal_px, tmp_path):
    sent = Calibration(0, LENS, Intrinsics(LENS.size, 650, 650, 319.5, 255.5))
    ((_, by_topic),) = robot_with(camera=camera).admit("lwir/camera_info", sent)
    (tmp_path / "lens.yaml").write_text(
        "camera_matrix: [700, 0, 319.5, 0, 700, 255.5, 0, 0, 1]\n"
        "distortion_model: Radial-Tangential\ndistortion_coefficients: [-0.3, 0.1, 0, 0]\n"
        "projection_matrix: [650, 0, 319.5, 0, 0, 650, 255.5, 0, 0, 0, 1, 0]"
    )
    rig = robot_with(camera=camera | {"camera_info": tmp_path / "lens.yaml"}).rig
    for lens in (by_topic.intrinsics, load_camera(rig.cameras["lwir"]).intrinsics):
        assert (lens.fx, any(lens.distortion)) == (focal_px, focal_px == 700)


@pytest.mark.parametrize(("height", "cy"), [(512, 255.5), (515, 257.5)])
def test_a_lens_may_count_the_telemetry_rows_or_not(height, cy):
    settings = robot_with(camera={"cut_rows": (2, 1)}).rig.cameras["lwir"]
    sent = Calibration(0, replace(LENS, size=(640, height), cy=cy))
    assert camera_for_frame(settings, load_camera(settings), sent, (640, 512)).intrinsics == LENS
