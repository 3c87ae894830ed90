"""One camera's frames from a folder, a video or an image file, read one at a time."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.frames.images import IMAGE_SUFFIXES, list_images, read_image
from polar_vehicle_detection.io.frames.tiff_stacks import is_stack, page_readers
from polar_vehicle_detection.io.frames.unreadable import BadFrames
from polar_vehicle_detection.io.frames.video_reader import VideoFrames
from polar_vehicle_detection.stamped import NS_PER_S, Frame

logger = logging.getLogger(__name__)

ASSUMED_RATE_HZ = 10.0  # that of most public driving data
# No camera is this fast: such "stamps" are a start time followed by a frame counter.
MIN_INTERVAL_NS = 1_000_000
# Seconds since 1970, from 2001 to 2096; then a fraction, or milli-, micro- or nanoseconds.
EPOCH = re.compile(r"(?<!\d)([1-3]\d{9})(?:\.(\d{1,9})|[_-]?(\d{9}|\d{6}|\d{3}))?(?!\d)")
DATE = re.compile(
    r"(?<!\d)(20\d\d)[-_]?(\d\d)[-_]?(\d\d)[-_T ]?(\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)"
    r"(?:\.(\d{1,9})|[_-]?(\d{9}|\d{6}|\d{3}))?(?!\d)"
)
SECONDS = re.compile(r"\d{1,9}\.\d+")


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
        advice = "set rate_hz in the rig, as speeds depend on it"
        logger.warning("%s has no times, so %g Hz is assumed; %s", path, ASSUMED_RATE_HZ, advice)
    return rate_hz or ASSUMED_RATE_HZ


def stamp_in_name(stem: str) -> int | None:
    """Return the time in a name such as 1700000000.25, 1700000000250 or 2023-11-14_22-13-20.25."""
    if SECONDS.fullmatch(stem):
        return int(Decimal(stem) * NS_PER_S)
    if found := EPOCH.search(stem):
        whole_s = int(found[1])
    elif found := DATE.search(stem):
        try:
            date = datetime.strptime("".join(found.groups()[:6]), "%Y%m%d%H%M%S")
        except ValueError:
            return None
        whole_s = int(date.replace(tzinfo=timezone.utc).timestamp())
    else:
        return None
    fraction = "".join(filter(None, found.groups()[-2:]))
    return whole_s * NS_PER_S + int(fraction.ljust(9, "0"))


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
        which = f"{len(strays)} image(s) not named like the rest, such as {strays[0]}"
        logger.warning("%s: left out %s", paths[0].parent, which)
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
