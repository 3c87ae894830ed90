"""Files that hold a run of frames: multi-page TIFF, and (N, H, W) NumPy arrays."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, TiffImagePlugin

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.frames.images import checked_pixels, is_zero_white

logger = logging.getLogger(__name__)

# OpenCV walks the file from its first page at each call, so pages are read some at a time.
BYTES_PER_READ = 16_000_000
MAX_CHANNELS = 4


def is_stack(path: Path) -> bool:
    """Tell a run of frames from a single picture, which may have a thumbnail for a second page."""
    if path.suffix.lower() == ".npy":
        with suppress(OSError, ValueError):
            shape = np.lib.format.open_memmap(path, mode="r").shape
            return len(shape) == 4 or (len(shape) == 3 and shape[2] > MAX_CHANNELS)
    if path.suffix.lower() not in (".tif", ".tiff") or cv2.imcount(str(path)) < 2:
        return False
    return len({page.shape for page in _read(path, 0, 2)}) < 2


def page_readers(path: Path) -> list[Callable[[], np.ndarray]]:
    """Return a function for each page, which gives its pixels."""
    if path.suffix.lower() == ".npy":
        frames = np.lib.format.open_memmap(path, mode="r")
        return [partial(checked_pixels, frame) for frame in frames]
    count = cv2.imcount(str(path))
    with suppress(OSError, EOFError), Image.open(path) as image:
        image.seek(count - 1)
        if isinstance(image, TiffImagePlugin.TiffImageFile) and image.tag_v2.next:
            logger.warning("%s is cut short: its first %d pages can be read", path, count)
    is_inverted = is_zero_white(path)
    page_bytes = sum(page.nbytes for page in _read(path, 0, 1)) or BYTES_PER_READ
    at_once, ahead = max(BYTES_PER_READ // page_bytes, 1), dict[int, np.ndarray]()

    def read(index: int) -> np.ndarray:
        if index not in ahead:
            ahead.update(enumerate(_read(path, index, at_once) or _read(path, index, 1), index))
        if index not in ahead:
            raise InputError(f"{path}: page {index + 1} is damaged")
        pixels = checked_pixels(ahead.pop(index))
        return ~pixels if is_inverted and pixels.dtype == np.uint16 else pixels

    return [partial(read, index) for index in range(max(count, 1))]


def _read(path: Path, start: int, count: int) -> list[np.ndarray]:
    with suppress(cv2.error):
        return list(cv2.imreadmulti(str(path), start, count, flags=cv2.IMREAD_UNCHANGED)[1])
    return []
