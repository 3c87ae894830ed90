from dataclasses import replace

import cv2
import pytest
import yaml

from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.io.bags.reader import BagReader
from polar_vehicle_detection.io.bags.writer import BagWriter
from polar_vehicle_detection.pipeline.rig import load_rig
from polar_vehicle_detection.simulation.suites import DEMO


@pytest.fixture
def check(run_pvd, tmp_path):
    def run(cameras, *inputs):
        (tmp_path / "rig.yaml").write_text(yaml.safe_dump({"cameras": cameras}, sort_keys=False))
        return run_pvd("check", tmp_path / "rig.yaml", *inputs, "--frames", 4)

    return run


def test_a_draft_has_the_recordings_cameras_and_passes_the_check(run_pvd, drive, tmp_path):
    true, out = load_rig(drive / "rig.yaml"), tmp_path / "rig.yaml"
    assert run_pvd("init", drive / "bag", "--out", out)[0] == 0
    assert str(list(true.cameras["lwir"].layout)) in out.read_text()
    code, printed = run_pvd("check", out)
    assert code == 1 and "needs a `layout`" in printed
    assert "already exists" in run_pvd("init", drive / "bag", "--out", out)[1]

    run_pvd("init", drive / "bag", "--out", out, "--overwrite", "--layout", "0,135,45,90")
    drafted = load_rig(out)
    assert [(one.kind, one.topic) for one in drafted.cameras.values()] == [
        (one.kind, one.topic) for one in true.cameras.values()
    ]
    assert drafted.odometry_topic.endswith("odom")
    code, printed = run_pvd("check", out, drive / "bag", "--frames", 4)
    assert code == 0
    for words in (
        f"{DEMO.rate_hz:.1f} Hz",
        "45 degrees across",
        "no `mount`",
        "polar cue: alive in 4 of 4",
    ):
        assert words in printed


def test_a_second_cameras_clock_is_drafted_and_checked(run_pvd, check, drive, tmp_path):
    bag, cameras = BagReader(drive / "bag"), load_rig(drive / "rig.yaml").cameras
    thermal, visible = (camera.topic for camera in cameras.values())
    frames = list(bag.items([thermal, visible]))
    with BagWriter(tmp_path / "bag") as writer:
        for topic, frame in frames:
            late = replace(frame, stamp_ns=frame.stamp_ns + 37 * 10**9 * (topic == visible))
            writer.write(topic, late, "lens", frame.stamp_ns)
    drafted = yaml.safe_load(run_pvd("init", tmp_path / "bag", "--layout", "0,135,45,90")[1])
    assert drafted["cameras"]["visible"].pop("time_offset_s") == pytest.approx(-37, abs=0.1)
    code, printed = check(drafted["cameras"], tmp_path / "bag")
    assert code == 1
    assert "`time_offset_s`" in printed


def test_frames_that_do_not_fit_the_rig_fail_the_check(check, thermal_frames, tmp_path):
    folder = tmp_path / "frames"
    folder.mkdir()
    for index, (frame, _) in enumerate(thermal_frames[:4]):
        grey = cv2.normalize(frame.pixels, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        cv2.imwrite(str(folder / f"{index}.png"), cv2.applyColorMap(grey, cv2.COLORMAP_JET))
    (tmp_path / "lens.yaml").write_text(
        "{image_width: 320, image_height: 256, camera_matrix: [400, 0, 160, 0, 400, 128, 0, 0, 1]}"
    )
    code, printed = check({"lwir": {"kind": "thermal", "camera_info": "lens.yaml"}}, folder)
    assert code == 1
    assert "error   lwir: the frames are in false colour" in printed
    assert printed.count("640x512 but the calibration is for 320x256") == 1


def test_a_frame_that_tf_lacks_is_named_beside_those_that_it_has(check, robot_bag):
    camera = {"kind": "thermal", "topic": "/ir/image_raw", "frame_id": "bosun"}
    printed = check({"lwir": camera}, robot_bag)[1]
    assert "TF does not join its frame `bosun`" in printed and "boson" in printed
    assert "or TF" not in printed


def test_a_camera_info_of_zeros_is_called_uncalibrated(run_pvd, thermal_frames, tmp_path):
    frame, bag, rig = thermal_frames[0][0], tmp_path / "bag", tmp_path / "rig.yaml"
    with BagWriter(bag) as writer:
        writer.write("ir/camera_info", Calibration(frame.stamp_ns, None), "lens")
        writer.write("ir/image_raw", frame, "lens")
    assert run_pvd("init", bag, "--out", rig)[0] == 0
    assert "uncalibrated" in rig.read_text()
    assert "uncalibrated" in run_pvd("check", rig, bag)[1]


def test_a_rig_alone_is_checked_for_what_is_unlikely(check):
    mount = {"xyz_m": [0, 0, 165], "rpy_deg": [-90, 0, -90]}
    code, printed = check({"lwir": {"kind": "thermal", "mount": mount}})
    assert code == 0
    for words in ("165 m high", "roll is -90", "no lens", "frames are not checked"):
        assert words in printed
    code, printed = check({"lwir": {"kind": "thermal", "driver": {"device": "/no/video0"}}})
    assert code == 1 and "no such device" in printed


def test_every_real_bag_gives_a_rig_that_reads_it(run_pvd, data, tmp_path):
    from polar_vehicle_detection.pipeline.recording import Recording

    for bag in (data / "bags").iterdir():
        assert run_pvd("init", bag, "--out", tmp_path / "rig.yaml", "--overwrite")[0] == 0
        assert Recording([str(bag)], load_rig(tmp_path / "rig.yaml")).frame_count
