"""One vehicle's crossings of one line."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

# To count, a vehicle must swing this many of its sizes from one side to the other. Jitter does not.
SWING_SIZES = 0.6
# A vehicle that is found just past a line, or lost just before it, has crossed it too, if its speed
# over STEADY_S is brisk and would take it there within UNSEEN_S.
STEADY_S, UNSEEN_S, BRISK_SIZES_PER_S = 0.25, 0.6, 2.0
BESIDE_SHARE = 0.15
SAME_LANE_SIZES, SAME_VEHICLE_SIZES = 0.25, 2.0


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


def passing_beside(points: np.ndarray, paths: Iterable[np.ndarray]) -> int:
    """Count the paths that miss a line, but would cross it if it were a little longer."""
    beyond = BESIDE_SHARE * (points[-1] - points[0])
    ends = ((points[0], points[0] - beyond), (points[-1], points[-1] + beyond))

    def meets(path: np.ndarray, segments: Iterable[tuple[np.ndarray, np.ndarray]]) -> bool:
        return any(next(crossings(path, *segment), None) for segment in segments)

    return sum(meets(path, ends) and not meets(path, pairwise(points)) for path in paths)


@dataclass(frozen=True)
class Crossing:
    sign: int
    time_s: float
    point: np.ndarray
    size: float
    speed: float  # in the point's units each second
    is_inferred: bool = False  # the vehicle was not seen on both sides

    def could_be(self, other: "Crossing") -> bool:
        """Say whether both are of one vehicle: two cannot be on one piece of road."""
        size = max(self.size, other.size)
        return (
            self.sign == other.sign
            and math.dist(self.point, other.point) < SAME_LANE_SIZES * size
            and abs(self.time_s - other.time_s) * self.speed < SAME_VEHICLE_SIZES * size
        )


class LineWatch:
    def __init__(self, points: np.ndarray) -> None:
        self._points = points
        self._path: deque[tuple[float, np.ndarray]] = deque()  # its last times and feet
        self._size = 1.0
        self._last: Crossing | None = None
        self._net = 0  # the sum of the signs of the crossings that have not been counted
        self._farthest_sizes = 0.0  # on the side on which it was last counted, or first seen
        self._is_new = True

    def step(self, foot: np.ndarray, size: float, time_s: float) -> Crossing | None:
        """Return a crossing, once it is certain."""
        self._path.append((time_s, foot))
        self._size = size
        if len(self._path) > 1:
            for crossing in self._crossings(self._path[-2], self._path[-1]):
                self._last, self._net = crossing, self._net + crossing.sign
        inferred = None
        if self._is_new and time_s - self._path[0][0] >= STEADY_S:
            self._is_new, inferred = False, self._beyond(self._path[0], -UNSEEN_S)
        while not self._is_new and time_s - self._path[1][0] >= STEADY_S:
            self._path.popleft()
        distance_sizes = distance_to(self._points, foot) / size
        if self._net == 0:
            self._farthest_sizes = max(self._farthest_sizes, distance_sizes)
        elif self._last and self._farthest_sizes + distance_sizes >= SWING_SIZES:
            sign = 1 if self._net > 0 else -1
            self._net, self._farthest_sizes = 0, distance_sizes
            return replace(self._last, sign=sign)
        return inferred

    def finish(self) -> Crossing | None:
        """Return the crossing of a vehicle that was lost for good just before the line."""
        return None if self._is_new else self._beyond(self._path[-1], UNSEEN_S)

    def _beyond(self, end: tuple[float, np.ndarray], interval_s: float) -> Crossing | None:
        """Carry a brisk vehicle on past one end of its path."""
        (first_s, first), (last_s, last) = self._path[0], self._path[-1]
        velocity = (last - first) / (last_s - first_s)
        if math.hypot(*velocity) < BRISK_SIZES_PER_S * self._size:
            return None
        other = (end[0] + interval_s, end[1] + velocity * interval_s)
        found = next(self._crossings(*((end, other) if interval_s > 0 else (other, end))), None)
        return found and replace(found, is_inferred=True)

    def _crossings(
        self, start: tuple[float, np.ndarray], end: tuple[float, np.ndarray]
    ) -> Iterator[Crossing]:
        interval_s, way = end[0] - start[0], end[1] - start[1]
        for sign, share in crossings(self._points, start[1], end[1]):
            time_s, point = start[0] + share * interval_s, start[1] + share * way
            yield Crossing(sign, time_s, point, self._size, math.hypot(*way) / interval_s)
