"""A video's frames, at the times that the file gives them."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.frames.unreadable import BadFrames
from polar_vehicle_detection.io.limits import check_frame_size
from polar_vehicle_detection.stamped import NS_PER_S, Frame

logger = logging.getLogger(__name__)

MAX_LOST_IN_A_ROW = 300  # a longer gap is a damaged time, and must not fill the memory


class VideoFrames:
    """Its length is the count that the file states, which some formats only estimate."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        try:
            with av.open(self._path, metadata_errors="ignore") as video:
                stream = video.streams.video[0]
                check_frame_size(stream.width, stream.height)
                rate_hz = float(stream.average_rate or stream.guessed_rate or 25)
                self._count = stream.frames or round((video.duration or 0) / av.time_base * rate_hz)
        except (av.FFmpegError, IndexError):
            raise InputError(
                f"{path} is not a video or an image, or was cut short before its index was written"
            ) from None
        self._interval_ns = round(NS_PER_S / rate_hz)

    def __len__(self) -> int:
        return max(self._count, 1)

    def __iter__(self) -> Iterator[Frame]:
        count, last_ns = 0, -self._interval_ns
        with BadFrames(self._path) as bad:
            for stamp_ns, pixels, after_damage in self._decoded():
                stamp_ns = stamp_ns if stamp_ns > last_ns else last_ns + self._interval_ns
                # A gap in a sound video is the camera's own; after damage, it is frames lost.
                lost = round((stamp_ns - last_ns) / self._interval_ns) - 1 if after_damage else 0
                for step in range(1, min(lost, MAX_LOST_IN_A_ROW) + 1):
                    reason = f"{self._path}: frame {count} is damaged"
                    yield bad.frame(last_ns + step * self._interval_ns, reason)
                    count += 1
                yield bad.good(Frame(stamp_ns, pixels))
                count, last_ns = count + 1, stamp_ns
        if count == 0:
            raise InputError(f"{self._path}: none of its frames can be decoded")
        if max(count, round(last_ns / self._interval_ns) + 1) < self._count - 1:
            logger.warning(
                "%s is cut short: read %d of its %d frames", self._path, count, len(self)
            )

    def _decoded(self) -> Iterator[tuple[int, np.ndarray, bool]]:
        with av.open(self._path, metadata_errors="ignore") as video, suppress(av.FFmpegError):
            stream, damaged = video.streams.video[0], False
            for packet in video.demux(stream):
                try:
                    frames = stream.decode(packet)
                except av.FFmpegError:
                    frames, damaged = [], True
                for frame in frames:
                    time_s = ((frame.pts or 0) - (stream.start_time or 0)) * (stream.time_base or 0)
                    kind = "gray16le" if frame.format.name.startswith("gray16") else "bgr24"
                    pixels = frame.to_ndarray(format=kind, interpolation="BICUBIC")
                    yield round(time_s * NS_PER_S), pixels, damaged
