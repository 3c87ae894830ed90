"""What a user could write in the tracker's place, and checks that need no truth.

Each takes a table of tracks. The baselines keep its boxes and ids, and replace all that is 3D.
"""

from dataclasses import replace

import numpy as np

from polar_vehicle_detection.evaluation.position import with_velocities
from polar_vehicle_detection.geometry.range import centres_from_height, undistorted_edges

CAR_HEIGHT_M, HALF_CAR_M = 1.5, 2.0
MIN_PATH_S, AGREEMENT_S = 0.5, 1.0


def by_formula(tracks, camera, poses=None):
    """Range is focal length times 1.5 m over the box's height, plus half a car."""
    edges = undistorted_edges(tracks.boxes, camera.intrinsics)
    centres = centres_from_height(edges, np.full(len(edges), CAR_HEIGHT_M))
    centres *= 1 + HALF_CAR_M / centres[:, 2:]
    pose = camera.base_from_optical
    return _placed(tracks, centres @ pose[:3, :3].T + pose[:3, 3], poses)


def by_projection(tracks, camera):
    """The place is where the middle of the box's foot meets the road."""
    edges, pose = undistorted_edges(tracks.boxes, camera.intrinsics), camera.base_from_optical
    rays = np.c_[edges[:, ::2].mean(axis=1), edges[:, 3], np.ones(len(edges))] @ pose[:3, :3].T
    return _placed(tracks, pose[:3, 3] - rays * pose[2, 3] / rays[:, 2:], None)


def _placed(tracks, position_m, poses):
    """Velocity is the slope over half a second, which looks a quarter of a second ahead."""
    unknown = {"range_sigma_m": np.nan, "covariance_m2": np.nan, "velocity_sigma_mps": np.nan}
    unknown = {name: np.full_like(getattr(tracks, name), np.nan) for name in unknown}
    placed = replace(tracks, position_m=position_m, **unknown)
    return replace(with_velocities(placed, tracks.time_s, poses), over_ground=tracks.over_ground)


def each_track(tracks):
    return (tracks[tracks.ids == key] for key in np.unique(tracks.ids))


def crookedness_m(tracks):
    """Return each path's RMS distance from the straight line that fits it best."""
    paths = [one.position_m[:, :2] for one in each_track(tracks) if np.ptp(one.time_s) > MIN_PATH_S]
    return np.sqrt([np.linalg.eigvalsh(np.cov(path.T))[0].clip(0) for path in paths])


def disagreements(tracks, poses=None):
    """For each second of each track, return how far its mean velocity is from its positions' slope.

    Each row is that distance, in m/s, and the speed.
    """
    rows = []
    for one in each_track(tracks[np.isfinite(tracks.velocity_mps[:, 0])]):
        places, velocities = one.position_m.copy(), np.pad(one.velocity_mps, ((0, 0), (0, 1)))
        for n, time_s in enumerate(one.time_s if poses else ()):
            pose = poses.at(round(time_s * 1e9)).pose
            places[n], velocities[n] = pose[:3] @ (*places[n], 1), pose[:3, :3] @ velocities[n]
        seconds = (one.time_s - one.time_s[0]) // AGREEMENT_S
        for part in (seconds == second for second in np.unique(seconds)):
            if np.ptp(one.time_s[part]) > 0.7 * AGREEMENT_S:
                slope = np.polyfit(one.time_s[part], places[part, :2], 1)[0]
                velocity = velocities[part, :2].mean(axis=0)
                rows.append((np.linalg.norm(slope - velocity), np.linalg.norm(velocity)))
    return np.reshape(rows, (-1, 2))


def changes_on_leaving_mps(tracks, width_px):
    """Return how far each track's velocity strays after its box meets the border."""
    changes = []
    for one in each_track(tracks[np.isfinite(tracks.velocity_mps[:, 0])]):
        whole = np.flatnonzero((one.boxes[:, 0] > 10) & (one.boxes[:, 2] < width_px - 10))
        if len(whole) and whole[-1] < len(one) - 1:
            leaving = one.velocity_mps[whole[-1] :]
            changes.append(np.linalg.norm(leaving - leaving[0], axis=1).max())
    return np.array(changes)
