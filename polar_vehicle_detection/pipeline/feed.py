"""Live cameras as the rig's input topics, without ROS."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Generator, Sequence

import numpy as np

from polar_vehicle_detection import passwords
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Calibration
from polar_vehicle_detection.io.cameras.live import DriverSettings
from polar_vehicle_detection.io.tables.events import slowness
from polar_vehicle_detection.pipeline import topics
from polar_vehicle_detection.pipeline.driver import Driver
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.stamped import NS_PER_S, Frame

logger = logging.getLogger(__name__)

# While the primary camera is silent, a blind frame stands in for it this often.
BLIND_FRAME_S = 1.0
# A camera that has never answered for this long has the wrong address.
FIRST_FRAME_S = 20.0
STOP_PATIENCE_S = 1.0
RATE_FRAMES = 100


def live_rig(sources: Sequence[str], rig: Rig) -> Rig | None:
    """Return the rig with each source as its camera's driver, or None if they are recordings.

    With no sources, the rig's own drivers are read.
    """
    cameras, streams = dict(rig.cameras), 0
    for source in map(passwords.conceal, sources):
        name, _, address = (rig.primary, "", source)
        if not passwords.is_stream(source):
            name, _, address = source.partition("=")
        if not passwords.is_stream(address):
            continue
        if name not in cameras:
            raise InputError(f"the rig has no camera `{name}`, only {', '.join(cameras)}")
        own, streams = cameras[name].driver, streams + 1
        framing = own.model_dump(include={"region", "flip", "rotate_deg"}) if own else {}
        driver = DriverSettings(device=address, **framing)
        cameras[name] = cameras[name].model_copy(update={"driver": driver})
    if sources and not streams:
        return None
    if streams < len(sources):
        raise InputError("give either streams or recordings, not both")
    if streams > sum(cameras[name] is not camera for name, camera in rig.cameras.items()):
        raise InputError("two streams are given for one camera; give each as CAMERA=ADDRESS")
    if cameras[rig.primary].driver is None:
        raise InputError(
            f"give an input: a recording, or the address of the camera `{rig.primary}`"
        )
    return rig.model_copy(update={"cameras": cameras})


class Feed:
    """Each camera is read on a thread of its own, and only its newest frame is kept."""

    def __init__(self, rig: Rig, seconds: float | None = None) -> None:
        self._primary, self._seconds = rig.primary, seconds or math.inf
        self._drivers = {
            name: Driver(camera, rig.silence_s, is_attended=True)
            for name, camera in rig.cameras.items()
            if camera.driver
        }
        self._newest: dict[str, Frame] = {}
        self._failure: Exception | None = None
        self._changed, self._finished = threading.Condition(), threading.Event()
        self.title = self._drivers[rig.primary].settings.device
        self.taken, self._stamps_ns = 0, deque[int](maxlen=RATE_FRAMES)

    def items(self, stop: threading.Event | None = None) -> Generator[topics.Message, None, None]:
        """Yield frames for `seconds` from the first, or until `stop` is set."""
        readers = [
            threading.Thread(target=self._read, args=[n], daemon=True) for n in self._drivers
        ]
        for reader in readers:
            reader.start()
        try:
            yield from self._taken(stop or threading.Event())
        finally:
            self._finished.set()
            for reader in readers:
                reader.join(STOP_PATIENCE_S)

    def _taken(self, stop: threading.Event) -> Generator[topics.Message, None, None]:
        last_ns, last_s, end_s = 0, time.monotonic(), math.inf
        while not stop.is_set() and time.monotonic() < end_s:
            with self._changed:
                self._changed.wait_for(lambda: self._primary in self._newest, BLIND_FRAME_S)
                newest, self._newest = self._newest, {}
            if self._failure:
                raise self._failure
            frame, silent_s = newest.pop(self._primary, None), time.monotonic() - last_s
            if frame is None and not self.taken:
                if silent_s > FIRST_FRAME_S:
                    fault = self._drivers[self._primary].fault
                    raise InputError(fault or f"the camera {self.title} sends no frames")
                continue
            if frame is None:
                stamp_ns = last_ns + round(silent_s * NS_PER_S)
                frame = Frame(stamp_ns, np.empty((0, 0), np.uint8), fault="the camera is silent")
            elif frame.stamp_ns <= last_ns:  # Its time has been reported as blind.
                continue
            else:
                self._count_taken(frame)
            last_ns, last_s = frame.stamp_ns, time.monotonic()
            end_s = min(end_s, last_s + self._seconds)
            for name, one in (*newest.items(), (self._primary, frame)):
                yield topics.camera_info(name), Calibration(one.stamp_ns, self._drivers[name].lens)
                yield topics.raw(name), one

    def _count_taken(self, frame: Frame) -> None:
        self.taken += 1
        self._stamps_ns.append(frame.stamp_ns)
        if self.taken == RATE_FRAMES:
            rate_hz = NS_PER_S / np.median(np.diff(self._stamps_ns))
            if warning := slowness(float(rate_hz)):
                logger.warning("%s", warning)

    def _read(self, name: str) -> None:
        try:
            for frame in self._drivers[name].frames(self._finished):
                with self._changed:
                    self._newest[name] = frame
                    self._changed.notify()
        except Exception as error:  # It is raised again by the main thread.
            self._failure = error
