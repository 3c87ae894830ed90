"""What the report needs of a run, gathered frame by frame."""

from dataclasses import dataclass, field

import numpy as np

from polar_vehicle_detection.stamped import Hypothesis, Track, Tracks

MAX_PATH_POINTS = 40
SEEING = "all"


@dataclass
class Vehicle:
    first_frame: int
    last_frame: int
    latest: Track
    frames: int = 0
    nearest_m: float = np.inf
    path_m: list[np.ndarray] = field(default_factory=list)
    speeds_mps: list[float] = field(default_factory=list)
    frames_per_point: int = 1

    def add(self, frame: int, track: Track) -> None:
        self.last_frame, self.latest = frame, track
        if track.position_m is not None and track.velocity_mps is not None:
            self.nearest_m = min(self.nearest_m, float(np.hypot(*track.position_m[:2])))
            if self.frames % self.frames_per_point == 0:
                self.path_m.append(track.position_m[:2])
                self.speeds_mps.append(float(np.linalg.norm(track.velocity_mps)))
            if len(self.path_m) > MAX_PATH_POINTS:
                del self.path_m[1::2], self.speeds_mps[1::2]
                self.frames_per_point *= 2
        self.frames += 1


class Summary:
    def __init__(self) -> None:
        self.frames = 0
        self.blind_frames = 0
        self.velocity_over_ground = False
        self.vehicles: dict[int, Vehicle] = {}
        # For each cue and for SEEING, the [first, after last] frames of each span in which it saw.
        self.spans: dict[str, list[list[int]]] = {SEEING: []}
        self.latest_cues: dict[str, Hypothesis] = {}
        # The overlay and the cues of the frame with the most tracks.
        self.poster: np.ndarray | None = None
        self.poster_cues: dict[str, Hypothesis] = {}
        self._poster_rank = self._rank = (-1, -1)

    def add_tracks(self, frame: int, tracks: Tracks) -> None:
        self.frames = max(self.frames, frame + 1)
        self.blind_frames += tracks.blind
        self.velocity_over_ground |= tracks.velocity_over_ground
        self._rank = (len(tracks.tracks), len(tracks.live_cues))
        for track in tracks.tracks:
            self.vehicles.setdefault(track.id, Vehicle(frame, frame, track)).add(frame, track)
        for name in tracks.live_cues + (SEEING,) * (not tracks.blind):
            spans = self.spans.setdefault(name, [])
            if spans and spans[-1][1] == frame:
                spans[-1][1] += 1
            else:
                spans.append([frame, frame + 1])

    def add_overlay(self, picture: np.ndarray) -> None:
        if self._rank >= self._poster_rank:
            self._poster_rank, self.poster = self._rank, picture
            self.poster_cues = dict(self.latest_cues)
