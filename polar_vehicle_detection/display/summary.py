"""What the report needs of a run, gathered frame by frame."""

from dataclasses import dataclass, field

import numpy as np

from polar_vehicle_detection.stamped import Hypothesis, Track, Tracks

MAX_PATH_POINTS = 40
SEEING = "all"


@dataclass(slots=True)
class Vehicle:
    """Kept for every track of a run, so it is small."""

    first_frame: int
    last_frame: int = 0
    type: str = ""
    frames: int = 0
    nearest_m: float = np.inf
    # Rows of x, y and speed, evenly spread over the track's life.
    samples: np.ndarray = field(default_factory=lambda: np.empty((0, 3), np.float32))
    frames_per_sample: int = 1

    @property
    def path_m(self) -> list[list[float]]:
        return list(self.samples[:, :2].tolist())

    def add(self, frame: int, track: Track) -> None:
        self.last_frame, self.type = frame, track.type
        if track.position_m is not None and track.velocity_mps is not None:
            self.nearest_m = min(self.nearest_m, float(np.hypot(*track.position_m[:2])))
            if self.frames % self.frames_per_sample == 0:
                sample = (*track.position_m[:2], np.linalg.norm(track.velocity_mps))
                self.samples = np.vstack([self.samples, np.array(sample, np.float32)])
            if len(self.samples) > MAX_PATH_POINTS:
                self.samples = self.samples[::2].copy()
                self.frames_per_sample *= 2
        self.frames += 1


class Summary:
    def __init__(self) -> None:
        self.frames = 0
        self.blind_frames = 0
        self.partial = ""  # why the results stop short of the input's end, if they do
        self.velocity_over_ground = False
        self.vehicles: dict[int, Vehicle] = {}
        # For each cue and for SEEING, the [first, after last] frames of each span in which it saw.
        self.spans: dict[str, list[list[int]]] = {SEEING: []}
        self.latest_cues: dict[str, Hypothesis] = {}
        # The overlay and the cues of the frame with the most tracks.
        self.poster: np.ndarray | None = None
        self.poster_cues: dict[str, Hypothesis] = {}
        self._poster_rank = self._rank = (-1, -1)

    def __str__(self) -> str:
        return f"{len(self.vehicles)} tracks in {self.frames} frames ({self.blind_frames} blind)"

    def add_tracks(self, frame: int, tracks: Tracks) -> None:
        self.frames = max(self.frames, frame + 1)
        self.blind_frames += tracks.blind
        self.velocity_over_ground |= tracks.velocity_over_ground
        self._rank = (len(tracks.tracks), len(tracks.live_cues))
        for track in tracks.tracks:
            self.vehicles.setdefault(track.id, Vehicle(frame)).add(frame, track)
        for name in tracks.live_cues if tracks.blind else (*tracks.live_cues, SEEING):
            spans = self.spans.setdefault(name, [])
            if spans and spans[-1][1] == frame:
                spans[-1][1] += 1
            else:
                spans.append([frame, frame + 1])

    def add_overlay(self, picture: np.ndarray) -> None:
        if self._rank >= self._poster_rank:
            self._poster_rank, self.poster = self._rank, picture
            self.poster_cues = dict(self.latest_cues)
