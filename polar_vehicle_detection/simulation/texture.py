"""Noise that is fixed to surfaces, and filtered to the size of a pixel so that it never aliases."""

import math
from functools import cache

import numpy as np
from numba import njit

TILE, LEVELS = 256, 8


@cache
def noise_tile() -> np.ndarray:
    """A periodic 1/f tile of unit spread. Level k keeps the detail wider than 2^k texels."""
    frequency = np.hypot(np.fft.fftfreq(TILE)[:, None], np.fft.rfftfreq(TILE))
    white = np.random.default_rng(0).standard_normal((TILE, TILE))
    spectrum = np.fft.rfft2(white) / (frequency + 0.02) * (frequency > 0)
    levels = [np.fft.irfft2(spectrum * np.exp(-6 * (frequency * 2**k) ** 2)) for k in range(LEVELS)]
    return (np.stack(levels, -1) / levels[0].std()).astype(np.float32)


@njit(fastmath=True, inline="always")
def noise_at(tile: np.ndarray, u: float, v: float, level: float) -> float:
    """Sample the tile, in texels, for a pixel that covers 2^level of them."""
    if level >= LEVELS - 1:
        return 0.0
    level = max(level, 0.0)
    column, row, low = math.floor(u), math.floor(v), np.uint64(level)
    across, down, up = u - column, v - row, level - low
    left, right = column & (TILE - 1), (column + 1) & (TILE - 1)
    top, bottom, high = row & (TILE - 1), (row + 1) & (TILE - 1), low + np.uint64(1)
    a = tile[top, left, low] + up * (tile[top, left, high] - tile[top, left, low])
    b = tile[top, right, low] + up * (tile[top, right, high] - tile[top, right, low])
    c = tile[bottom, left, low] + up * (tile[bottom, left, high] - tile[bottom, left, low])
    d = tile[bottom, right, low] + up * (tile[bottom, right, high] - tile[bottom, right, low])
    return (a + across * (b - a)) * (1 - down) + (c + across * (d - c)) * down
