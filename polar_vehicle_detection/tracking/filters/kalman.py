"""Many small, independent Kalman filters, stepped by filterpy.

A call to filterpy costs far more than a small filter's arithmetic, so several filters are stacked
into one block-diagonal filter for each call. The results are those of separate filters.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

import numpy as np

STACKED_STATES = 48


def filterpy() -> ModuleType:
    """Import it only for the methods that use it: it brings scipy.stats, which takes 0.5 s."""
    return import_module("filterpy.kalman")


def predict_each(
    mean: np.ndarray, covariance: np.ndarray, transition: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return x = F x and P = F P F' + Q. Every argument has a row for each filter."""
    return _step(filterpy().predict, mean, covariance, transition, noise)


def update_each(
    mean: np.ndarray,
    covariance: np.ndarray,
    measured: np.ndarray,
    noise: np.ndarray,
    observation: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return x and P given z = H x + noise. Every argument has a row for each filter."""
    return _step(filterpy().update, mean, covariance, measured, noise, observation)


def constant_velocity(interval_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Return F, and Q for white acceleration of unit density, of a place and its rate."""
    t = interval_s
    return np.array([[1, t], [0, 1.0]]), np.array([[t**3 / 3, t**2 / 2], [t**2 / 2, t]])


def _step(step: Callable, *arguments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, size = arguments[0].shape
    mean, covariance = np.empty((count, size)), np.empty((count, size, size))
    stacked = STACKED_STATES // size
    for start in range(0, count, stacked):
        rows = slice(start, start + stacked)
        x, p = step(*[_stack(argument[rows]) for argument in arguments])
        mean[rows] = x.reshape(-1, size)
        covariance[rows] = _blocks(p, len(x) // size, size, size)
    return mean, covariance


def _stack(parts: np.ndarray) -> np.ndarray:
    if parts.ndim == 2:
        return parts.ravel()
    count, height, width = parts.shape
    matrix = np.zeros((count * height, count * width))
    _blocks(matrix, count, height, width)[:] = parts
    return matrix


def _blocks(matrix: np.ndarray, count: int, height: int, width: int) -> np.ndarray:
    """Return a view of the blocks on a matrix's diagonal."""
    down, across = matrix.strides
    strides = (height * down + width * across, down, across)
    return np.ndarray((count, height, width), np.float64, matrix, 0, strides)
