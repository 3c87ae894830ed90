"""The allocator's settings."""

import ctypes
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
# glibc raises its own limit as far as this first one, once it has seen such a block freed.
LARGEST_KEPT_BYTES, MOST_IDLE_BYTES = 32 * 2**20, 256 * 2**20


@cache
def keep_freed_memory() -> None:
    """Else glibc takes each frame's memory from the kernel anew, which costs more than a copy."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT_BYTES)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, MOST_IDLE_BYTES)
