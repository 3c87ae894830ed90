"""A video's frames, as a player shows them and at the times that the file gives them."""

import logging
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path

import av
import cv2
import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.frames.orientation import Orientation
from polar_vehicle_detection.io.frames.times import GUESSED_RATE_HZ
from polar_vehicle_detection.io.frames.unreadable import BadFrames
from polar_vehicle_detection.io.limits import check_frame_size
from polar_vehicle_detection.stamped import NS_PER_S, Frame

logger = logging.getLogger(__name__)

MAX_LOST_IN_A_ROW = 300  # a longer gap is a damaged time, and must not fill the memory
# A playlist that is named like a video must not fetch anything.
OPTIONS = {"protocol_whitelist": "file"}


class VideoFrames:
    """Its length is the count that the file states, which some formats only estimate."""

    def __init__(
        self,
        path: Path,
        rate_hz: float | None,
        as_stored: bool,
        calibrated_size: tuple[int, int] | None,
    ) -> None:
        self._path = path.absolute()
        try:
            with self._open() as video:
                stream = video.streams.video[0]
                check_frame_size(stream.width, stream.height)
                # A bare stream has no times. FFmpeg makes some up, and an encoder notes a default.
                kind = video.format
                self._is_bare = bool(
                    av.format.Flags(kind.flags) & av.format.Flags.no_timestamps
                ) or (kind.name.endswith(("_pipe", "image2", "mpjpeg")))
                own_hz = None if self._is_bare else stream.average_rate or stream.guessed_rate
                by_duration = round((video.duration or 0) / av.time_base * (own_hz or 0))
                codec = stream.codec_context.codec
                self._skips_still = codec.lossy and not codec.intra_only
                self._count = stream.frames or by_duration
                self._pixel_aspect = float(stream.sample_aspect_ratio or 1)
                if calibrated_size == (stream.width, stream.height):
                    self._pixel_aspect = 1
                check_frame_size(round(stream.width * self._pixel_aspect), stream.height)
                if self._is_bare:
                    self._count = sum(packet.size > 0 for packet in video.demux(stream))
        except (av.FFmpegError, IndexError):
            is_mp4 = path.suffix.lower() in (".mp4", ".mov", ".m4v")
            cause = ", or was cut short before its index was written" if is_mp4 else ""
            raise InputError(f"{path} is not a video, an image or a bag{cause}") from None
        self.times_are_guessed = self._is_bare and rate_hz is None
        self._interval_ns = NS_PER_S / float(own_hz or rate_hz or GUESSED_RATE_HZ)
        with closing(self._decoded()) as frames:
            first = next((frame for _, frame, _ in frames), None)
        if first is None:
            raise InputError(f"{path}: none of its frames can be decoded")
        matrix = None if as_stored else first.side_data.get("DISPLAYMATRIX")
        self._orientation = (
            Orientation()
            if matrix is None
            else Orientation.of_display_matrix(np.frombuffer(bytes(matrix), np.int32))
        )
        self.is_transposed = self._orientation.transposed

    def __len__(self) -> int:
        return max(self._count, 1)

    def __iter__(self) -> Iterator[Frame]:
        count, last_ns = 0, -round(self._interval_ns)
        with BadFrames(self._path) as bad:
            for stamp_ns, frame, after_damage in self._decoded():
                stamp_ns = stamp_ns if stamp_ns > last_ns else last_ns + round(self._interval_ns)
                # A gap in a sound video is the camera's own; after damage, it is frames lost.
                lost = round((stamp_ns - last_ns) / self._interval_ns) - 1 if after_damage else 0
                for step in range(1, min(lost, MAX_LOST_IN_A_ROW) + 1):
                    reason = f"{self._path}: frame {count} is damaged"
                    yield bad.frame(last_ns + round(step * self._interval_ns), reason)
                    count += 1
                yield bad.good(
                    Frame(stamp_ns, self._shown(frame), may_hold_still=self._skips_still)
                )
                count, last_ns = count + 1, stamp_ns
        if max(count, round(last_ns / self._interval_ns) + 1) < self._count - 1:
            logger.warning(
                "%s is cut short: read %d of its %d frames", self._path, count, len(self)
            )

    def _open(self) -> av.container.InputContainer:
        return av.open(self._path, container_options=OPTIONS, metadata_errors="ignore")

    def _decoded(self) -> Generator[tuple[int, av.VideoFrame, bool], None, None]:
        """Yield each frame's stamp, the frame, and whether any damage came before it."""
        with self._open() as video, suppress(av.FFmpegError):
            stream, damaged, number = video.streams.video[0], 0, 0
            # AVI states only the order of decoding, from which FFmpeg makes up the wrong times.
            is_avi = video.format.name == "avi" and stream.codec_context.has_b_frames
            start = None if is_avi else stream.start_time
            for packet in video.demux(stream):
                try:
                    frames = stream.decode(packet)
                except av.FFmpegError:
                    frames, damaged = [], damaged + 1
                for frame in frames:
                    ticks = frame.dts if is_avi else frame.pts
                    if self._is_bare or ticks is None:
                        stamp_ns = (number + damaged) * self._interval_ns
                    else:
                        start = ticks if start is None else start
                        stamp_ns = round((ticks - start) * (stream.time_base or 0) * NS_PER_S)
                    yield round(stamp_ns), frame, damaged > 0
                    number += 1

    def _shown(self, frame: av.VideoFrame) -> np.ndarray:
        components = frame.format.components
        if components[0].bits <= 8:
            pixels = frame.to_ndarray(format="bgr24", interpolation="BICUBIC")
        else:
            pixels = frame.to_ndarray(format="gray16le" if len(components) < 3 else "bgr48le")
        if self._pixel_aspect != 1:
            size = (round(frame.width * self._pixel_aspect), frame.height)
            method = cv2.INTER_AREA if self._pixel_aspect < 1 else cv2.INTER_CUBIC
            pixels = cv2.resize(pixels, size, interpolation=method)
        return self._orientation.shown(pixels)
