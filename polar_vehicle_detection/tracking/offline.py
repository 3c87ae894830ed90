"""Work on a whole recording's tracks: the history carried back, and smoothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.stamped import RESTART_NS, Detections, Odometry, Track
from polar_vehicle_detection.tracking.any_way_up import AnyWayUpTracker
from polar_vehicle_detection.tracking.result import TrackerResult
from polar_vehicle_detection.tracking.settings import TrackerSettings
from polar_vehicle_detection.tracking.smoothing import smooth_track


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


def _holding(result: TrackerResult, tracks: list[Track]) -> TrackerResult:
    return replace(result, tracks=tuple(sorted(tracks, key=lambda track: track.id)), history=())
