"""One camera's frames from a folder, a video or an image file, read one at a time."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.bad_frames import BadFrames
from polar_vehicle_detection.io.images import (
    IMAGE_SUFFIXES,
    checked_pixels,
    list_images,
    read_image,
)
from polar_vehicle_detection.io.name_stamps import stamp_in_name
from polar_vehicle_detection.io.video_reader import VideoFrames
from polar_vehicle_detection.stamped import NS_PER_S, Frame

logger = logging.getLogger(__name__)

ASSUMED_RATE_HZ = 10.0
# OpenCV walks a TIFF file from its first page at each call, so pages are read some at a time.
PAGES_PER_READ = 32
# No camera is this fast: such "stamps" are a start time followed by a frame counter.
MIN_INTERVAL_NS = 1_000_000


class Frames(Protocol):
    """Frames in order. An unreadable one keeps its place and time, and has (0, 0) pixels."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Frame]: ...


def open_frames(path: Path, rate_hz: float | None = None) -> Frames:
    """Open a folder, video or image. `rate_hz` times the frames that carry no stamps."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    if path.is_dir():
        return _ImageFiles(path, _without_strays(list_images(path)), rate_hz)
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        return VideoFrames(path)
    if path.suffix.lower() in (".tif", ".tiff") and (pages := cv2.imcount(str(path))) > 1:
        return _Pages(path, regular_stamps(path, pages, rate_hz))
    read_image(path)  # a lone image that is bad is an error, not a bad frame
    return _ImageFiles(path, [path], rate_hz)


def rate_or_assumed(path: Path, rate_hz: float | None) -> float:
    if rate_hz is None:
        logger.warning(
            "%s has no times, so %g Hz is assumed; set rate_hz in the rig, as speeds depend on it",
            path,
            ASSUMED_RATE_HZ,
        )
    return rate_hz or ASSUMED_RATE_HZ


def regular_stamps(path: Path, count: int, rate_hz: float | None) -> list[int]:
    rate_hz = rate_or_assumed(path, rate_hz) if count > 1 else 1
    return [round(index * NS_PER_S / rate_hz) for index in range(count)]


def _without_strays(paths: list[Path]) -> list[Path]:
    """Leave out the odd `preview.png` from a folder in which most names differ only in digits."""
    forms = [re.sub(r"\d+(\.\d+)?", "0", path.stem.lower()) for path in paths]
    counts = Counter(forms)
    if max(counts.values()) <= max(len(paths) / 2, 1):
        return paths
    if strays := [p.name for p, form in zip(paths, forms, strict=True) if counts[form] == 1]:
        logger.warning(
            "%s: left out %d image(s) not named like the rest, such as %s",
            paths[0].parent,
            len(strays),
            strays[0],
        )
    return [path for path, form in zip(paths, forms, strict=True) if counts[form] > 1]


class _ImageFiles:
    def __init__(self, source: Path, paths: list[Path], rate_hz: float | None) -> None:
        self._source = source
        named = sorted((s, path) for path in paths if (s := stamp_in_name(path.stem)) is not None)
        intervals = np.diff([stamp for stamp, _ in named] or [0])
        if len(named) == len(paths) and (len(paths) == 1 or np.median(intervals) > MIN_INTERVAL_NS):
            self._files = named
        else:
            self._files = list(zip(regular_stamps(source, len(paths), rate_hz), paths, strict=True))

    def __len__(self) -> int:
        return len(self._files)

    def __iter__(self) -> Iterator[Frame]:
        with BadFrames(self._source) as bad:
            for stamp_ns, path in self._files:
                try:
                    frame = Frame(stamp_ns, read_image(path), path.name)
                except InputError as error:
                    frame = bad.frame(stamp_ns, str(error), path.name)
                yield frame


class _Pages:
    def __init__(self, path: Path, stamps_ns: list[int]) -> None:
        self._path, self._stamps_ns = path, stamps_ns
        read_image(path)

    def __len__(self) -> int:
        return len(self._stamps_ns)

    def __iter__(self) -> Iterator[Frame]:
        pages: list[np.ndarray] = []
        with BadFrames(self._path) as bad:
            for index, stamp_ns in enumerate(self._stamps_ns):
                pages = pages or self._read(index, PAGES_PER_READ) or self._read(index, 1)
                if pages:
                    yield Frame(stamp_ns, checked_pixels(pages.pop(0)))
                else:
                    yield bad.frame(stamp_ns, f"{self._path}: page {index + 1} is damaged")

    def _read(self, start: int, count: int) -> list[np.ndarray]:
        with suppress(cv2.error):
            return list(
                cv2.imreadmulti(str(self._path), start, count, flags=cv2.IMREAD_UNCHANGED)[1]
            )
        return []
