import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from polar_vehicle_detection.cli.calibrate.registration import command
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.registration.homography import apply_homography, cell_centres
from polar_vehicle_detection.io.calibration.registration import read_registration

# Source from primary.
WARP = np.array([[1.3, 0.05, -10], [-0.04, 1.25, 12], [1e-4, 0, 1]])


def two_bands(seed):
    """The same shapes, each with an unrelated brightness in the two pictures."""
    rng = np.random.default_rng(seed)
    bands = np.full((2, 192, 256), 128, np.uint8)
    for _ in range(50):
        corners = (rng.uniform(0, (256, 192)) + rng.uniform(-35, 35, (3, 2))).astype(np.int32)
        for band in bands:
            cv2.fillPoly(band, [corners], int(rng.integers(256)), cv2.LINE_AA)
    return bands


def noisy_pairs(size, sigma_px):
    primary = cell_centres((4, 3), size)
    source = apply_homography(WARP, primary)
    return np.hstack([source, primary + np.random.default_rng(0).normal(0, sigma_px, (12, 2))])


def calibrate(folder, source, primary, pairs, *options):
    size = (primary.shape[1], primary.shape[0])
    source = cv2.warpPerspective(source, WARP, tuple(int(1.3 * side) for side in size))
    cv2.imwrite(str(folder / "source.png"), source)
    cv2.imwrite(str(folder / "primary.png"), primary.astype(np.uint16) * 20 + 7000)
    header = "source_x,source_y,primary_x,primary_y"
    np.savetxt(folder / "points.csv", pairs, "%.2f", ",", header=header, comments="")
    paths = [folder / name for name in ("source.png", "primary.png", "points.csv", "out.yaml")]
    arguments = [paths[0], paths[1], "--points", paths[2], "--out", paths[3], *options]
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    truth = cell_centres((8, 6), size)
    found = apply_homography(read_registration(paths[3]) @ WARP, truth)
    return np.linalg.norm(found - truth, axis=1).mean(), result.output


def test_edges_mend_shaky_points_and_a_mistake_is_named(tmp_path):
    pairs = noisy_pairs((256, 192), 1.5)
    pairs[4, 2] += 40
    by_points, _ = calibrate(tmp_path, *two_bands(0), pairs, "--no-edges")
    by_both, output = calibrate(tmp_path, *two_bands(0), pairs, "--overwrite")
    assert by_both < min(0.4, by_points / 2)
    assert "(left out)" in next(line for line in output.splitlines() if line.startswith("line 6"))
    assert cv2.imread(str(tmp_path / "out_overlay.png")).shape == (192, 256, 3)
    with pytest.raises(InputError, match="already exists"):
        calibrate(tmp_path, *two_bands(0), pairs)


def test_a_blank_picture_leaves_the_points_alone(tmp_path, caplog):
    error_px, _ = calibrate(
        tmp_path, two_bands(0)[0], np.zeros((192, 256)), noisy_pairs((256, 192), 0)
    )
    assert error_px < 0.05
    assert "only the points were used" in caplog.text


def test_pictures_of_different_scenes_do_not_spoil_good_points(tmp_path):
    error_px, _ = calibrate(tmp_path, two_bands(1)[0], two_bands(2)[0], noisy_pairs((256, 192), 0))
    assert error_px < 0.5


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (noisy_pairs((256, 192), 0)[:3], "at least 4"),
        (noisy_pairs((256, 192), 0)[:5], "one line|agree"),
        (np.tile([[50, 50, 40, 40]], (6, 1)), "one line"),
        (noisy_pairs((256, 192), 0)[:, [2, 3, 0, 1]], r"line 5: primary_x .* outside the 256x192"),
        (np.random.default_rng(0).uniform(0, 190, (12, 4)), "of the 12 point pairs agree"),
    ],
)
def test_bad_points_are_refused(tmp_path, pairs, message):
    with pytest.raises(InputError, match=message):
        calibrate(tmp_path, *two_bands(0), pairs)
    assert not (tmp_path / "out.yaml").exists()


def test_the_real_pair_after_a_known_warp(tmp_path, data):
    visible, thermal = (
        cv2.VideoCapture(str(data / "thermal-clips" / f"pair-{band}.mp4")).read()[1]
        for band in ("visible", "thermal")
    )
    error_px, _ = calibrate(tmp_path, visible, thermal[..., 0], noisy_pairs((640, 480), 2.5))
    assert error_px < 2
