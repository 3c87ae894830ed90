"""A video's frames, at the times that the file gives them."""

import logging
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path

import cv2
import imageio_ffmpeg
import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.frames.unreadable import BadFrames
from polar_vehicle_detection.io.limits import check_frame_size
from polar_vehicle_detection.stamped import NS_PER_S, Frame

logger = logging.getLogger(__name__)

GREY_16 = [int.from_bytes(code, "little") for code in (b"Y1\x00\x10", b"\x10\x001Y")]
# OpenCV reports a damaged frame just as it does the end, so the end is this many in a row.
MAX_FAILED_READS = 300


class VideoFrames:
    """Its length is the count that the file states, which some formats only estimate."""

    def __init__(self, path: Path) -> None:
        self._path = path
        video = self._open()
        self._count = max(int(video.get(cv2.CAP_PROP_FRAME_COUNT)), 1)
        self._interval_ns = NS_PER_S / video.get(cv2.CAP_PROP_FPS)
        video.release()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Frame]:
        video = self._open()
        count, failures, last_ns = 0, 0, -round(self._interval_ns)
        damaged = False
        is_deep = int(video.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT)) in GREY_16
        with BadFrames(self._path) as bad, closing(self._deep_pixels()) as deep_pixels:
            while failures < MAX_FAILED_READS:
                decoded, pixels = video.read()
                if not decoded:
                    failures += 1
                    continue
                if is_deep:
                    pixels = next(deep_pixels, pixels)
                stamp_ns = round(video.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
                if stamp_ns <= last_ns:  # a raw stream has no times
                    stamp_ns = last_ns + round((failures + 1) * self._interval_ns)
                # A gap in a sound video is the camera's own; after damage, it is frames lost.
                damaged |= failures > 0
                lost = round((stamp_ns - last_ns) / self._interval_ns) - 1 if damaged else 0
                for step in range(1, min(lost, MAX_FAILED_READS) + 1):
                    reason = f"{self._path}: frame {count} is damaged"
                    yield bad.frame(last_ns + round(step * self._interval_ns), reason)
                    count += 1
                yield bad.good(Frame(stamp_ns, pixels))
                count, failures, last_ns = count + 1, 0, stamp_ns
        video.release()
        if count == 0:
            raise InputError(f"{self._path}: none of its frames can be decoded")
        if max(count, round(last_ns / self._interval_ns) + 1) < self._count - 1:
            logger.warning(
                "%s is cut short: read %d of its %d frames", self._path, count, self._count
            )

    def _deep_pixels(self) -> Generator[np.ndarray, None, None]:
        """Decode 16-bit grey, which OpenCV 4.6 cuts to 8 bits."""
        options = {"pix_fmt": "gray16le", "output_params": ["-fps_mode", "passthrough"]}
        path = str(self._path.absolute())
        with closing(imageio_ffmpeg.read_frames(path, bits_per_pixel=16, **options)) as frames:
            width, height = next(frames)["size"]
            with suppress(RuntimeError):  # a file that is cut short
                for content in frames:
                    yield np.frombuffer(bytearray(content), np.uint16).reshape(height, width)

    def _open(self) -> cv2.VideoCapture:
        video = cv2.VideoCapture(str(self._path.absolute()), cv2.CAP_FFMPEG)
        if not video.isOpened():
            raise InputError(
                f"{self._path} is not a video or an image, or was cut short before its index "
                "was written"
            )
        check_frame_size(
            int(video.get(cv2.CAP_PROP_FRAME_WIDTH)), int(video.get(cv2.CAP_PROP_FRAME_HEIGHT))
        )
        return video
