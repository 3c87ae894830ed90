"""H.264 MP4 files that browsers play."""

from collections.abc import Generator
from pathlib import Path

import cv2
import imageio_ffmpeg
import numpy as np

FFMPEG_OPTIONS = [
    *("-preset", "ultrafast", "-crf", "25", "-g", "30"),
    # Written in fragments, so that it plays after a crash; made an ordinary MP4 on closing.
    *("-movflags", "+frag_keyframe+hybrid_fragmented", "-flush_packets", "1", "-f", "mp4"),
]


class VideoWriter:
    """Takes 8-bit grey or BGR pictures. The first sets the size, and others are scaled to it."""

    def __init__(self, path: Path, rate_hz: float) -> None:
        self._path, self._rate_hz = Path(path), rate_hz
        self._encoder: Generator[None, np.ndarray | None, None] | None = None
        self._size = (0, 0)

    def write(self, picture: np.ndarray) -> None:
        if self._encoder is None:
            self._size = (picture.shape[1], picture.shape[0])
            self._encoder = self._start()
        if picture.ndim == 2:
            picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
        if picture.shape[1::-1] != self._size:
            picture = cv2.resize(picture, self._size, interpolation=cv2.INTER_AREA)
        across, down = (side % 2 for side in self._size)
        try:
            self._encoder.send(
                cv2.copyMakeBorder(picture, 0, down, 0, across, cv2.BORDER_REPLICATE)
            )
        except OSError:
            raise OSError(f"cannot write {self._path}; is the disk full?") from None

    def close(self) -> None:
        if self._encoder is not None:
            self._encoder.close()

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> Generator[None, np.ndarray | None, None]:
        self._path.write_bytes(b"")  # fails here, by name, if the place cannot be written
        encoder = imageio_ffmpeg.write_frames(
            str(self._path.absolute()),
            # Browsers need 4:2:0 colour, which needs even sides.
            tuple(side + side % 2 for side in self._size),
            pix_fmt_in="bgr24",
            fps=max(self._rate_hz, 0.01),
            codec="libx264",
            quality=None,
            macro_block_size=1,
            ffmpeg_log_level="error",
            output_params=FFMPEG_OPTIONS,
        )
        encoder.send(None)
        return encoder
