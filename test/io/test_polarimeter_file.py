import numpy as np
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.calibration.polarimeter import read_polarimeter_calibration

# Files of this form must open in every later release.
VERSION_1 = {
    "version": 1,
    "gain": np.full((4, 6), 0.01, np.float32),
    "offset": np.full((4, 6), 2000, np.float32),
    "bad": np.zeros((4, 6), bool),
    "layout": [0, 135, 45, 90],
    "angles_deg": [1.0, 134.0, 44.0, 91.0],
    "modulation": [0.35, 0.26, 0.26, 0.36],
    "band_um": [8.0, 12.0],
}


def test_version_1_opens(tmp_path):
    np.savez(tmp_path / "c.npz", **VERSION_1)
    calibration = read_polarimeter_calibration(tmp_path / "c.npz")
    assert calibration.layout == (0, 135, 45, 90) and calibration.offset[3, 5] == 2000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "newer release"),
        ({"gain": np.ones((2, 2))}, "one size"),
        ({"offset": np.full((4, 6), np.nan)}, "not finite"),
        ({"modulation": np.zeros(4)}, "cannot tell Q from U"),
        ({"layout": np.array([{}], object)}, "not a usable file"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, change, message):
    np.savez(tmp_path / "c.npz", **VERSION_1 | change)
    with pytest.raises(InputError, match=message):
        read_polarimeter_calibration(tmp_path / "c.npz")


@pytest.mark.parametrize("content", [b"", b"image_width: 640\n"])
def test_another_kind_of_file_is_named(tmp_path, content):
    (tmp_path / "c.npz").write_bytes(content)
    with pytest.raises(InputError, match=r"c\.npz is not a usable file"):
        read_polarimeter_calibration(tmp_path / "c.npz")
