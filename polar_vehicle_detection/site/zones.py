"""One vehicle's visits to one zone."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

# A vehicle has entered once it is this far in, or has been in for this long.
ENTER_SIZES, ENTER_S = 0.1, 0.15
LEAVE_SIZES = 0.4


@dataclass
class ZoneWatch:
    points: np.ndarray
    stop_s: float
    is_inside: bool = False
    _has_stopped: bool = False
    _entered_s: float = 0.0
    _over_edge_s: float | None = None  # since when it has been on the other side of the outline

    def step(
        self, foot: np.ndarray, size: float, time_s: float, still_s: float
    ) -> Iterator[tuple[str, float]]:
        """Yield each event and its time. A visit has one `stopped` at most."""
        outline = (self.points - foot).astype(np.float32)
        depth_sizes = cv2.pointPolygonTest(outline, (0, 0), measureDist=True) / size
        if (depth_sizes >= 0) == self.is_inside:
            self._over_edge_s = None
        elif self._over_edge_s is None:
            self._over_edge_s = time_s
        if (since_s := self._over_edge_s) is not None:
            if self.is_inside and depth_sizes <= -LEAVE_SIZES:
                self.is_inside, self._over_edge_s = False, None
                yield "left", since_s
            elif not self.is_inside and (depth_sizes >= ENTER_SIZES or time_s - since_s >= ENTER_S):
                self.is_inside, self._over_edge_s = True, None
                self._entered_s, self._has_stopped = since_s, False
                yield "entered", since_s
        has_stood = min(still_s, time_s - self._entered_s) >= self.stop_s
        if self.is_inside and has_stood and depth_sizes > -ENTER_SIZES and not self._has_stopped:
            self._has_stopped = True
            yield "stopped", time_s
