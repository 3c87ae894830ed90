"""The tracking stage: boxes in, identities and 3D states out.

Identities are decided in the picture, so they need no calibration and survive a wrong one. Where
the lens is known, each track's boxes also feed a 3D filter. Tracks are the rows of one table.
"""

import copy
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from polar_vehicle_detection.geometry.camera import Camera, Intrinsics, Mount
from polar_vehicle_detection.geometry.geodesy import GeoReference
from polar_vehicle_detection.stamped import (
    NS_PER_S,
    OBJECT_CLASSES,
    Detections,
    Fix,
    Frame,
    Odometry,
    Track,
)
from polar_vehicle_detection.tracking import association, edges, ground, life
from polar_vehicle_detection.tracking.filters import box as box_filter
from polar_vehicle_detection.tracking.filters.paper import BoxFlow, PaperFilter
from polar_vehicle_detection.tracking.filters.vehicle.filter import VehicleFilter
from polar_vehicle_detection.tracking.result import TrackerResult
from polar_vehicle_detection.tracking.screening import Found, usable
from polar_vehicle_detection.tracking.settings import TrackerSettings
from polar_vehicle_detection.tracking.step import Sightings, Step
from polar_vehicle_detection.tracking.table import TRACK, with_new_tracks

# A longer wait for a frame is a stall, in which nothing could have been seen.
STALL_FRAMES = 3.0
# Odometry that moves faster than this has been reset.
MAX_PLATFORM_SPEED_MPS = 100.0
HISTORY_FRAMES = 1000  # bounds the memory of a track that is never confirmed
# A moving region holds shadows and neighbours too, so its edges are this much noisier.
FOREGROUND_ROUGHNESS = 4.0
NO_PLACE: tuple = (None,) * 7  # the 3D fields of a Track


