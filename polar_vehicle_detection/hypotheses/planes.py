"""Preparing the planes that the thermal and polarimetric cues judge."""

import cv2
import numpy as np

# Every camera's picture is brought to about this many pixels, so the cost is the same for all.
WORKING_PIXELS = 320 * 256
BLOCK_PX = 4
COARSEST_STRIDE = 32  # of the network


def to_working_size(plane: np.ndarray) -> np.ndarray:
    """Return a float32 plane of about `WORKING_PIXELS`, in the same shape."""
    height, width = plane.shape
    shrink = np.sqrt(plane.size / WORKING_PIXELS)
    size = tuple(
        COARSEST_STRIDE * max(round(n / shrink / COARSEST_STRIDE), 1) for n in (width, height)
    )
    plane = plane.astype(np.float32, copy=False)
    # Averaging by a whole factor is several times faster than by a fraction.
    factor = min(round(shrink), height, width)
    if factor > 1:
        plane = cv2.resize(plane, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return plane if factor > 1 and plane.shape == size[::-1] else cv2.resize(plane, size)


def block_means(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, None, fx=1 / BLOCK_PX, fy=1 / BLOCK_PX, interpolation=cv2.INTER_AREA)


def stripeless_blocks(plane: np.ndarray) -> np.ndarray:
    """Return block means without a sensor's stripes and dead pixels, which are no contrast."""
    blocks = block_means(plane)
    blocks -= blocks.mean(axis=0)
    blocks -= blocks.mean(axis=1, keepdims=True)
    return cv2.medianBlur(blocks, 3)


def median_of(plane: np.ndarray) -> float:
    """Return the median of a sample of the pixels."""
    sample = plane[::4, ::4].ravel()
    return float(np.partition(sample, len(sample) // 2)[len(sample) // 2])


def compress(plane: np.ndarray) -> np.ndarray:
    """Return sign(x) log(1 + |x|): in proportion near the noise, and slow to grow far above it."""
    plane = plane.astype(np.float32, copy=False)
    size = np.abs(plane)
    size += 1
    np.log(size, out=size)
    # np.copysign is not vectorised.
    size.view(np.uint32)[:] |= plane.view(np.uint32) & np.uint32(1 << 31)
    return size
