"""GigE Vision and USB3 Vision cameras, through Aravis."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.framing import Region
from polar_vehicle_detection.io.cameras.live import DriverSettings
from polar_vehicle_detection.io.messages.decoding import BAYER, ENCODINGS, frame_pixels
from polar_vehicle_detection.stamped import Frame

logger = logging.getLogger(__name__)

BUFFER_COUNT = 8  # bridges a pause of 0.1 s at 60 Hz
WAIT_US = 200_000  # short, so that a request to stop is seen soon
RATE_TOLERANCE = 0.02  # cameras round the rate to their clock
FLIR_DEPTH = "CMOSBitDepth"
# The unpacked GenICam formats, best first, with the ROS encoding of each.
FORMATS = {
    **{
        f"{family}{bits}": "mono16" if bits > 8 else "mono8"
        for bits in (16, 14, 12, 10, 8)
        for family in ("Mono", "PolarizeMono", "Polarized")
    },
    **{
        f"Bayer{pattern[:2].upper()}{bits}": f"bayer_{pattern}{16 if bits > 8 else 8}"
        for bits in (8, 10, 12, 16)
        for pattern in BAYER
    },
    **{f"{order.upper()}8{end}": f"{order}8" for order in ("bgr", "rgb") for end in ("", "Packed")},
}


@cache
def aravis() -> Any:
    try:
        import gi

        gi.require_version("Aravis", "0.8")
        from gi.repository import Aravis
    except (ImportError, ValueError):
        raise InputError(
            "a GigE Vision or USB3 Vision camera needs Aravis and PyGObject: "
            "`apt install gir1.2-aravis-0.8 python3-gi`; see docs/cameras.md"
        ) from None
    return Aravis


@contextmanager
def _doing(action: str) -> Iterator[None]:
    from gi.repository import GLib

    try:
        yield
    except GLib.Error as error:
        raise InputError(f"cannot {action}: {error.message}") from None


class AravisCamera:
    def __init__(self, settings: DriverSettings) -> None:
        self._aravis, self._rate_hz = aravis(), settings.rate_hz
        self._stream: Any = None
        self._last_id: int | None = None
        self.lost = 0
        with _doing("open it"):
            self._camera = camera = self._aravis.Camera.new(settings.device)
        with _doing("take control of it; is another program using it"):
            # After a crash the camera may still be streaming, which locks its settings.
            camera.stop_acquisition()
        with _doing("set its `features`"):
            camera.get_device().set_features_from_string(settings.features)
        with _doing("set its pixel format"):
            offered = camera.dup_available_pixel_formats_as_strings()
            self.pixel_format = _chosen_format(settings.pixel_format, offered)
            camera.set_pixel_format_from_string(self.pixel_format)
            # FLIR's A35 and A65 fill any format with 8-bit video, unless they are told this too.
            if camera.is_feature_available(FLIR_DEPTH) and FLIR_DEPTH not in settings.features:
                is_8_bit = self.pixel_format.endswith("8")
                camera.set_string(FLIR_DEPTH, "bit8bit" if is_8_bit else "bit14bit")
        with _doing("read its size"):
            # The bounds shrink by the offsets that the camera has kept.
            camera.set_region(0, 0, -1, -1)
            self.size = (camera.get_width_bounds()[1], camera.get_height_bounds()[1])

    def start(self, region: Region) -> None:
        camera = self._camera
        with _doing(f"set the region {list(region)}"):
            camera.set_region(*region)
            if (taken := tuple(camera.get_region())) != region:
                raise InputError(f"it takes the region {list(region)} as {list(taken)}; use that")
            # An odd offset changes a Bayer format's name.
            self.pixel_format = camera.get_pixel_format_as_string()
        if self._rate_hz:
            with _doing("set its rate"):
                camera.set_frame_rate(self._rate_hz)
                if abs((rate_hz := camera.get_frame_rate()) / self._rate_hz - 1) > RATE_TOLERANCE:
                    logger.warning("the camera runs at %g Hz, not %g", rate_hz, self._rate_hz)
        with _doing("start it"):
            if camera.is_feature_available("AcquisitionMode"):
                camera.set_acquisition_mode(self._aravis.AcquisitionMode.CONTINUOUS)
            self._stream = camera.create_stream(None, None)
            if camera.is_gv_device():
                # The system's default is smaller than one frame.
                self._stream.set_property("socket-buffer", self._aravis.GvStreamSocketBuffer.AUTO)
            for _ in range(BUFFER_COUNT):
                self._stream.push_buffer(self._aravis.Buffer.new_allocate(camera.get_payload()))
            camera.start_acquisition()

    def read(self) -> Frame | None:
        buffer = self._stream.timeout_pop_buffer(WAIT_US)
        if buffer is None:
            return None
        try:
            if buffer.get_status() != self._aravis.BufferStatus.SUCCESS:
                self.lost += 1
                # Its own id may be lost too.
                self._last_id = None if self._last_id is None else self._last_id + 1
                return None
            # Frames that found no free buffer show only as a gap in the ids, which wrap around.
            last_id, self._last_id = self._last_id, buffer.get_frame_id()
            self.lost += 0 if last_id is None else max(self._last_id - last_id - 1, 0)
            # The camera's own stamp counts from its power-up; this is the first packet's arrival.
            return Frame(buffer.get_system_timestamp(), self._pixels(buffer))
        finally:
            self._stream.push_buffer(buffer)

    def close(self) -> None:
        with suppress(InputError), _doing("stop it"):
            self._camera.stop_acquisition()
        # Dropping the last references gives up control of the camera.
        self._stream = self._camera = None

    def _pixels(self, buffer: Any) -> np.ndarray:
        encoding = FORMATS[self.pixel_format]
        sample, channels, _ = ENCODINGS[encoding]
        shape = (buffer.get_image_height(), buffer.get_image_width(), channels)
        sample_bytes = np.dtype(sample).itemsize
        # Releases before 0.8.23 do not tell of padded rows.
        padding = buffer.get_image_padding()[0] if hasattr(buffer, "get_image_padding") else 0
        pixel_bytes = channels * sample_bytes
        strides = (shape[1] * pixel_bytes + padding, pixel_bytes, sample_bytes)
        content = buffer.get_data()
        if len(content) < shape[0] * strides[0] - padding:
            raise InputError(f"its frames are too short to be {self.pixel_format}")
        return frame_pixels(np.ndarray(shape, "<" + sample, content, strides=strides), encoding)


def _chosen_format(wanted: str | None, offered: list[str]) -> str:
    usable = [name for name in FORMATS if name in offered]
    if fitting := [name for name in usable if wanted is None or name.lower() == wanted.lower()]:
        return fitting[0]
    raise InputError(
        f"`pixel_format` must be one that the camera has and that is not packed: "
        f"{', '.join(usable) or 'none'}, out of {', '.join(offered)}"
    )
