"""One camera's frames from a folder, a video or an image file, read one at a time."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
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
from polar_vehicle_detection.io.frames.tiff_stacks import count_pages, is_stack, read_pages
from polar_vehicle_detection.io.frames.unreadable import BadFrames
from polar_vehicle_detection.io.frames.video_reader import VideoFrames
from polar_vehicle_detection.stamped import NS_PER_S, Frame

logger = logging.getLogger(__name__)

ASSUMED_RATE_HZ = 10.0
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
    return (_Stacks if is_stack(paths[0]) else _ImageFiles)(path, paths, rate_hz)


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


class _ImageFiles:
    def __init__(self, source: Path, paths: list[Path], rate_hz: float | None) -> None:
        self._source = source
        named = sorted((s, path) for path in paths if (s := stamp_in_name(path.stem)) is not None)
        intervals = np.diff([stamp for stamp, _ in named] or [0])
        if len(named) == len(paths) and (len(paths) == 1 or np.median(intervals) > MIN_INTERVAL_NS):
            self._files = named
        else:
            self._files = list(
                zip(_regular_stamps(source, len(paths), rate_hz), paths, strict=True)
            )

    def __len__(self) -> int:
        return len(self._files)

    def __iter__(self) -> Iterator[Frame]:
        with BadFrames(self._source) as bad:
            for stamp_ns, path in self._files:
                try:
                    frame = bad.good(Frame(stamp_ns, read_image(path), path.name))
                except InputError as error:
                    frame = bad.frame(stamp_ns, str(error), path.name)
                yield frame


class _Stacks:
    """Multi-page files, which follow one another."""

    def __init__(self, source: Path, paths: list[Path], rate_hz: float | None) -> None:
        self._source = source
        self._counts = {path: count_pages(path) for path in paths}
        self._stamps_ns = _regular_stamps(source, sum(self._counts.values()), rate_hz)

    def __len__(self) -> int:
        return len(self._stamps_ns)

    def __iter__(self) -> Iterator[Frame]:
        stamps_ns = iter(self._stamps_ns)
        with BadFrames(self._source) as bad:
            for path, count in self._counts.items():
                for number, pixels in enumerate(read_pages(path, count), 1):
                    if pixels is None:
                        yield bad.frame(next(stamps_ns), f"{path}: page {number} is damaged")
                    else:
                        yield bad.good(Frame(next(stamps_ns), pixels))
