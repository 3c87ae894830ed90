"""Large frames in bands of rows, which threads can share."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2

# A frame is cut into bands by its size alone, so that the count of threads changes no result.
BAND_PIXELS = 2_000_000
BAND_ROWS_MULTIPLE = 8


def bands_of(height: int, width: int) -> list[slice]:
    count = max(height * width // BAND_PIXELS, 1)
    rows = math.ceil(height / count / BAND_ROWS_MULTIPLE) * BAND_ROWS_MULTIPLE
    return [slice(top, min(top + rows, height)) for top in range(0, height, rows)]


def for_each(work: Callable[[Any], Any], bands: Sequence) -> None:
    """Do the work on each band, with as many threads as OpenCV may use."""
    threads = min(len(bands), cv2.getNumThreads())
    if threads > 1:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, bands))
    else:
        for band in bands:
            work(band)
