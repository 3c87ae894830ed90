"""What the tracker's benchmarks share."""

import numpy as np

from polar_vehicle_detection.io.tables.boxes import BoxTable
from polar_vehicle_detection.tracking.offline import track_all

PAPER = {"method": "paper"}


def run(settings, static, frames, camera, poses=None):
    return list(track_all(settings, static, [found for _, found in frames], camera, poses))


def as_table(frames, results):
    rows = [
        (frame, track, result.velocity_over_ground, result.stamp_ns / 1e9)
        for (frame, _), result in zip(frames, results, strict=True)
        for track in result.tracks
    ]
    tracks = [track for _, track, *_ in rows]

    def column(name, shape):
        values = [getattr(track, name) for track in tracks]
        return np.array([np.full(shape, np.nan) if v is None else v for v in values]).reshape(
            -1, *shape
        )

    return BoxTable.of(
        [row[0] for row in rows],
        column("box", (4,)),
        time_s=[row[3] for row in rows],
        ids=[track.id for track in tracks],
        position_m=column("position_m", (3,)),
        velocity_mps=column("velocity_mps", (3,))[:, :2],
        over_ground=[float(row[2]) for row in rows],
        range_sigma_m=column("range_sigma_m", ()),
        velocity_sigma_mps=np.einsum("nii->ni", column("covariance", (6, 6)))[:, 3:5] ** 0.5,
        covariance_m2=column("covariance", (6, 6))[:, :2, :2],
    )
