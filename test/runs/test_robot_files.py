"""A robot's bag, from `pvd init` to results that stand alone."""

import csv

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from polar_vehicle_detection import load_rig
from polar_vehicle_detection.diagnosis.draft import draft_rig
from polar_vehicle_detection.io.yaml_file import read_yaml
from polar_vehicle_detection.runs.run import run_recording

PLACE = "frame id x_m y_m z_m vx_mps vy_mps velocity_over_ground"


def columns(path, names=PLACE):
    with path.open() as file:
        return np.array(
            [[float(row[name] or "nan") for name in names.split()] for row in csv.DictReader(file)]
        )


@pytest.fixture(scope="module")
def result(robot_bag, tmp_path_factory):
    folder = tmp_path_factory.mktemp("drafted")
    draft = draft_rig(robot_bag, None)
    assert 'base_frame: "base_footprint"' in draft
    (folder / "rig.yaml").write_text(draft.replace('"base_footprint"', "base_link"))
    run_recording([str(robot_bag)], load_rig(folder / "rig.yaml"), folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def messages(result):
    found = {}
    with AnyReader([result / "bag"]) as bag:
        for link, _, content in bag.messages():
            found.setdefault(link.topic, []).append(bag.deserialize(content, link.msgtype))
    return found


def matrix(transform):
    pose, turn, shift = np.eye(4), transform.rotation, transform.translation
    pose[:3, :3] = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
    pose[:3, 3] = shift.x, shift.y, shift.z
    return pose


def test_tf_and_an_imu_give_the_tracks_of_a_measured_rig(result, robot_bag, tmp_path):
    plain = robot_bag.with_name("plain")
    run_recording([str(plain)], load_rig(plain.with_suffix(".yaml")), tmp_path)
    expected = columns(tmp_path / "tracks.csv")
    assert len(expected) > 5
    assert expected[:, -1].all()
    expected[:, 4] -= 0.4
    np.testing.assert_allclose(columns(result / "tracks.csv"), expected, atol=0.02)


def test_the_bags_tf_leads_from_the_tracks_to_those_in_the_odometrys_frame(messages):
    (link,) = messages["/tf"][-1].transforms
    near, far = messages["/tracks"][-1], messages["/tracks_odom"][-1]
    assert (link.header.frame_id, link.child_frame_id) == ("world", "base_link")
    assert (far.header.frame_id, near.header.frame_id) == ("world", "base_link")
    pose = matrix(link.transform)
    assert np.linalg.norm(pose[:2, 3]) > 1
    for name, weight in (("position", 1), ("velocity", 0)):
        here, there = (getattr(one.tracks[0], name) for one in (near, far))
        moved = pose @ (here.x, here.y, here.z, weight)
        assert moved[:3] == pytest.approx((there.x, there.y, there.z), abs=1e-6)


def test_the_bag_has_the_camera_and_the_overlay(messages, result, robot_bag):
    (link,) = messages["/tf_static"][-1].transforms
    assert (link.header.frame_id, link.child_frame_id) == ("base_link", "boson")
    mount = load_rig(robot_bag.with_name("plain.yaml")).cameras["lwir"].mount
    assert link.transform.translation.z == pytest.approx(mount.xyz_m[2] - 0.4)
    info, overlay = messages["/thermal/camera_info"][-1], messages["/overlay/compressed"][-1]
    assert (info.header.frame_id, info.width) == ("boson", 640)
    assert len(cv2.imdecode(overlay.data, cv2.IMREAD_COLOR)) == 512


def test_humble_can_read_the_bags_qos_and_static_tf_is_latched(result):
    metadata = read_yaml(result / "bag" / "metadata.yaml")["rosbag2_bagfile_information"]
    profiles = {
        one["topic_metadata"]["name"]: one["topic_metadata"]["offered_qos_profiles"]
        for one in metadata["topics_with_message_count"]
    }
    assert metadata["version"] < 9
    assert all(isinstance(text, str) for text in profiles.values())
    assert "durability: 1" in profiles["/tf_static"]


@pytest.mark.parametrize("rig", ["out/rig_used.yaml", "rig.yaml"])
def test_the_tracker_alone_gets_the_runs_lens_and_mount(result, run_pvd, tmp_path, rig):
    out = tmp_path / "tracks.csv"
    assert (
        run_pvd("track", result / "detections.csv", "--rig", result.parent / rig, "--out", out)[0]
        == 0
    )
    again, first = (columns(path, "x_m y_m z_m")[-1] for path in (out, result / "tracks.csv"))
    assert again == pytest.approx(first, rel=0.15, abs=0.1)


@pytest.mark.parametrize(
    ("row", "mount", "cause"),
    [
        ("{x} 0 0 0 0 0 1", "", ""),
        ("0 0 {x} 0 0 0 1", "odometry_mount: {xyz_m: [0, 0, 0], rpy_deg: [-90, 0, -90]}", ""),
        ("0 0 {x} 0 0 0 1", "", "vertically"),
        ("{x}00 0 0 0 0 0 1", "", "units"),
    ],
)
def test_poses_in_other_axes_or_units_are_converted_or_refused(
    run_pvd, tmp_path, row, mount, cause
):
    """The platform does 10 m/s towards a parked car, 1.5 m high, whose rear starts 50 m away."""
    (tmp_path / "poses.txt").write_text("\n".join(f"{n / 10} {row.format(x=n)}" for n in range(30)))
    boxes = [
        (n, n / 10, *(320 + 700 * y / (50 - n) for y in (2, 3.8)), 256, 256 + 1050 / (50 - n), 0.9)
        for n in range(30)
    ]
    np.savetxt(
        tmp_path / "boxes.csv",
        boxes,
        "%g",
        ",",
        header="frame,time_s,x1,x2,y1,y2,score",
        comments="",
    )
    camera = "kind: thermal, focal_length_mm: 7, sensor_width_mm: 6.4, mount: {xyz_m: [0, 0, 1.5]}"
    (tmp_path / "rig.yaml").write_text(f"cameras: {{lwir: {{{camera}}}}}\n{mount}")
    files = {"rig": "rig.yaml", "poses": "poses.txt", "out": "near.csv", "odom-out": "far.csv"}
    options = [f"--{key}={tmp_path / name}" for key, name in files.items()]
    code, printed = run_pvd("track", tmp_path / "boxes.csv", "--size", 640, 512, *options)
    assert (code != 0, cause in printed) == (bool(cause), True)
    if not cause:
        assert np.linalg.norm(columns(tmp_path / "near.csv", "vx_mps vy_mps")[-1]) < 1.5
        along = columns(tmp_path / "far.csv", "z_m" if mount else "x_m")[-1]
        assert along == pytest.approx(52, abs=2.5)
