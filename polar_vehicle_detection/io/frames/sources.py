"""The one way in for a camera's frames: a bag, a folder, a video, a stack or one picture."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.bags.reader import is_bag
from polar_vehicle_detection.io.frames.bag_frames import BagFrames
from polar_vehicle_detection.io.frames.images import (
    IMAGE_SUFFIXES,
    list_images,
    orientation_of,
    read_image,
)
from polar_vehicle_detection.io.frames.stacks import is_stack, page_readers
from polar_vehicle_detection.io.frames.times import has_time, regular_times, times_of_names
from polar_vehicle_detection.io.frames.unread_formats import refuse_unread_format
from polar_vehicle_detection.io.frames.unreadable import BadFrames
from polar_vehicle_detection.io.frames.video_reader import VideoFrames
from polar_vehicle_detection.stamped import Frame

logger = logging.getLogger(__name__)


class Frames(Protocol):
    """Frames in order. An unreadable one keeps its place and time, and has (0, 0) pixels."""

    @property
    def times_are_guessed(self) -> bool:
        """Nothing states the times, so the stamps only keep the frames in order."""

    @property
    def is_transposed(self) -> bool:
        """The file asks for a quarter turn, so the frames' rows are the sensor's columns."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Frame]: ...


def open_frames(
    path: Path,
    rate_hz: float | None = None,
    *,
    topic: str | None = None,
    as_stored: bool = False,
    calibrated_size: tuple[int, int] | None = None,
    as_stills: bool = False,
) -> Frames:
    """Open any recording. Pictures come as a player shows them: upright, with square pixels.

    `rate_hz` times the frames that have no times. `topic` chooses among a bag's cameras.
    `as_stored` leaves pictures unturned, and a `calibrated_size` leaves a video of that size
    unstretched, for a rig that itself describes what is stored. `as_stills` keeps every picture
    of a folder, however it is named.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"there is no file or folder {path}")
    if is_bag(path):
        return BagFrames(path, topic)
    if not path.is_dir() and path.suffix.lower() not in IMAGE_SUFFIXES:
        refuse_unread_format(path)
        return VideoFrames(path, rate_hz, as_stored, calibrated_size)
    paths = _without_strays(list_images(path), as_stills) if path.is_dir() else [path]
    read = partial(read_image, as_stored=as_stored)
    if not (stacks := set(filter(is_stack, paths))):
        is_transposed = not as_stored and orientation_of(paths[0]).transposed
        return picture_files(path, paths, rate_hz, read, is_transposed)
    pages: list[tuple[str, Callable[[], np.ndarray]]] = []
    for file in paths:
        pages += (
            [("", page) for page in page_readers(file)]
            if file in stacks
            else [(file.name, partial(read, file))]
        )
    times = regular_times(range(len(pages)), rate_hz)
    return _Pictures(path, times.stamps_ns, pages, times.are_guessed)


def picture_files(
    source: Path,
    paths: list[Path],
    rate_hz: float | None,
    read: Callable[[Path], np.ndarray],
    is_transposed: bool = False,
) -> Frames:
    """Return files that each hold one frame."""
    times = times_of_names([path.stem for path in paths], rate_hz)
    files = [(paths[index].name, partial(read, paths[index])) for index in times.order]
    return _Pictures(source, times.stamps_ns, files, times.are_guessed, is_transposed)


def _without_strays(paths: list[Path], as_stills: bool) -> list[Path]:
    """Leave out the odd `preview.png` from a folder in which most names differ only in digits."""
    patterns = [re.sub(r"\d+(\.\d+)?", "0", path.stem.lower()) for path in paths]
    counts = Counter(patterns)
    kept = [path for path, pattern in zip(paths, patterns, strict=True) if counts[pattern] > 1]
    if max(counts.values()) <= max(len(paths) / 2, 1) or (as_stills and not has_time(kept[0].stem)):
        return paths
    if strays := sorted({*paths} - {*kept}):
        logger.warning(
            "%s: left out %d image(s) not named like the rest, such as %s",
            paths[0].parent,
            len(strays),
            strays[0].name,
        )
    return kept


@dataclass(frozen=True)
class _Pictures:
    source: Path
    stamps_ns: list[int]
    readers: Sequence[tuple[str, Callable[[], np.ndarray]]]  # each with its file's name
    times_are_guessed: bool
    is_transposed: bool = False

    def __len__(self) -> int:
        return len(self.readers)

    def __iter__(self) -> Iterator[Frame]:
        with BadFrames(self.source) as bad:
            for stamp_ns, (name, read) in zip(self.stamps_ns, self.readers, strict=True):
                try:
                    frame = bad.good(Frame(stamp_ns, read(), name))
                except InputError as error:
                    frame = bad.frame(stamp_ns, str(error), name)
                yield frame
