import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polar_vehicle_detection.geometry.camera import Camera, Intrinsics, Mount
from polar_vehicle_detection.geometry.registration.homography import apply_homography, register

LWIR = Intrinsics((640, 512), 800, 800, 319.5, 255.5)
VISIBLE = Intrinsics((1024, 768), 1000, 1000, 511.5, 383.5, (-0.2, 0.05, 0, 0, 0))
THESIS = np.array([[3.35833, -0.0750325, 48.9214], [-0.0578246, 3.73689, -90.4587], [0, 0, 1]])


def pixels_of(camera, points_m):
    pose = camera.base_from_optical
    return camera.intrinsics.project((np.array(points_m) - pose[:3, 3]) @ pose[:3, :3])


def test_uncalibrated_pictures_span_the_same_view():
    registration = register(Camera(), (320, 240), Camera(LWIR), (640, 512))
    assert registration.boxes(np.array([[0, 0, 320, 120.0]]))[0] == pytest.approx((0, 0, 640, 256))
    assert registration.warp(np.ones((3, 4), np.uint8), (16, 12))[1].all()


@pytest.mark.parametrize("factor", [1, -2])
def test_the_thesis_transform_at_any_scale(factor):
    registration = register(Camera(), (320, 256), Camera(), (1024, 768), factor * THESIS)
    primary = np.array([[335.833 - 3.751625 + 48.9214, -5.78246 + 186.8445 - 90.4587]])
    assert registration.to_source(primary)[0] == pytest.approx((100, 50))


@given(st.floats(6, 80), st.floats(-0.2, 0.2), st.floats(-1, 1), st.floats(-5, 5))
def test_road_points_meet_despite_parallax(range_m, bearing, baseline_m, yaw_deg):
    primary = Camera(LWIR, Mount(xyz_m=(0, 0, 1.6), rpy_deg=(0, 2, 0)))
    source = Camera(VISIBLE, Mount(xyz_m=(0.3, baseline_m, 1.9), rpy_deg=(1, 4, yaw_deg)))
    registration = register(source, VISIBLE.size, primary, LWIR.size)
    point = [(range_m, bearing * range_m, 0)]
    found = registration.to_source(pixels_of(primary, point))
    assert found == pytest.approx(pixels_of(source, point), abs=0.01)


def test_a_box_takes_the_parallax_of_its_foot():
    primary = Camera(LWIR, Mount(xyz_m=(0, 0, 1.5)))
    source = Camera(LWIR, Mount(xyz_m=(0, 1, 1.5)))
    face = [(10, 1, 3), (10, -1, 0)]
    boxes = [pixels_of(camera, face).reshape(1, 4) + 0.5 for camera in (source, primary)]
    assert register(source, LWIR.size, primary, LWIR.size).boxes(boxes[0]) == pytest.approx(
        boxes[1]
    )


def test_a_narrow_camera_sees_only_the_middle():
    narrow = Camera(Intrinsics((640, 512), 1600, 1600, 319.5, 255.5))
    registration = register(narrow, LWIR.size, Camera(LWIR), LWIR.size)
    warped, seen = registration.warp(np.full((8, 10), 200, np.uint8), (40, 32))
    expected = np.zeros((32, 40), bool)
    expected[8:24, 10:30] = True
    assert np.array_equal(seen, expected)
    assert np.array_equal(warped, 200 * expected)


def test_a_camera_that_looks_back_sees_nothing():
    ahead = Camera(LWIR, Mount(xyz_m=(0, 0, 1.5)))
    back = Camera(VISIBLE, Mount(xyz_m=(0, 0, 1.5), rpy_deg=(0, 0, 180)))
    registration = register(back, VISIBLE.size, ahead, LWIR.size)
    assert not registration.warp(np.ones((8, 8), np.uint8), (20, 16))[1].any()
    assert np.isnan(registration.boxes(np.array([[400, 300, 500, 400.0]]))).all()


def test_a_strong_lens_does_not_fold_the_outside_into_view():
    wide = Camera(Intrinsics((640, 512), 150, 150, 319.5, 255.5))
    barrel = Camera(Intrinsics((640, 512), 800, 800, 319.5, 255.5, (-0.3, 0, 0, 0, 0)))
    seen = register(barrel, (640, 512), wide, (640, 512)).warp(np.ones((8, 8), "u1"), (64, 51))[1]
    assert seen[25, 32]
    assert not seen[:, :20].any()


def test_points_beyond_a_homographys_horizon_are_not_mapped():
    tilt = np.array([[1, 0, 0], [0, 1, 0], [0, -0.01, 1]])
    assert np.isnan(apply_homography(tilt, np.array([[0, 150.0]]))).all()
