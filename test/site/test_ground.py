import cv2
import numpy as np
import pymap3d
import pytest

from benchmarks.site.calibration import SIZE, Scene
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.pipeline.rig import load_rig
from polar_vehicle_detection.pipeline.rig.cameras import camera_for_frame, load_camera
from polar_vehicle_detection.site.calibration.points import calibrate_from_points
from polar_vehicle_detection.site.calibration.traffic import calibrate_from_traffic

PLACES_M = np.array([[20, -5], [22, 6], [35, -7], [38, 8], [60, -6], [64, 9.0]])
FOCAL_PX, HEIGHT_M, PITCH_RAD = 800, 8, np.radians(12)
RIG = "# the north mast\ncameras:\n  lwir:\n    kind: thermal  # white-hot\n    rate_hz: 10\n"


def pixels_of(places_m):
    """A pinhole camera over the origin, which looks along x."""
    x, y = places_m.T
    depth = x * np.cos(PITCH_RAD) + HEIGHT_M * np.sin(PITCH_RAD)
    down = HEIGHT_M * np.cos(PITCH_RAD) - x * np.sin(PITCH_RAD)
    return FOCAL_PX * np.column_stack([-y / depth, down / depth]) + (320, 256)


@pytest.mark.parametrize("count", [4, 6])
def test_exact_points_give_the_camera_in_their_own_frame(count):
    surveyed_m = PLACES_M @ [[0, 1], [-1, 0]] + (430_000, 6_100_000)
    found, misfits_px = calibrate_from_points(pixels_of(PLACES_M)[:count], surveyed_m[:count], SIZE)
    assert found.camera.intrinsics.fx == pytest.approx(FOCAL_PX, rel=1e-3)
    assert found.camera.mount.xyz_m == pytest.approx((430_000, 6_100_000, HEIGHT_M), abs=0.03)
    assert found.camera.mount.rpy_deg == pytest.approx((0, 12, 90), abs=0.02)
    assert misfits_px.max() < 0.01


def test_six_points_picked_to_a_pixel_give_speeds_within_three_percent():
    scenes = [Scene(seed) for seed in range(100, 112)]
    found = [calibrate_from_points(*scene.six_points(), SIZE)[0] for scene in scenes]
    errors = np.array([s.speed_error(f.camera) for s, f in zip(scenes, found, strict=True)])
    assert np.percentile(errors, 85) < 0.03
    assert (errors < 2 * np.array([one.speed_error for one in found])).mean() > 0.9


@pytest.mark.parametrize("seed", [100, 101])
def test_traffic_alone_gives_speeds_within_the_stated_error(seed):
    scene = Scene(seed)
    found, _ = calibrate_from_traffic(scene.traffic(20), SIZE)
    assert scene.speed_error(found.camera) < 2 * found.speed_error < 0.3


def test_too_little_traffic_is_refused():
    with pytest.raises(InputError, match="watch for longer"):
        calibrate_from_traffic(Scene(0).traffic(3), SIZE)


@pytest.mark.parametrize(
    ("places_m", "cause"),
    [
        (PLACES_M[:3], "give 4 to"),
        (PLACES_M[:, ::-1], "in a mirror"),
        (PLACES_M * (1, 0), "on one line"),
        (PLACES_M + np.outer(np.arange(6) == 2, (0, 9)), "point 3 does not agree"),
        (PLACES_M * 1000, "kilometres"),
    ],
)
def test_bad_points_are_refused_with_their_cause(places_m, cause):
    with pytest.raises(InputError, match=cause):
        calibrate_from_points(pixels_of(PLACES_M)[: len(places_m)], places_m, SIZE)


def test_points_on_earth_are_saved_in_the_rig(tmp_path, run_pvd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite(
        "frame.png", cv2.resize(np.random.default_rng(0).integers(0, 99, (9, 9), np.uint8), SIZE)
    )
    (tmp_path / "rig.yaml").write_text(RIG)
    (tmp_path / "rig.yaml").chmod(0o640)
    # The camera looks to the south-west.
    east_north = PLACES_M @ np.array([[-1, -1], [1, -1]]) / np.sqrt(2)
    degrees = np.column_stack(pymap3d.enu2geodetic(*east_north.T, 0, 55.9, -3.3, 0)[:2])
    table = np.hstack([pixels_of(PLACES_M), degrees])
    np.savetxt("p.csv", table, "%.9f", ";", header="x_px;y_px;latitude_deg;longitude_deg")
    options = ("--rig", "rig.yaml", "--points", "p.csv", "--save", "--overwrite")
    for _ in range(2):
        code, printed = run_pvd("calibrate", "ground", "frame.png", *options)
        assert code == 0 and "From 6 points" in printed
    rig = load_rig(tmp_path / "rig.yaml")
    lwir = rig.cameras["lwir"]
    camera = camera_for_frame(lwir, load_camera(lwir), None, SIZE)
    assert camera.intrinsics.fx == pytest.approx(FOCAL_PX, rel=1e-3)
    assert (*camera.mount.xyz_m, *camera.mount.rpy_deg) == pytest.approx(
        (0, 0, 8, 0, 12, 0), abs=0.02
    )
    assert (rig.origin.latitude_deg, rig.origin.longitude_deg) == pytest.approx(
        (55.9, -3.3), abs=1e-6
    )
    assert camera.mount.sigma_deg is not None  # so that the tracker keeps it
    assert 0 < rig.site.speed_error_percent < 3
    assert rig.origin.heading_deg == pytest.approx(225, abs=0.02)
    assert (tmp_path / "rig.yaml").read_text().startswith(RIG)
    assert (tmp_path / "rig.yaml").stat().st_mode & 0o777 == 0o640
    # The grid's line y = 0 runs up the middle of the picture.
    grid = cv2.imread("ground.png").astype(int)
    assert ((grid[..., 1] - grid[..., 2])[-300:, 549:551].max(axis=1) > 30).mean() > 0.8
