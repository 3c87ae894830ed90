import numpy as np
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.calibration.registration import (
    read_registration,
    write_registration,
)


def test_a_file_is_read_back_for_its_own_frame_sizes_only(tmp_path):
    path, homography = tmp_path / "r.yaml", np.array([[2, 0.1, 3], [0, 2, -4], [1e-5, 0, 1]])
    write_registration(path, homography, (320, 256), (640, 512))
    assert np.array_equal(read_registration(path, (320, 256), (640, 512)), homography)
    with pytest.raises(InputError, match="source camera of 320x256, but its frames are 640x512"):
        read_registration(path, (640, 512), (640, 512))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("homography: [[1, 0, 0], [0, 1, 0]]", "homography"),
        ("homography: [[1, 0, 0], [0, 1, 0], [0, 0, .nan]]", "finite"),
        ("homography: [[1, 0, 0], [1, 0, 0], [0, 0, 1]]", "inverted"),
        ("version: 2\nhomography: [[1, 0, 0], [0, 1, 0], [0, 0, 1]]", "version"),
        ("image_width: 640", "not a file of `pvd calibrate registration`"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_registration(tmp_path / "r.yaml")
