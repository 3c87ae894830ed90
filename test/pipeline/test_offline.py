import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Calibration, Intrinsics
from polar_vehicle_detection.io.bags.writer import BagWriter
from polar_vehicle_detection.pipeline.offline import run_offline, run_overlapped
from polar_vehicle_detection.pipeline.recording import Recording
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.stamped import Fix, Frame, Odometry

RAW = "lwir/image_raw"
LENS = ("lwir/camera_info", Calibration(0, Intrinsics((640, 512), 700, 700, 319.5, 255.5)))


def run(items, **camera):
    rig = Rig(cameras={"lwir": {"kind": "thermal", **camera}})
    return [tracks for _, tracks in run_offline(rig, items)]


def boxes(results):
    return [[(track.id, *track.box) for track in result.tracks] for result in results]


@pytest.fixture(scope="module")
def frames(thermal_frames):
    return [(RAW, frame) for frame, _ in thermal_frames]


@pytest.fixture(scope="module")
def clean(frames):
    return run([LENS, *frames])


def test_every_frame_is_answered_with_its_own_stamp(frames, clean):
    assert [result.stamp_ns for result in clean] == [frame.stamp_ns for _, frame in frames]
    assert clean[-1].tracks[0].position_m is not None


def test_a_second_pass_equals_the_first_but_for_new_ids(frames, clean):
    both = boxes(run([LENS, *frames, *frames]))
    first, second = both[: len(frames)], both[len(frames) :]
    assert first == boxes(clean)
    assert [len(tracks) for tracks in second] == [len(tracks) for tracks in first]
    before, after = (np.array([row for rows in one for row in rows]) for one in (first, second))
    assert (after[:, 1:] == before[:, 1:]).all()
    assert len(set(after[:, 0] - before[:, 0])) == 1
    assert after[:, 0].min() > before[:, 0].max()


@pytest.mark.parametrize(
    "stray", [Odometry(0, np.eye(4)), Fix(0, 55, -3, 0)], ids=["odometry", "fix"]
)
def test_one_early_stamp_of_another_sensor_changes_no_id(frames, stray):
    topic = "fix" if isinstance(stray, Fix) else "odom"
    items = [
        one for raw in frames for one in ((topic, replace(stray, stamp_ns=raw[1].stamp_ns)), raw)
    ]
    early = (topic, replace(stray, stamp_ns=frames[1][1].stamp_ns))
    assert boxes(run([LENS, *items[:18], early, *items[18:]])) == boxes(run([LENS, *items]))


def test_overlapping_the_work_changes_no_result(frames):
    rig, wanted = Rig(cameras={"lwir": {"kind": "thermal"}}), ("tracks", "overlay")
    items = [LENS, *frames[:8], *frames[:2]]
    plain, overlapped = (list(way(rig, items, wanted)) for way in (run_offline, run_overlapped))
    assert [topic for topic, _ in overlapped] == list(wanted) * 10
    assert boxes(one for _, one in overlapped[::2]) == boxes(one for _, one in plain[::2])
    for (_, one), (_, other) in zip(plain[1::2], overlapped[1::2], strict=True):
        np.testing.assert_array_equal(one.pixels, other.pixels)


def test_a_late_frame_resets_nothing(frames, clean):
    late = replace(frames[0][1], stamp_ns=frames[6][1].stamp_ns - 50_000_000)
    assert boxes(run([LENS, *frames[:7], (RAW, late), *frames[7:]])) == boxes(clean)


def test_a_frozen_camera_is_blind_and_vehicles_keep_their_ids(frames, clean):
    frozen = [(RAW, replace(frames[5][1], stamp_ns=frame.stamp_ns)) for _, frame in frames[6:9]]
    results = run([LENS, *frames[:6], *frozen, *frames[9:]])
    # A slow core repeats its pictures by design, so a quarter of a second is not yet a stall.
    assert [result.blind for result in results] == [False] * 8 + [True] + [False] * 3
    assert results[8].live_cues == ()
    before, after = ({track.id for track in clean[index].tracks} for index in (5, -1))
    assert before & after
    assert len(before & {track.id for track in results[-1].tracks}) >= len(before & after) - 1


