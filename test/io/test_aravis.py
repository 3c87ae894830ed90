"""What is asked of a FLIR core, whose feature Aravis's software camera lacks."""

from contextlib import nullcontext
from unittest.mock import MagicMock, call

import pytest

from polar_vehicle_detection.io.cameras import aravis
from polar_vehicle_detection.io.cameras.live import DriverSettings


@pytest.mark.parametrize(
    ("settings", "depths"),
    [
        ({}, ["bit14bit"]),
        ({"pixel_format": "Mono8"}, ["bit8bit"]),
        ({"features": "CMOSBitDepth=bit8bit"}, []),
    ],
)
def test_an_a35_is_told_the_depth_of_its_format_unless_the_user_has(monkeypatch, settings, depths):
    library = MagicMock()
    camera = library.Camera.new.return_value
    camera.dup_available_pixel_formats_as_strings.return_value = ["Mono8", "Mono14"]
    monkeypatch.setattr(aravis, "aravis", lambda: library)
    monkeypatch.setattr(aravis, "_doing", nullcontext)
    aravis.AravisCamera(DriverSettings(device="127.0.0.1", **settings))
    assert camera.set_string.call_args_list == [call("CMOSBitDepth", depth) for depth in depths]
