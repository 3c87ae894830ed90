"""The few latest rows of some planes, which stay in the processor's cache.

A ring has the shape (rows, planes, padded width), and holds row y at y modulo its length, which
is a power of two. Its rows have room for lanes that start or end outside the picture.
"""

import math

import numpy as np

from ...jit import inlined
from ..lanes import LANES, Pointer, address

PAD = LANES
LINE_BYTES = 64


def aligned_empty(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Return an array that starts a cache line: lanes that straddle two cost double."""
    size_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size_bytes + LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % LINE_BYTES)


def new_ring(rows: int, planes: int, width: int) -> np.ndarray:
    ring = aligned_empty((1 << (rows - 1).bit_length(), planes, PAD + (width // LANES + 5) * LANES))
    ring.fill(0)
    return ring


@inlined
def row(ring: np.ndarray, y: int, plane: int) -> Pointer:
    return address(ring, (y & (ring.shape[0] - 1), plane, PAD))


@inlined
def clamped(y: int, height: int) -> int:
    return min(max(y, 0), height - 1)


@inlined
def extend(values: Pointer, width: int) -> None:
    """Repeat a row's outermost values once."""
    values[-1], values[width] = values[0], values[width - 1]
