"""The V4L2 back end. No device is at hand, so `Capture` acts as OpenCV's source says it does."""

import threading
import time
from itertools import islice

import cv2
import numpy as np
import pytest

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.cameras.live import DriverSettings
from polar_vehicle_detection.io.cameras.v4l2 import V4l2Camera
from polar_vehicle_detection.nodes.launch.plan import Options
from polar_vehicle_detection.nodes.launch.processes import plan_processes
from polar_vehicle_detection.pipeline.driver import Driver
from polar_vehicle_detection.pipeline.intake import FrameCheck
from polar_vehicle_detection.pipeline.rig.cameras import CameraSettings

SENSOR = np.arange(10 * 12, dtype=np.uint16).reshape(10, 12) * 500


class Capture:
    """It starts in an 8-bit format, has one mode, and is unplugged after two frames."""

    def __init__(self, *_):
        self.values = {
            cv2.CAP_PROP_FOURCC: cv2.VideoWriter.fourcc(*"YU12"),
            cv2.CAP_PROP_CONVERT_RGB: 1,
            cv2.CAP_PROP_FRAME_WIDTH: 12,
            cv2.CAP_PROP_FRAME_HEIGHT: 10,
            cv2.CAP_PROP_FPS: 30,
        }
        self.frames_left = 2

    def isOpened(self):
        return True

    def set(self, key, value):
        if key == cv2.CAP_PROP_FPS:
            self.values[key] = min(value, 60)
        if key == cv2.CAP_PROP_CONVERT_RGB or value == cv2.VideoWriter.fourcc(*"Y16 "):
            self.values[key] = value
        return True

    def get(self, key):
        return float(self.values.get(key, time.monotonic() * 1000 - 500))

    def read(self):
        self.frames_left -= 1
        converted = np.dstack([(SENSOR >> 8).astype(np.uint8)] * 3)
        return self.frames_left >= 0, converted if self.values[cv2.CAP_PROP_CONVERT_RGB] else SENSOR

    def release(self):
        pass


@pytest.fixture
def device(tmp_path, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    monkeypatch.setattr("polar_vehicle_detection.pipeline.driver.RETRY_S", 0)
    (tmp_path / "video0").touch()
    return str(tmp_path / "video0")


@pytest.mark.parametrize(("asked_hz", "rate_hz"), [(None, 60), (30, 30)])
def test_a_camera_runs_at_its_fastest_rate_unless_another_is_asked(device, asked_hz, rate_hz):
    camera = V4l2Camera(DriverSettings(device=device, rate_hz=asked_hz))
    assert camera._capture.get(cv2.CAP_PROP_FPS) == rate_hz


def test_all_16_bits_come_upright_and_through_an_unplugging(device):
    driver = {"device": device, "region": [1, 2, 6, 4], "rotate_deg": 180}
    camera = CameraSettings(kind="thermal", cut_rows=(2, 0), driver=driver)
    driver, before_ns = Driver(camera, 1), time.time_ns()
    frames = list(islice(driver.frames(threading.Event()), 5))
    assert (driver.connections, driver.pixel_format, driver.fault) == (3, "Y16", "")
    assert np.array_equal(FrameCheck(camera).admit(frames[-1]).pixels, SENSOR[7:3:-1, 6:0:-1])
    # The kernel took each frame half a second before it was read.
    assert before_ns - 6e8 < frames[0].stamp_ns < time.time_ns() - 4e8


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"pixel_format": "GREY"}, "has no `pixel_format` GREY"),
        ({"size": [640, 512]}, "nearest mode to that `size` is 12x10"),
        ({"device": "/no/video0"}, "/no/video0: there is no such device"),
    ],
)
def test_what_the_camera_cannot_do_is_refused(device, given, message):
    driver = Driver(CameraSettings(kind="thermal", driver={"device": device} | given), 1)
    with pytest.raises(InputError, match=message):
        next(driver.frames_of_one_connection(threading.Event()))


def test_the_driver_is_started_unless_a_recording_is_played(tmp_path):
    rig = tmp_path / "rig.yaml"
    rig.write_text("cameras: {lwir: {kind: thermal, driver: {device: /dev/video0}}}")
    cv2.imwrite(str(tmp_path / "0.png"), SENSOR)

    def drivers(**options):
        return [p for p in plan_processes(Options(rig, **options)) if p.executable == "driver"]

    (driver,) = drivers()
    assert (driver.name, driver.parameters["camera"]) == ("lwir_driver", "lwir")
    assert driver.restarts
    assert drivers(sources=(str(tmp_path),)) == drivers(use_sim_time=True) == []
