"""V4L2 cameras, such as USB thermal cores that send 16-bit grey, through OpenCV."""

import logging
import os
import time
from pathlib import Path

import cv2
import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.framing import Framing, Region
from polar_vehicle_detection.io.cameras.live import DriverSettings
from polar_vehicle_detection.stamped import NS_PER_S, Frame

logger = logging.getLogger(__name__)

# Best first. These are taken as they come, since OpenCV's conversion keeps only 8 bits.
GREY_FORMATS = {"Y16": "<u2", "Y14": "<u2", "Y12": "<u2", "Y10": "<u2", "GREY": "u1"}
FASTEST_HZ = 1000  # V4L2 gives the nearest rate that the mode has
MAX_AGE_NS = NS_PER_S  # a stamp that seems older is on another clock


class V4l2Camera:
    def __init__(self, settings: DriverSettings) -> None:
        if not Path(settings.device).exists():
            raise InputError("there is no such device")
        # Else a camera that has gone quiet holds `read` for 10 s.
        os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "2")
        self._capture = capture = cv2.VideoCapture(settings.device, cv2.CAP_V4L2)
        if not capture.isOpened():
            raise InputError(
                "cannot open it; is it a free camera, and are you in the group `video`?"
            )
        self.pixel_format = self._set_format(settings.pixel_format)
        capture.set(cv2.CAP_PROP_CONVERT_RGB, int(self.pixel_format not in GREY_FORMATS))
        sides = (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        for side, pixels in zip(sides, settings.size or (), strict=False):
            capture.set(side, pixels)
        # V4L2 takes the nearest mode and rate that it has, and calls that a success.
        self.size = (int(capture.get(sides[0])), int(capture.get(sides[1])))
        if settings.size not in (None, self.size):
            raise InputError("its nearest mode to that `size` is {}x{}".format(*self.size))
        # OpenCV has asked for 30 Hz on opening, whatever the camera's own rate.
        capture.set(cv2.CAP_PROP_FPS, max(settings.rate_hz or FASTEST_HZ, 1))
        self._rate_hz = capture.get(cv2.CAP_PROP_FPS)
        if settings.rate_hz and abs(self._rate_hz - settings.rate_hz) >= 1:
            logger.warning("the camera runs at %g Hz, not %g", self._rate_hz, settings.rate_hz)
        self._crop, self._last_ns, self.lost = Framing(), 0, 0

    def start(self, region: Region) -> None:
        self._crop = Framing(region)

    def read(self) -> Frame | None:
        arrived, pixels = self._capture.read()
        if not arrived:
            raise InputError("it sends no frames")
        # The kernel stamps a frame by the monotonic clock; some drivers leave the stamp out.
        age_ns = time.monotonic_ns() - round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
        stamp_ns = time.time_ns() - (age_ns if 0 <= age_ns < MAX_AGE_NS else 0)
        if self._last_ns and 0 < self._rate_hz < float("inf"):
            periods = (stamp_ns - self._last_ns) / NS_PER_S * self._rate_hz
            self.lost += max(round(periods) - 1, 0)
        self._last_ns = stamp_ns
        if sample := GREY_FORMATS.get(self.pixel_format):
            # A format that OpenCV does not know comes as one row of bytes.
            if pixels.nbytes != self.size[0] * self.size[1] * np.dtype(sample).itemsize:
                self.lost += 1
                return None
            pixels = np.frombuffer(pixels, sample).reshape(self.size[::-1])
        return Frame(stamp_ns, self._crop.picture(pixels))

    def close(self) -> None:
        self._capture.release()

    def _set_format(self, wanted: str | None) -> str:
        for name in [wanted.strip().upper()] if wanted else GREY_FORMATS:
            code = int.from_bytes(name.ljust(4).encode()[:4], "little")
            self._capture.set(cv2.CAP_PROP_FOURCC, code)
            # OpenCV falls back on another format, and reports success.
            if self._format() == name:
                return name
        if wanted:
            raise InputError(
                f"it has no `pixel_format` {wanted}; `v4l2-ctl --list-formats-ext` lists them"
            )
        return self._format()

    def _format(self) -> str:
        code = int(self._capture.get(cv2.CAP_PROP_FOURCC)) & 0xFFFFFFFF
        return code.to_bytes(4, "little").decode("latin-1").strip()
