import cv2
import numpy as np
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Intrinsics
from polar_vehicle_detection.io.calibration.lens import read_intrinsics, write_intrinsics

LENS = Intrinsics((640, 512), 800.0, 801.0, 320.5, 250.25, (-0.3, 0.1, 1e-05, 0.0, 0.01))
MATRIX = "camera_matrix: {data: [800, 0, 320, 0, 800, 256, 0, 0, 1]}\n"
KALIBR = "{camera_model: pinhole, intrinsics: [8, 9, 3, 2], distortion_model: equidistant}"


@pytest.mark.parametrize(
    "lens",
    [
        LENS,
        Intrinsics(None, 800.0, 800.0, 320.0, 256.0),
        Intrinsics((64, 48), 80.0, 80.0, 32.0, 24.0, (0.0, 0.0, 0.0, 0.0), fisheye=True),
        Intrinsics((64, 48), 80.0, 80.0, 32.0, 24.0, (0.1,) * 8),
    ],
)
def test_a_written_lens_reads_back(tmp_path, lens):
    write_intrinsics(tmp_path / "lens.yaml", lens)
    assert read_intrinsics(tmp_path / "lens.yaml") == lens


def test_a_file_that_opencv_wrote(tmp_path):
    storage = cv2.FileStorage(str(tmp_path / "lens.yml"), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.write("image_height", 512)
    storage.write("camera_matrix", LENS.matrix)
    storage.write("distortion_coefficients", np.array(LENS.distortion)[:, None])
    storage.release()
    assert read_intrinsics(tmp_path / "lens.yml") == LENS


def test_a_kalibr_fisheye(tmp_path):
    (tmp_path / "lens.yaml").write_text(f"cam0: {KALIBR}\n")
    assert read_intrinsics(tmp_path / "lens.yaml") == Intrinsics(None, 8, 9, 3, 2, (0,) * 4, True)


def test_a_matrix_of_zeros_is_an_uncalibrated_camera(tmp_path):
    (tmp_path / "lens.yaml").write_text(f"camera_matrix: {[0] * 9}\n")
    assert read_intrinsics(tmp_path / "lens.yaml") is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("platform: moving\n", "no camera_matrix"),
        ("camera_matrix: [800, 0, 0, 0, 800, 0, 320, 256, 1]\n", "must be"),
        ("camera_matrix: [800,5, 0, 320, 0, 800, 256, 0, 0, 1]\n", "9 finite numbers"),
        ("camera_matrix: {data: [a]}\n", "camera_matrix must hold numbers"),
        (MATRIX + "distortion_model: fov\nd: [0.9]\n", "'fov'"),
        (MATRIX + "d: [0.1, 0.2, 0.3]\n", "3 distortion coefficients"),
        (MATRIX + "distortion_coeficients: [0.1, 0, 0, 0]\n", "did you mean"),
        (MATRIX + "image_width: 640\n", "image_height"),
        (f"cam0: {KALIBR}\ncam1: {KALIBR}\n", "several cameras"),
        (f"cam0: {KALIBR.replace('pinhole', 'omni')}\n", "only pinhole"),
    ],
)
def test_a_bad_calibration_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "lens.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_intrinsics(tmp_path / "lens.yaml")


@pytest.mark.parametrize(
    ("name", "size", "fx", "cy", "count", "first", "fisheye"),
    [
        ("boson640_plumb_bob", (640, 512), 767.94, 231.64, 5, -0.504, False),
        ("flir_ax8_camera_model_key", (640, 480), 709.13, 189.99, 5, -0.105, False),
        ("kalibr_style_tagslam", (1920, 1200), 1404.92, 605.78, 5, -0.162, False),
        ("opencv_filestorage_kinect2_ir", None, 369.79, 208.13, 5, 0.106, False),
        ("rational_polynomial", (2880, 1860), 1501.93, 940.81, 8, 0.328, False),
        ("tau2_thermal_equidistant", (640, 512), 440.38, 257.34, 4, -0.125, True),
    ],
)
def test_real_calibrations(data, name, size, fx, cy, count, first, fisheye):
    lens = read_intrinsics(data / "calibrations" / f"{name}.yaml")
    assert (lens.size, len(lens.distortion), lens.fisheye) == (size, count, fisheye)
    assert (lens.fx, lens.cy, lens.distortion[0]) == pytest.approx((fx, cy, first), abs=0.005)
