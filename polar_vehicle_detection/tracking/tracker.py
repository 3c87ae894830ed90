"""The tracking stage: boxes in, identities and 3D states out.

Identities are decided in the picture, so they need no calibration and survive a wrong one. Where
the lens is known, each track's boxes also feed a 3D filter. Tracks are the rows of one table.
"""

import copy
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache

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
from polar_vehicle_detection.tracking import association, life
from polar_vehicle_detection.tracking.filters import box as box_filter
from polar_vehicle_detection.tracking.filters.paper import BoxFlow
from polar_vehicle_detection.tracking.filters.vehicle.filter import VehicleFilter
from polar_vehicle_detection.tracking.locating import Locator
from polar_vehicle_detection.tracking.result import TrackerResult, solid_fields
from polar_vehicle_detection.tracking.screening import Found, usable
from polar_vehicle_detection.tracking.settings import TrackerSettings
from polar_vehicle_detection.tracking.sightings import NO_SIGHTINGS, Border, sightings_of
from polar_vehicle_detection.tracking.step import Step, step_between
from polar_vehicle_detection.tracking.table import TRACK, with_new_tracks

# A longer wait for a frame is a stall, in which nothing could have been seen.
STALL_FRAMES = 3.0
HISTORY_FRAMES = 1000  # bounds the memory of a track that is never confirmed
NO_PLACE: tuple = (None,) * 7  # the 3D fields of a Track


