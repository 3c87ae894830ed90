"""Work on a whole recording's tracks: their history, smoothing, and the mount that they show."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from polar_vehicle_detection.geometry.camera import Camera, Mount
from polar_vehicle_detection.geometry.upright import quarter_turns
from polar_vehicle_detection.stamped import NS_PER_S, RESTART_NS, Detections, Odometry, Track
from polar_vehicle_detection.tracking.any_way_up import AnyWayUpTracker
from polar_vehicle_detection.tracking.mount_estimation import MountEstimator, Road
from polar_vehicle_detection.tracking.result import TrackerResult
from polar_vehicle_detection.tracking.settings import TrackerSettings
from polar_vehicle_detection.tracking.smoothing import smooth_track

MOUNT_VEHICLES = 300  # more would add nothing to the errors that they all share


class Path(Protocol):
    def at(self, stamp_ns: int) -> Odometry | None: ...


def track_all(
    settings: TrackerSettings,
    static_platform: bool,
    frames: Iterable[Detections],
    camera: Camera,
    path: Path | None = None,
) -> Iterator[TrackerResult]:
    """Track each frame in turn, online. Where time jumps back, start again with new ids."""
    tracker, latest_ns = AnyWayUpTracker(settings, static_platform), None
    for detections in frames:
        stamp_ns = detections.stamp_ns
        if latest_ns is not None and stamp_ns < latest_ns - RESTART_NS:
            tracker, latest_ns = AnyWayUpTracker(settings, static_platform, tracker.next_id), None
        latest_ns = stamp_ns if latest_ns is None else max(stamp_ns, latest_ns)
        yield tracker.update(detections, camera, path.at(stamp_ns) if path else None)


def carry_back(results: Sequence[TrackerResult]) -> list[TrackerResult]:
    """Add each track to the frames in which it was followed but not yet known to be a vehicle."""
    tracks = [list(result.tracks) for result in results]
    index_of: dict[int, int] = {}
    for index, result in enumerate(results):
        index_of[result.stamp_ns] = index
        for stamp_ns, track in result.history:
            if stamp_ns in index_of:
                frame = tracks[index_of[stamp_ns]]
                frame += [] if any(other.id == track.id for other in frame) else [track]
    return [_holding(*pair) for pair in zip(results, tracks, strict=True)]


def smooth(results: Sequence[TrackerResult]) -> list[TrackerResult]:
    """Return the tracks as their whole lives show them, with history and without gaps."""
    results = carry_back(results)
    lives: dict[int, dict[int, Track]] = defaultdict(dict)
    for index, result in enumerate(results):
        for track in result.tracks:
            lives[track.id][index] = track
    tracks: list[list[Track]] = [[] for _ in results]
    for life in lives.values():
        for index, track in smooth_track(life, results).items():
            tracks[index].append(track)
    return [_holding(*pair) for pair in zip(results, tracks, strict=True)]


def estimate_mount(results: Iterable[TrackerResult], given: Mount | None = None) -> Road:
    """Fit a mount to the results of a tracker that knew the lens, and the `given` mount if any."""
    estimator, time_s, last_ns = None, 0.0, None
    for result in results:
        # A recording's stamps may start again.
        time_s += 0 if last_ns is None else abs(result.stamp_ns - last_ns) / NS_PER_S
        last_ns = result.stamp_ns
        if estimator is None and (locator := result.locator):
            estimator = MountEstimator(locator.static_platform, locator.given.mount, MOUNT_VEHICLES)
        if estimator:
            estimator.observe(result.sightings, time_s)
    road = (estimator or MountEstimator(True, None)).by_traffic_alone()
    # The tracker saw the pictures upright.
    roll_deg, *others = road.mount.rpy_deg
    roll_deg = (roll_deg - 90 * quarter_turns(given) + 180) % 360 - 180
    return replace(road, mount=road.mount.model_copy(update={"rpy_deg": (roll_deg, *others)}))


def _holding(result: TrackerResult, tracks: list[Track]) -> TrackerResult:
    return replace(result, tracks=tuple(sorted(tracks, key=lambda track: track.id)), history=())