class Tracker:
    """Call `update` with each frame's detections, even if there are none, in order of time."""

    def __init__(self, settings: TrackerSettings, static_platform: bool, first_id: int = 1) -> None:
        self._settings, self._static = settings, static_platform
        self._paper = settings.method == "paper"
        self._boxes = box_filter.BoxFilter(static_platform)
        self._space: PaperFilter | VehicleFilter = VehicleFilter(static_platform)
        if self._paper:
            self._space = PaperFilter(3 if settings.state == "space" else 2)
        self._table = np.zeros(0, TRACK)
        self._flow = BoxFlow()
        start = None
        if settings.latitude_deg is not None and settings.longitude_deg is not None:
            start = Fix(0, settings.latitude_deg, settings.longitude_deg, settings.altitude_m)
        self._geo = GeoReference(start, settings.heading_deg)
        self.next_id = first_id
        self._history: dict[int, deque] = defaultdict(lambda: deque(maxlen=HISTORY_FRAMES))
        self._last: Detections | None = None
        self._stamp_ns = 0
        self._pose: np.ndarray | None = None
        self._frame_s = life.INDEPENDENT_S
        self._border = edges.Border()

    def update(
        self,
        detections: Detections,
        camera: Camera,
        odometry: Odometry | None = None,
        fix: Fix | None = None,
        frame: Frame | None = None,
    ) -> TrackerResult:
        """Take in one frame's boxes, and return the tracks at its stamp."""
        found = usable(detections, self._settings.start_score)
        stamp_ns = detections.stamp_ns
        odometry = self._platform(stamp_ns, odometry)
        step = self._step(stamp_ns, camera, odometry)
        table = self._table
        shapes = table["box_mean"][:, :, box_filter.VALUE].copy()
        self._advance(table, step, odometry)
        if self._paper and frame is not None and not detections.blind:
            centres = self._flow.follow(frame, shapes)
            np.copyto(
                table["box_mean"][:, :2, box_filter.VALUE], centres, where=np.isfinite(centres)
            )
        self._keep(life.alive(table, self._settings))
        if not detections.blind:
            self._take(found, detections.image_size, step)
        if odometry is not None:
            self._geo.observe(odometry, fix)
        self._stamp_ns = max(stamp_ns, self._stamp_ns) if self._last else stamp_ns
        self._last, self._pose = detections, None if odometry is None else odometry.pose
        return self._result(self._table, stamp_ns, camera, odometry, self._confirm(camera))

    def predict(
        self,
        stamp_ns: int,
        camera: Camera,
        odometry: Odometry | None = None,
        fix: Fix | None = None,
    ) -> TrackerResult:
        """Return the tracks predicted for a later frame. The tracker does not change.

        Odometry carries the geographic place on from the last update's fix, so `fix` is not used.
        """
        odometry = self._platform(stamp_ns, odometry)
        table = self._table.compress(life.worth_showing(self._table, self._settings))
        self._advance(table, self._step(stamp_ns, camera, odometry), odometry)
        return self._result(table[life.alive(table, self._settings)], stamp_ns, camera, odometry)

    def _platform(self, stamp_ns: int, odometry: Odometry | None) -> Odometry | None:
        return Odometry(stamp_ns, np.eye(4)) if self._static else odometry

    def _step(self, stamp_ns: int, camera: Camera, odometry: Odometry | None) -> Step:
        interval_s = max(stamp_ns - self._stamp_ns, 0) / NS_PER_S if self._last else 0.0
        motion = None
        if odometry is not None and self._pose is not None and not self._static:
            # np.linalg would wake BLAS's threads, and wait for them on a busy machine.
            motion = cv2.invert(odometry.pose)[1] @ self._pose
            reach_m = MAX_PLATFORM_SPEED_MPS * (interval_s + 0.05)
            if not all(abs(shift_m) <= reach_m for shift_m in motion[:3, 3].tolist()):
                motion = None
        return Step(interval_s, camera, motion, odometry is not None)

    def _advance(self, table: np.ndarray, step: Step, odometry: Odometry | None) -> None:
        if not len(table):
            return
        table["unseen_s"] += step.interval_s
        self._boxes.predict(table, step)
        # When odometry comes, goes or jumps, velocities change their meaning.
        unbroken = step.motion is not None or (odometry is None and self._pose is None)
        if step.camera.intrinsics and (self._static or unbroken):
            self._space.predict(table, step)
        else:
            table["located"] = False

    def _keep(self, kept: np.ndarray) -> None:
        if not all(kept.tolist()):
            for lost in self._table["id"][~kept].tolist():
                self._history.pop(lost, None)
            self._table = self._table.compress(kept)

    def _take(self, found: Found, size: tuple[int, int] | None, step: Step) -> None:
        """Give the boxes to tracks, old and new."""
        frame_s = min(step.interval_s, STALL_FRAMES * self._frame_s)
        self._frame_s += 0.2 * (frame_s - self._frame_s) * (frame_s > 0)
        self._border.observe(size, step.camera.intrinsics, found.boxes)
        self._keep(self._border.clip(self._table))
        rows, columns = self._match(found.boxes @ box_filter.SHAPE_FROM_BOX, found)
        start_score = float(self._settings.start_score)
        life.note_frame(self._table, rows, columns, found, frame_s, start_score, self._static)
        if step.camera.intrinsics and len(rows):
            seen = self._sightings(rows, found.boxes[columns], found.foreground_only[columns])
            self._space.update(self._table, seen, step)

    def _match(self, shapes: np.ndarray, found: Found) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of the tracks that were found or born, and the indices of their boxes."""
        table = self._table
        rows, columns = association.assign(table, shapes, found, self._boxes.noise)
        self._boxes.update(table, rows, shapes[columns])
        starts = found.strong | self._paper
        starts[columns] = False
        if not np.count_nonzero(starts):
            return rows, columns
        new = np.flatnonzero(starts)
        new_rows = len(table) + np.arange(len(new))
        self._table = with_new_tracks(table, len(new), self.next_id)
        self.next_id += len(new)
        self._boxes.start(self._table, new_rows, shapes[new])
        return np.concatenate([rows, new_rows]), np.concatenate([columns, new])

    def _sightings(self, rows: np.ndarray, boxes: np.ndarray, rough: np.ndarray) -> Sightings:
        sizes = box_filter.sizes_of(boxes @ box_filter.SHAPE_FROM_BOX)
        if np.count_nonzero(rough):
            sizes[rough] *= FOREGROUND_ROUGHNESS
        cut, covered = self._border.cuts(boxes), edges.covered_by_nearer(boxes)
        return Sightings(rows, boxes, self._boxes.noise * sizes, cut, covered)

    def _confirm(self, camera: Camera) -> tuple[tuple[int, Track], ...]:
        """Confirm the tracks that have earned it, and return their earlier sightings."""
        table = self._table
        rows = (~table["confirmed"] & (table["unseen_s"] == 0)).nonzero()[0]
        if not len(rows):
            return ()
        history: list[tuple[int, Track]] = []
        for row in rows:
            track = table[row]
            if life.convincing(track, self._paper or ground.could_stand_on_road(track)):
                track["confirmed"] = True
                history += self._history.pop(track["id"], ())
        rows = rows[~table["confirmed"][rows]]
        for waiting in self._tracks(table.take(rows), camera, self._pose) if len(rows) else ():
            self._history[waiting.id].append((self._stamp_ns, waiting))
        return tuple(history)

    def _result(
        self,
        table: np.ndarray,
        stamp_ns: int,
        camera: Camera,
        odometry: Odometry | None,
        history: tuple[tuple[int, Track], ...] = (),
    ) -> TrackerResult:
        pose = None if odometry is None else odometry.pose
        shown = life.worth_showing(table, self._settings)
        if np.count_nonzero(table["unseen_s"][shown]):
            table = table.compress(shown)
            shown = self._border.clip(table)
            # A vehicle that is missed at the border has most likely left.
            shown &= (table["missed_s"] == 0) | ~self._border.cuts(box_filter.boxes_of(table)).any(
                axis=1
            )
        tracks = self._tracks(table if all(shown.tolist()) else table.compress(shown), camera, pose)
        camera_m = camera.base_from_optical[:3, 3]
        if limit_m := self._settings.max_range_m:
            tracks = [track for track in tracks if _within(track, camera_m, limit_m)]
            history = tuple(past for past in history if _within(past[1], camera_m, limit_m))
        return TrackerResult(
            stamp_ns,
            tuple(tracks),
            velocity_over_ground=pose is not None,
            live_cues=self._last.live_cues if self._last else (),
            blind=self._last.blind if self._last else True,
            history=history,
            pose=pose,
            camera_m=camera_m,
            geo_reference=copy.copy(self._geo),
        )

    def _tracks(self, table: np.ndarray, camera: Camera, pose: np.ndarray | None) -> list[Track]:
        flat = zip(
            table["id"].tolist(),
            box_filter.boxes_of(table),
            table["score"].tolist(),
            table["types"].copy(),
            table["unseen_s"].tolist(),
            strict=True,
        )
        located = table["located"]
        solid: Iterator[tuple] = iter(())
        if located.any():
            state, covariance, size_m, heading_rad = self._space.places(
                table.compress(located), camera, self._boxes.noise
            )
            away = state[:, :2] - camera.base_from_optical[:2, 3]
            variance = np.einsum("ni,nij,nj->n", away, covariance[:, :2, :2], away)
            sigma_m = np.sqrt(variance / (away**2).sum(axis=1).clip(1e-12)).tolist()
            on_earth = None if pose is None else self._geo.locate(state[:, :3], pose)
            fixes = [None] * len(state) if on_earth is None else map(tuple, on_earth.tolist())
            motion = state[:, :3], state[:, 3:], covariance
            solid = zip(*motion, size_m, heading_rad.tolist(), sigma_m, fixes, strict=True)
        classes: list[tuple] = [
            (OBJECT_CLASSES[index],) for index in table["object_class"].tolist()
        ]
        return [
            Track(*row, *(next(solid) if located[n] else NO_PLACE), *classes[n])
            for n, row in enumerate(flat)
        ]


def _within(track: Track, camera_m: np.ndarray, limit_m: float) -> bool:
    return track.position_m is None or np.hypot(*(track.position_m - camera_m)[:2]) <= limit_m


@cache
def compile_kernels() -> None:
    """Track a made-up vehicle, which reaches every kernel, so that no frame waits for Numba."""
    camera = Camera(Intrinsics((100, 100), 100, 100, 50, 50), Mount(xyz_m=(0, 0, 1.5)))
    tracker = Tracker(TrackerSettings(), static_platform=False)
    found = np.array([[40.0, 50, 60, 65]]), np.ones(1), np.full((1, 4), 0.25), ((),)
    for stamp_ns in (0, NS_PER_S // 10):
        tracker.update(Detections(stamp_ns, None, *found), camera, Odometry(stamp_ns, np.eye(4)))