class Tracker:
    """Call `update` with each frame's detections, even if there are none, in order of time."""

    def __init__(self, settings: TrackerSettings, static_platform: bool, first_id: int = 1) -> None:
        self._settings, self._static = settings, static_platform
        self._paper = settings.method == "paper"
        self._boxes = box_filter.BoxFilter(static_platform)
        self._locator: Locator | None = None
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
        self._border = Border()

    def update(
        self,
        detections: Detections,
        camera: Camera,
        odometry: Odometry | None = None,
        fix: Fix | None = None,
        frame: Frame | None = None,
    ) -> TrackerResult:
        """Take in one frame's boxes, and return the tracks at its stamp."""
        found = usable(detections, self._settings.start_score, self._static)
        stamp_ns = detections.stamp_ns
        odometry = self._platform(stamp_ns, odometry)
        self._use(camera)
        step, table = self._step(stamp_ns, camera, odometry), self._table
        if self._paper and frame is not None and not detections.blind:
            centres = self._flow.follow(frame, table["box_mean"][:, :, box_filter.VALUE])
            self._advance(table, step)
            np.copyto(
                table["box_mean"][:, :2, box_filter.VALUE], centres, where=np.isfinite(centres)
            )
        else:
            self._advance(table, step)
        self._keep(self._alive(table))
        sightings = NO_SIGHTINGS
        if not detections.blind:
            sightings = self._take(found, detections.image_size, step)
        confirmed = self._confirm(sightings)
        if self._locator:
            self._locator.update(self._table, sightings, step)
        if odometry is not None:
            self._geo.observe(odometry, fix)
        self._stamp_ns = max(stamp_ns, self._stamp_ns) if self._last else stamp_ns
        self._last, self._pose = detections, None if odometry is None else odometry.pose
        return self._result(
            self._table, stamp_ns, self._pose, self._histories(confirmed), sightings
        )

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
        table = self._table.compress(self._shown(self._table))
        self._advance(table, self._step(stamp_ns, camera, odometry))
        pose = None if odometry is None else odometry.pose
        return self._result(table.compress(self._alive(table)), stamp_ns, pose, (), NO_SIGHTINGS)

    def _platform(self, stamp_ns: int, odometry: Odometry | None) -> Odometry | None:
        return Odometry(stamp_ns, np.eye(4)) if self._static else odometry

    def _use(self, camera: Camera) -> None:
        known = self._locator.given if self._locator else None
        if known is not camera and known != camera:
            self._table["located"] = False
            self._locator = (
                Locator(self._settings, self._static, camera) if camera.intrinsics else None
            )

    def _step(self, stamp_ns: int, camera: Camera, odometry: Odometry | None) -> Step:
        interval_s = max(stamp_ns - self._stamp_ns, 0) / NS_PER_S if self._last else 0.0
        pose = None if odometry is None else odometry.pose
        return step_between(interval_s, camera, self._static, self._pose, pose)

    def _advance(self, table: np.ndarray, step: Step) -> None:
        if len(table):
            table["unseen_s"] += step.interval_s
            self._boxes.predict(table, step)
            if self._locator:
                self._locator.predict(table, step)

    def _alive(self, table: np.ndarray) -> np.ndarray:
        settings = self._settings
        return life.alive(table, float(settings.max_unseen_s), float(settings.max_blind_s))

    def _shown(self, table: np.ndarray) -> np.ndarray:
        return life.worth_showing(table, float(self._settings.show_unseen_s), self._border.box)

    def _keep(self, kept: np.ndarray) -> None:
        if not all(kept.tolist()):
            for lost in self._table["id"][~kept].tolist():
                self._history.pop(lost, None)
            self._table = self._table.compress(kept)

    def _take(self, found: Found, size: tuple[int, int] | None, step: Step) -> np.ndarray:
        """Give the boxes to tracks, old and new, and return them as sightings."""
        frame_s = min(step.interval_s, STALL_FRAMES * self._frame_s)
        self._frame_s += 0.2 * (frame_s - self._frame_s) * (frame_s > 0)
        lens, border = step.camera.intrinsics, self._border
        border.observe(size, lens, found.boxes)
        self._keep(border.clip(self._table))
        shapes = found.boxes @ box_filter.SHAPE_FROM_BOX
        duplicate = association.duplicates_among(shapes, found) & (not self._paper)
        rows, columns = self._match(shapes, found, duplicate)
        rules = frame_s, float(self._settings.start_score), self._static
        life.note_frame(self._table, rows, columns, found, duplicate, border.box, *rules)
        if lens is None or not len(rows):
            return NO_SIGHTINGS
        return sightings_of(self._table, rows, columns, found, lens, border, self._boxes.noise)

    def _match(
        self, shapes: np.ndarray, found: Found, duplicate: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of the tracks that were found or born, and the indices of their boxes."""
        table = self._table
        rows, columns = association.assign(table, shapes, found, duplicate, self._boxes.noise)
        self._boxes.update(table, rows, shapes[columns])
        starts = (found.strong & ~duplicate) | self._paper
        starts[columns] = False
        if not np.count_nonzero(starts):
            return rows, columns
        new = np.flatnonzero(starts)
        new_rows = len(table) + np.arange(len(new))
        self._table = with_new_tracks(table, len(new), self.next_id)
        self.next_id += len(new)
        self._boxes.start(self._table, new_rows, shapes[new])
        return np.concatenate([rows, new_rows]), np.concatenate([columns, new])

    def _confirm(self, sightings: np.ndarray) -> np.ndarray:
        """Confirm the tracks that have earned it. Return the rows that were waiting to be."""
        table = self._table
        rows = (~table["confirmed"] & (table["unseen_s"] == 0)).nonzero()[0]
        space = self._locator.filter if self._locator else None
        for row in rows.tolist():
            track, height_m, own = table[row], None, sightings["row"] == row
            if track["simulation_only"] and isinstance(space, VehicleFilter) and own.any():
                height_m = space.height_by_road_m(sightings["edges"][own][0])
            if life.convincing(track, height_m, self._static):
                track["confirmed"] = sightings["confirmed"][own] = True
        return rows

    def _histories(self, waiting: np.ndarray) -> tuple[tuple[int, Track], ...]:
        """Remember the tracks that still wait, and return the past of those that no longer do."""
        if not len(waiting):
            return ()
        table = self._table.take(waiting)
        for track in self._tracks(table.compress(~table["confirmed"]), self._pose):
            self._history[track.id].append((self._stamp_ns, track))
        confirmed = table["id"][table["confirmed"]].tolist()
        return tuple(past for key in confirmed for past in self._history.pop(key, ()))

    def _result(
        self,
        table: np.ndarray,
        stamp_ns: int,
        pose: np.ndarray | None,
        history: tuple[tuple[int, Track], ...],
        sightings: np.ndarray,
    ) -> TrackerResult:
        if not all((shown := self._shown(table)).tolist()):
            table = table.compress(shown)
        if np.count_nonzero(table["unseen_s"]):
            table = table.view(np.uint8).copy().view(TRACK)  # the clip is only for show
            table = table.compress(self._border.clip(table) & self._shown(table))
        tracks = self._tracks(table, pose)
        camera = self._locator.camera if self._locator else Camera()
        if limit_m := self._settings.max_range_m:
            camera_m = camera.base_from_optical[:3, 3]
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
            camera=camera,
            geo_reference=copy.copy(self._geo),
            sightings=sightings,
            locator=self._locator,
        )

    def _tracks(self, table: np.ndarray, pose: np.ndarray | None) -> list[Track]:
        located = table["located"].tolist()
        solid: Iterator[tuple] = iter(())
        if self._locator and any(located):
            rows = table if all(located) else table.compress(located)
            places = self._locator.filter.places(rows, pose is not None)
            on_earth = None if pose is None else self._geo.locate(places.state[:, :3], pose)
            solid = solid_fields(places, self._locator.camera, on_earth)
        flat = zip(
            table["id"].tolist(),
            box_filter.boxes_of(table),
            table["score"].tolist(),
            table["types"].copy(),
            table["unseen_s"].tolist(),
            strict=True,
        )
        classes: list[tuple] = [(OBJECT_CLASSES[k],) for k in table["object_class"].tolist()]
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
    tracker = Tracker(TrackerSettings(), static_platform=True)
    found = np.array([[40.0, 50, 60, 65]]), np.ones(1), np.full((1, 4), 0.25), ((),)
    for stamp_ns in (0, NS_PER_S // 10):
        tracker.update(Detections(stamp_ns, None, *found), camera)
