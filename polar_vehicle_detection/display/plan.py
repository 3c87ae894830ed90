"""The frame of a plan view: the bounds of the paths and what is near them, and a grid for them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

GRID_STEPS_M = [digit * 10**power for power in range(7) for digit in (1, 2, 5)]
GRID_CELLS = 14
MIN_SIDE_M = 20
# A few wild positions must not shrink the rest.
PERCENTILES = (1, 99)


def on_page(points_m: np.ndarray) -> np.ndarray:
    """Return base-frame points as right and down on the page, with x up."""
    return -points_m[:, ::-1]


@dataclass(frozen=True)
class Plan:
    """In metres, right and down."""

    corner: np.ndarray
    size: np.ndarray
    step_m: int

    @classmethod
    def around(cls, paths_m: Iterable[np.ndarray], fixed_m: Iterable[np.ndarray]) -> "Plan":
        bounds = np.percentile(np.vstack(list(paths_m)), PERCENTILES, axis=0)
        fixed = np.vstack(list(fixed_m))
        reach_m = max(np.ptp(bounds, axis=0).max() / 2, MIN_SIDE_M)
        is_near = ((fixed > bounds[0] - reach_m) & (fixed < bounds[1] + reach_m)).all(axis=1)
        points = on_page(np.vstack([bounds, fixed[is_near]]))
        size = np.maximum(np.ptp(points, axis=0) * 1.15, MIN_SIDE_M)
        size = np.maximum(size, (1.5 * size[1], size[0] / 3))
        step_m = next(step for step in GRID_STEPS_M if size[0] <= step * GRID_CELLS)
        return cls((points.min(axis=0) + points.max(axis=0) - size) / 2, size, step_m)

    def ticks(self, axis: int) -> range:
        first = int(np.ceil(self.corner[axis] / self.step_m)) * self.step_m
        return range(first, int(self.corner[axis] + self.size[axis]) + 1, self.step_m)
