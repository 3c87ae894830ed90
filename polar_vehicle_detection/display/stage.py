"""The display stage: remembers trails, and draws on demand."""

from collections import deque

import numpy as np
from pydantic import Field

from polar_vehicle_detection.display.markers import track_markers
from polar_vehicle_detection.display.overlay import draw_overlay
from polar_vehicle_detection.settings import Settings
from polar_vehicle_detection.stamped import NS_PER_S, Frame, Markers, Odometry, Tracks

TRAIL_POINTS = 30


class DisplaySettings(Settings):
    trail_s: float = Field(3.0, ge=0, le=600, description="How far back a track's trail reaches.")
    plan_range_m: float = Field(80.0, ge=4, le=10_000, description="The plan view's reach.")


class Display:
    def __init__(self, settings: DisplaySettings) -> None:
        self._settings = settings
        self._pose = np.eye(4)
        self._has_odometry = False
        # Kept in the fixed frame where there is odometry, so that a parked car has no trail.
        self._history: dict[int, deque[tuple[int, np.ndarray]]] = {}

    def update(self, tracks: Tracks, odometry: Odometry | None) -> None:
        if self._has_odometry != (odometry is not None):
            self._history.clear()
        self._has_odometry = odometry is not None
        self._pose = odometry.pose if odometry else np.eye(4)
        trail_ns = self._settings.trail_s * NS_PER_S
        for track in tracks.tracks:
            if track.position_m is not None:
                points = self._history.setdefault(track.id, deque(maxlen=TRAIL_POINTS))
                if not points or tracks.stamp_ns - points[-1][0] >= trail_ns / TRAIL_POINTS:
                    points.append((tracks.stamp_ns, self._pose @ [*track.position_m, 1]))
        for track_id, points in list(self._history.items()):
            while points and tracks.stamp_ns - points[0][0] > trail_ns:
                points.popleft()
            if not points:
                del self._history[track_id]

    def markers(self, tracks: Tracks) -> Markers:
        return track_markers(tracks, self._trails())

    def overlay(self, tracks: Tracks, frame: Frame, with_plan: bool) -> Frame:
        plan_range_m = self._settings.plan_range_m if with_plan else None
        picture = draw_overlay(frame.pixels, tracks, self._trails(), plan_range_m)
        return Frame(tracks.stamp_ns, picture)

    def _trails(self) -> dict[int, np.ndarray]:
        base_from_fixed = np.linalg.inv(self._pose)[:3]
        return {
            track_id: np.array([point for _, point in points]) @ base_from_fixed.T
            for track_id, points in self._history.items()
        }
