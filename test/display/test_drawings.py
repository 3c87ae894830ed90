from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from polar_vehicle_detection.display.labels import Labels
from polar_vehicle_detection.display.overlay import viewable
from polar_vehicle_detection.display.report import write_report
from polar_vehicle_detection.display.stage import Display, DisplaySettings
from polar_vehicle_detection.display.style import track_colour, uncertainty_outline
from polar_vehicle_detection.display.summary import Summary
from polar_vehicle_detection.geometry.camera import Mount
from polar_vehicle_detection.resources import CONFIG
from polar_vehicle_detection.stamped import Frame, Odometry, Track, Tracks


def car(track_id, x_m=20.0, y_m=0.0):
    place = (np.array([x_m, y_m, 0]), np.array([3.0, 4, 0]), np.eye(6), np.array([4, 2, 1.5]), 0, 1)
    return Track(track_id, np.array([10.0, 20, 40, 50]), 0.9, np.eye(4)[0], 0, *place)


def test_markers_of_vanished_tracks_are_deleted_and_ids_are_unique():
    display = Display(DisplaySettings())
    for second, count in enumerate((3, 1, 0)):
        tracks = Tracks(second * 10**9, tuple(map(car, range(count))), True)
        display.update(tracks, None)
        clear, *markers = display.markers(tracks).markers
        assert clear == {"action": 3}
        assert len({(marker["ns"], marker["id"]) for marker in markers}) == len(markers)
        assert {marker["id"] for marker in markers} == set(range(count))


def test_a_box_stands_on_the_road_and_is_labelled():
    _, box, label, _ = Display(DisplaySettings()).markers(Tracks(0, (car(7),), True)).markers
    assert box["pose"]["position"] == {"x": 20, "y": 0, "z": 0.75}
    assert box["scale"] == {"x": 4, "y": 2, "z": 1.5}
    assert label["text"] == "#7 car 20 m 5 m/s"


def test_with_odometry_a_parked_car_leaves_no_trail():
    display = Display(DisplaySettings())
    for second in range(3):
        pose = np.eye(4)
        pose[0, 3] = 5 * second
        tracks = Tracks(second * 10**9, (car(1, 20 - 5 * second),), True)
        display.update(tracks, Odometry(tracks.stamp_ns, pose))
    (trail,) = [m for m in display.markers(tracks).markers if m.get("ns") == "trail"]
    assert [point["x"] for point in trail["points"]] == [10, 10, 10]


@given(st.floats(0.1, 9), st.floats(0.1, 9), st.floats(-0.9, 0.9))
def test_the_outline_is_the_95_percent_ellipse(sigma_x, sigma_y, correlation):
    covariance = np.outer(*[[sigma_x, sigma_y]] * 2) * [[1, correlation], [correlation, 1]]
    points = uncertainty_outline(np.zeros(3), covariance)[:, :2]
    distances = np.einsum("ni,ij,nj->n", points, np.linalg.inv(covariance), points)
    assert distances == pytest.approx(5.991, abs=1e-3)  # chi-squared, two degrees of freedom


def test_a_vehicle_to_the_left_is_on_the_left_of_the_plan():
    tracks, frame = Tracks(0, (car(1, 40, 15),), True), Frame(0, np.eye(64))
    plan = Display(DisplaySettings()).overlay(tracks, frame, with_plan=True).pixels[:, 512:]
    rows, columns = np.nonzero((plan == track_colour(1)).all(axis=2))
    assert np.median(columns) == pytest.approx(160 - 15 * 5.8, abs=4)
    assert np.median(rows) == pytest.approx(256, abs=4)


@pytest.mark.parametrize("heading_deg", [0, 30, 90, 135])
def test_the_plan_shows_the_true_heading_as_a_turned_camera_sees_it(heading_deg):
    mount, display = (
        Mount(xyz_m=(5, 0, 8), rpy_deg=(0, 10, 90)),
        Display(DisplaySettings(plan_range_m=20)),
    )
    tracks = Tracks(0, (replace(car(1, 5, 10), heading_rad=np.radians(heading_deg)),), True)
    display.update(tracks, None, mount)
    plan = display.overlay(tracks, Frame(0, np.eye(64)), with_plan=True).pixels[:, 512:]
    body = cv2.erode((plan == track_colour(1)).all(axis=2).astype(np.uint8), np.ones((3, 3)))
    rows, columns = np.nonzero(body)
    assert (columns.mean(), rows.mean()) == pytest.approx((160, 256), abs=6)
    right, up = np.linalg.eigh(np.cov(columns, -rows))[1][:, 1]
    assert abs(np.sin(np.arctan2(up, right) - np.radians(heading_deg))) < 0.05


def test_labels_of_a_crowd_stay_apart_and_in_the_picture():
    labels, rng = Labels(np.zeros((256, 400, 3), np.uint8)), np.random.default_rng(0)
    for x, y in rng.integers((-10, -10), (390, 60), (9, 2)).tolist():
        labels.attach("#12 car 30 m 15 m/s", [x, y, x + 30, y + 20], (0, 255, 0))
    assert len(labels.taken) == 9
    assert np.min(labels.taken) >= 0 and np.max(labels.taken, axis=0)[2] <= 400
    for a, b in combinations(np.array(labels.taken), 2):
        assert (a[:2] >= b[2:]).any() or (b[:2] >= a[2:]).any()


def test_a_frame_that_nearly_fits_is_not_resampled():
    stripes = np.tile([0, 200], (480, 320)).astype(np.uint8)
    assert (
        np.abs(np.diff(viewable(stripes + np.eye(480, 640, dtype=np.uint8))[..., 0] * 1.0)).mean()
        > 100
    )


def test_the_picture_looks_the_same_at_any_gain():
    grey = np.random.default_rng(0).integers(0, 255, (64, 80), np.uint8)
    assert (
        np.abs(viewable(grey).astype(int) - viewable(grey.astype(np.uint16) * 50 + 2000)).max() <= 1
    )


def test_names_stay_text_in_the_report(tmp_path):
    summary = Summary()
    summary.add_tracks(0, Tracks(0, (car(1),), True, ("<b>cue",)))
    write_report(tmp_path / "report.html", summary, "<script>x</script>", "overlay.mp4")
    page = (tmp_path / "report.html").read_text()
    assert "<script>" not in page
    assert "<b>" not in page
    assert "<td>20.0</td><td>5.0</td>" in page


def test_rviz_shows_our_topics():
    displays = yaml.safe_load((CONFIG / "tracks.rviz").read_text())["Visualization Manager"]
    shown = {d["Topic"]["Value"]: d["Class"] for d in displays["Displays"] if "Topic" in d}
    assert shown == {
        "markers": "rviz_default_plugins/MarkerArray",
        "overlay": "rviz_default_plugins/Image",
        "polarisation": "rviz_default_plugins/Image",
    }
