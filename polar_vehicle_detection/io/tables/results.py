"""The CSV files of detections and tracks."""

from collections.abc import Iterable
from pathlib import Path

from polar_vehicle_detection.io.tables.cells import seconds_text
from polar_vehicle_detection.io.tables.detections import (
    BOX,
    CUE_JOINER,
    PROBABILITIES,
    read_detections,
)
from polar_vehicle_detection.io.tables.table import TableWriter
from polar_vehicle_detection.stamped import Detections, Track, Tracks, type_name

__all__ = ["DetectionsWriter", "TracksWriter", "read_detections"]

DETECTION_COLUMNS = ("frame", "time_s", "image", *BOX, "score", "type", "cues", *PROBABILITIES)
TRACK_COLUMNS = (
    *("frame", "time_s", "id", *BOX, "type", "x_m", "y_m", "z_m", "vx_mps", "vy_mps"),
    *("range_sigma_m", "score", "velocity_over_ground", "latitude_deg", "longitude_deg"),
    *("seconds_unseen", "cov_xx_m2", "cov_xy_m2", "cov_yy_m2"),
)


class DetectionsWriter(TableWriter):
    def __init__(self, path: Path) -> None:
        super().__init__(path, DETECTION_COLUMNS)

    def write(self, frame: int, detections: Detections, image: str = "") -> None:
        start = (frame, seconds_text(detections.stamp_ns), image)
        self.write_rows(
            (
                *start,
                *_rounded(box, 2),
                round(float(score), 6),
                type_name(probabilities),
                CUE_JOINER.join(cues),
                *_rounded(probabilities, 4),
            )
            for box, score, probabilities, cues in zip(
                detections.boxes,
                detections.scores,
                detections.type_probabilities,
                detections.supporting_cues,
                strict=True,
            )
        )


class TracksWriter(TableWriter):
    def __init__(self, path: Path) -> None:
        super().__init__(path, TRACK_COLUMNS)

    def write(self, frame: int, tracks: Tracks) -> None:
        start = (frame, seconds_text(tracks.stamp_ns))
        self.write_rows(
            (*start, *_track_cells(track, tracks.velocity_over_ground)) for track in tracks.tracks
        )


def _track_cells(track: Track, over_ground: bool) -> list[object]:
    position, velocity, covariance = track.position_m, track.velocity_mps, track.covariance
    return [
        track.id,
        *_rounded(track.box, 2),
        track.type,
        *_rounded([None] * 3 if position is None else position, 3),
        *_rounded([None] * 2 if velocity is None else velocity[:2], 3),
        *_rounded([track.range_sigma_m, track.score], 4),
        None if velocity is None else over_ground,
        *_rounded(track.geographic[:2] if track.geographic else [None] * 2, 8),
        *_rounded([track.seconds_unseen], 3),
        *_rounded([None] * 3 if covariance is None else covariance[[0, 0, 1], [0, 1, 1]], 6),
    ]


def _rounded(values: Iterable[float | None], digits: int) -> list[float | None]:
    return [None if value is None else round(float(value), digits) + 0.0 for value in values]
