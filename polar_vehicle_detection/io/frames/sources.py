"""One camera's frames from a folder, a video or an image file, read one at a time."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.frames.images import (
    IMAGE_SUFFIXES,
    list_images,
    read_image,
)
from polar_vehicle_detection.io.frames.name_stamps import stamp_in_name
from polar_vehicle_detection.io.frames.tiff_stacks import is_stack, page_readers
from polar_vehicle_detection.io.frames.unreadable import BadFrames
from polar_vehicle_detection.io.frames.video_reader import VideoFrames
from polar_vehicle_detection.stamped import NS_PER_S, Frame

logger = logging.getLogger(__name__)

ASSUMED_RATE_HZ = 10.0  # that of most public driving data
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
    if not path.is_dir() and path.suffix.lower() not in IMAGE_SUFFIXES:
        return VideoFrames(path)
    paths = _without_strays(list_images(path)) if path.is_dir() else [path]
    if not is_stack(paths[0]):
        return picture_files(path, paths, rate_hz, read_image)
    pages = [page for stack in paths for page in page_readers(stack)]
    stamps_ns = _regular_stamps(path, len(pages), rate_hz)
    return _Pictures(
        path, [(stamp_ns, "", read) for stamp_ns, read in zip(stamps_ns, pages, strict=True)]
    )


def picture_files(
    source: Path, paths: list[Path], rate_hz: float | None, read: Callable[[Path], np.ndarray]
) -> Frames:
    """Return files that each hold one frame, at the times in their names if they all have one."""
    timed = sorted((s, path) for path in paths if (s := stamp_in_name(path.stem)) is not None)
    intervals_ns = np.diff([stamp_ns for stamp_ns, _ in timed])
    if len(timed) < len(paths) or (len(paths) > 1 and np.median(intervals_ns) <= MIN_INTERVAL_NS):
        timed = list(zip(_regular_stamps(source, len(paths), rate_hz), paths, strict=True))
    return _Pictures(source, [(stamp_ns, p.name, partial(read, p)) for stamp_ns, p in timed])


def rate_or_assumed(path: Path, rate_hz: float | None) -> float:
    if rate_hz is None:
        logger.warning(
            "%s has no times, so %g Hz is assumed; set rate_hz in the rig, as speeds depend on it",
            path,
            ASSUMED_RATE_HZ,
        )
    return rate_hz or ASSUMED_RATE_HZ


def _regular_stamps(path: Path, count: int, rate_hz: float | None) -> list[int]:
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


@dataclass(frozen=True)
class _Pictures:
    source: Path
    pictures: list[tuple[int, str, Callable[[], np.ndarray]]]  # stamp, file name and reader

    def __len__(self) -> int:
        return len(self.pictures)

    def __iter__(self) -> Iterator[Frame]:
        with BadFrames(self.source) as bad:
            for stamp_ns, name, read in self.pictures:
                try:
                    frame = bad.good(Frame(stamp_ns, read(), name))
                except InputError as error:
                    frame = bad.frame(stamp_ns, str(error), name)
                yield frame
