"""One vehicle's crossings of one line."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

# To count, a vehicle must swing this many of its sizes from one side to the other. Jitter does not.
SWING_SIZES = 0.6


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def distance_to(points: np.ndarray, foot: np.ndarray) -> float:
    """Return the distance from a foot to a chain of segments."""
    along, offsets = np.diff(points, axis=0), foot - points[:-1]
    shares = (offsets * along).sum(axis=1) / np.maximum((along**2).sum(axis=1), 1e-12)
    return float(np.hypot(*(offsets - shares.clip(0, 1)[:, None] * along).T).min())


def crossings(
    points: np.ndarray, start: np.ndarray, end: np.ndarray
) -> Iterator[tuple[int, float]]:
    """Yield the sign of each crossing that a step makes, and how far along the step it is."""
    along = np.diff(points, axis=0)
    before, after = _cross(along, start - points[:-1]), _cross(along, end - points[:-1])
    beside = _cross(end - start, points - start) > 0
    for n in np.flatnonzero(((before > 0) != (after > 0)) & (beside[:-1] != beside[1:])):
        yield (1 if after[n] > 0 else -1), before[n] / (before[n] - after[n])


@dataclass
class LineWatch:
    points: np.ndarray
    _foot: np.ndarray | None = None
    _time_s: float = 0.0
    _crossed_s: float = 0.0
    _net: int = 0  # the sum of the signs of the crossings that have not been counted
    _farthest_sizes: float = 0.0  # on the side on which it was last counted, or first seen

    def step(self, foot: np.ndarray, size: float, time_s: float) -> tuple[int, float] | None:
        """Return the sign and the time of a crossing, once it is certain."""
        if self._foot is not None:
            for sign, share in crossings(self.points, self._foot, foot):
                self._net += sign
                self._crossed_s = self._time_s + share * (time_s - self._time_s)
        self._foot, self._time_s = foot, time_s
        distance_sizes = distance_to(self.points, foot) / size
        if self._net == 0:
            self._farthest_sizes = max(self._farthest_sizes, distance_sizes)
        elif self._farthest_sizes + distance_sizes >= SWING_SIZES:
            sign = 1 if self._net > 0 else -1
            self._net, self._farthest_sizes = 0, distance_sizes
            return sign, self._crossed_s
        return None
