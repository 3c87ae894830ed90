"""Arithmetic on boxes: rows of x1, y1, x2, y2."""

from collections.abc import Callable

import numpy as np


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the (N, M) areas that each pair of boxes shares."""
    width = np.minimum(first[:, 2:3], second[:, 2]) - np.maximum(first[:, 0:1], second[:, 0])
    height = np.minimum(first[:, 3:4], second[:, 3]) - np.maximum(first[:, 1:2], second[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the (N, M) intersections over unions."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-12)


def suppress(
    scores: np.ndarray,
    duplicates: Callable[[int, np.ndarray], np.ndarray],
    limit: int | None = None,
) -> np.ndarray:
    """Greedy non-maximum suppression: return the indices of up to `limit` survivors, best first.

    `duplicates(best, remaining)` says which of the `remaining` indices the survivor `best`
    removes. They are sorted by score, and the first is `best` itself.
    """
    remaining = np.argsort(-scores, kind="stable")
    kept: list[int] = []
    while len(remaining) and len(kept) != limit:
        kept.append(remaining[0])
        remaining = remaining[1:][~duplicates(remaining[0], remaining)[1:]]
    return np.array(kept, int)


def suppress_overlaps(
    boxes: np.ndarray, scores: np.ndarray, max_iou: float, limit: int | None = None
) -> np.ndarray:
    """Suppress each box whose IoU with a better survivor is above `max_iou`."""
    return suppress(scores, lambda best, rest: iou(boxes[[best]], boxes[rest])[0] > max_iou, limit)
