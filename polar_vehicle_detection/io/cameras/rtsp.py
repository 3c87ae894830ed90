"""Network cameras, through FFmpeg's libraries. They run in this process, since a child's command
line would show the password."""

import time
from collections.abc import Iterator

import av
import numpy as np

from polar_vehicle_detection import passwords
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.framing import Framing, Region
from polar_vehicle_detection.io.cameras.live import DriverSettings, LoginError
from polar_vehicle_detection.io.limits import check_frame_size
from polar_vehicle_detection.stamped import NS_PER_S, Frame

# TCP, as a packet lost over UDP smears the picture until the next key frame.
OPTIONS = {"rtsp_transport": "tcp", "allowed_media_types": "video", "analyzeduration": "200000"}
OPEN_TIMEOUT_S, READ_TIMEOUT_S = 10.0, 3.0
# Frames that waited while the stream was opened come in a burst, which says nothing of the time.
SETTLE_NS = NS_PER_S // 4
MAX_SLEW = 0.001
MAX_JUMP_NS = 5 * NS_PER_S


class StreamClock:
    """Puts a stream's times on the system's clock, and keeps their intervals.

    The offset is that of the frame with the least delay. It follows a camera whose clock drifts,
    but so slowly that no speed changes by more than `MAX_SLEW`.
    """

    def __init__(self) -> None:
        self._offset_ns = self._settled_ns = 0
        self._last: tuple[int, int] | None = None

    def stamp_ns(self, stream_ns: int, arrival_ns: int) -> int | None:
        """Return None for the first moments of a stream, and after its times have jumped."""
        last, self._last = self._last, (stream_ns, arrival_ns)
        offset_ns = arrival_ns - stream_ns
        if last is None or stream_ns < last[0] or abs(offset_ns - last[1] + last[0]) > MAX_JUMP_NS:
            self._offset_ns, self._settled_ns = offset_ns, arrival_ns + SETTLE_NS
            return None
        if arrival_ns < self._settled_ns:
            self._offset_ns = min(self._offset_ns, offset_ns)
            return None
        most_ns = round(MAX_SLEW * (stream_ns - last[0]))
        self._offset_ns += min(max(offset_ns - self._offset_ns, -most_ns), most_ns)
        return stream_ns + self._offset_ns


class RtspCamera:
    def __init__(self, settings: DriverSettings) -> None:
        scheme, _, rest = passwords.reveal(settings.device).partition("://")
        try:
            self._stream = av.open(
                f"{scheme.lower()}://{rest}",
                format="rtsp",
                options=OPTIONS,
                timeout=(OPEN_TIMEOUT_S, READ_TIMEOUT_S),
            )
        except av.FFmpegError as error:
            raise _worded(error) from None
        self._clock, self._crop, self.lost = StreamClock(), Framing(), 0
        self._frames = self._decode()
        try:
            first = next(self._frames)
            check_frame_size(first.width, first.height)
        except InputError:
            self.close()
            raise
        self.size, self.pixel_format = (first.width, first.height), first.format.name

    def start(self, region: Region) -> None:
        self._crop = Framing(region)

    def read(self) -> Frame | None:
        frame = next(self._frames)
        if (frame.width, frame.height) != self.size:
            raise InputError(f"its picture has changed to {frame.width}x{frame.height}")
        if frame.time is None:
            return None
        stamp_ns = self._clock.stamp_ns(round(frame.time * NS_PER_S), time.time_ns())
        if stamp_ns is None:
            return None
        is_deep = frame.format.components[0].bits > 8
        pixels = frame.to_ndarray(format="gray16le" if is_deep else "bgr24")
        return Frame(stamp_ns, self._crop.picture(np.ascontiguousarray(pixels)))

    def close(self) -> None:
        self._stream.close()

    def _decode(self) -> Iterator[av.VideoFrame]:
        if not self._stream.streams.video:
            raise InputError("its stream has no video")
        try:
            for packet in self._stream.demux(self._stream.streams.video[0]):
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    self.lost += 1
                    continue
                self.lost += sum(frame.is_corrupt for frame in frames)
                yield from (frame for frame in frames if not frame.is_corrupt)
        except av.FFmpegError as error:
            raise _worded(error) from None
        raise InputError("its stream has ended")


def _worded(error: av.FFmpegError) -> InputError:
    """FFmpeg's own message holds the address, password and all."""
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return LoginError(
            "it refuses this user and password; give them as rtsp://USER:PASSWORD@HOST/PATH, "
            f"or the password in {passwords.VARIABLE}"
        )
    if isinstance(error, av.HTTPNotFoundError):
        return InputError("it has no stream at that path")
    if isinstance(error, av.ExitError):
        return InputError("it does not answer")
    return InputError(str(error.strerror).lower())