def test_telemetry_rows_are_cut_or_named(frames, clean):
    taller = [(RAW, replace(f, pixels=np.pad(f.pixels, ((0, 2), (0, 0))))) for _, f in frames[:5]]
    assert boxes(run([LENS, *taller], cut_rows=(0, 2))) == boxes(clean[:5])
    with pytest.raises(InputError, match=r"640x514.*640x512"):
        run([LENS, *taller])


def test_without_intrinsics_tracks_are_2d_and_one_message_says_so(frames, caplog):
    tracks = run([("lwir/camera_info", Calibration(0, None)), *frames[:6]])[-1].tracks
    assert tracks
    assert all(track.position_m is None for track in tracks)
    assert caplog.text.count("2D only") == 1


def test_nothing_is_tracked_in_the_ignored_area(frames, clean, tmp_path):
    mask = np.zeros((512, 640), np.uint8)
    mask[:, :320] = 255
    cv2.imwrite(str(tmp_path / "left.png"), mask)

    def on_the_left(results):
        return [t for result in results for t in result.tracks if t.box[0] + t.box[2] < 600]

    assert on_the_left(clean)
    assert not on_the_left(run([LENS, *frames], ignore=tmp_path / "left.png"))


def test_a_mask_leaves_the_candidates_elsewhere_as_they_were(frames, tmp_path):
    mask = np.zeros((512, 640), np.uint8)
    mask[-8:, :8] = 255
    cv2.imwrite(str(tmp_path / "corner.png"), mask)

    def candidates(**camera):
        rig = Rig(cameras={"lwir": {"kind": "thermal", **camera}}, cues=["thermal"])
        return next(run_offline(rig, frames[:1], ["hypotheses/fused"]))[1].regions

    plain = candidates()
    assert len(plain)
    np.testing.assert_allclose(candidates(ignore=tmp_path / "corner.png"), plain)


def test_when_the_visible_camera_stops_recognition_keeps_the_other_cues(frames):
    rig = Rig(cameras={"lwir": {"kind": "thermal"}, "eye": {"kind": "visible"}})
    both = [item for _, f in frames[:3] for item in (("eye/image_raw", f), (RAW, f))]
    results = [found for _, found in run_offline(rig, both + frames[3:], ["detections"])]
    assert len(results) == len(frames)
    assert all("thermal" in found.live_cues for found in results)


@pytest.mark.parametrize("late_s", [37, -37])
def test_a_bags_wrong_clocks_get_the_offset_that_mends_them(tmp_path, caplog, late_s):
    rig = Rig(cameras={"lwir": {"kind": "thermal"}, "eye": {"kind": "visible"}}, cues=["motion"])
    rng = np.random.default_rng(0)
    with BagWriter(tmp_path / "bag") as bag:
        for stamp_ns in range(100 * 10**9, 102 * 10**9, 10**8):
            bag.write(RAW, Frame(stamp_ns, rng.random((32, 32), np.float32)), "")
            other_ns = stamp_ns + late_s * 10**9
            bag.write(
                "eye/image_raw", Frame(other_ns, rng.random((32, 32), np.float32)), "", stamp_ns
            )
            bag.write("odom", Odometry(other_ns, np.eye(4)), "", stamp_ns)
    assert len(list(run_offline(rig, Recording([str(tmp_path / "bag")], rig)))) == 20
    advice = dict(map(reversed, re.findall(r"add (\S+) to (its|the) camera", caplog.text)))
    assert float(advice["its"]) == pytest.approx(-late_s, abs=0.15)
    assert float(advice["the"]) == pytest.approx(late_s, abs=0.15)
