"""A live camera's frames, upright and with their lens, for as long as they are wanted."""

import logging
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Intrinsics
from polar_vehicle_detection.io.cameras.aravis import AravisCamera, aravis
from polar_vehicle_detection.io.cameras.live import LiveCamera, LoginError
from polar_vehicle_detection.io.cameras.rtsp import RtspCamera
from polar_vehicle_detection.io.cameras.v4l2 import V4l2Camera
from polar_vehicle_detection.pipeline.rig.cameras import CameraSettings, sensor_lens
from polar_vehicle_detection.stamped import Frame

logger = logging.getLogger(__name__)

RETRY_S, LOGIN_RETRY_S = 0.5, 30.0
# A slow camera is given this many of its periods before it counts as gone.
PATIENCE_FRAMES = 3


class Driver:
    def __init__(self, camera: CameraSettings, silence_s: float, is_attended: bool = False) -> None:
        """If it `is_attended`, a password that never worked is not tried again."""
        self._is_attended = is_attended
        assert camera.driver is not None
        self._camera, self.settings = camera, camera.driver
        self._patience_s = max(silence_s, PATIENCE_FRAMES / (self.settings.rate_hz or 1e3))
        if not (self.settings.is_v4l2 or self.settings.is_stream):
            aravis()
        self.lens: Intrinsics | None = None
        self.pixel_format = ""
        self.fault = ""  # why there are no frames
        self.lost = self.connections = 0

    def frames(self, finished: threading.Event) -> Iterator[Frame]:
        """Connect again after any fault."""
        while not finished.is_set():
            try:
                yield from self.frames_of_one_connection(finished)
            except InputError as error:
                if self._gives_up(error):
                    raise
                finished.wait(LOGIN_RETRY_S if isinstance(error, LoginError) else RETRY_S)

    def frames_of_one_connection(self, finished: threading.Event) -> Generator[Frame, None, None]:
        # Closing a camera that has gone takes seconds, so the fault is told first.
        with ExitStack() as opened:
            try:
                device = opened.enter_context(closing(self._open()))
                self._start(device)
                yield from self._read(device, finished)
            except InputError as error:
                fault = f"the camera {self.settings.device}: {error}"
                if fault != self.fault and not self._gives_up(error):
                    logger.error("%s; trying again", fault)
                self.fault = fault
                raise type(error)(fault) from None

    def _gives_up(self, error: InputError) -> bool:
        return self._is_attended and isinstance(error, LoginError) and not self.connections

    def _open(self) -> LiveCamera:
        if self.settings.is_stream:
            return RtspCamera(self.settings)
        return V4l2Camera(self.settings) if self.settings.is_v4l2 else AravisCamera(self.settings)

    def _start(self, device: LiveCamera) -> None:
        framing, (top, bottom) = self.settings.framing, self._camera.cut_rows
        size = (device.size[0], device.size[1] - top - bottom)
        x, y, width, height = framing.region_in(size)
        if self._camera.kind == "polarimeter" and (width % 2 or height % 2):
            raise InputError(f"a mosaic needs even sides, not {width}x{height}; give a `region`")
        lens = sensor_lens(self._camera, size)
        self.lens = framing.lens(lens) if lens else None
        device.start((x, y + top, width, height))
        self.pixel_format = device.pixel_format
        self.connections += 1

    def _read(self, device: LiveCamera, finished: threading.Event) -> Iterator[Frame]:
        framing, lost_before = self.settings.framing, self.lost
        heard_s, lost_when_heard = time.monotonic(), 0
        while not finished.is_set():
            frame = device.read()
            self.lost = lost_before + device.lost
            if frame is not None:
                if self.fault:
                    logger.warning("the camera %s sends frames again", self.settings.device)
                self.fault = ""
                yield replace(frame, pixels=framing.turn(frame.pixels))
                heard_s, lost_when_heard = time.monotonic(), device.lost
            elif time.monotonic() - heard_s > self._patience_s:
                # The frame that an unplugging cuts short says nothing of the link.
                if device.lost - lost_when_heard > 1:
                    raise InputError("its frames arrive incomplete; check the link's MTU and load")
                raise InputError("it sends no frames")
