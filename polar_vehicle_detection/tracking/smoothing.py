"""One track, as its whole life shows it."""

import itertools
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polar_vehicle_detection.stamped import NS_PER_S, Track
from polar_vehicle_detection.tracking.filters.paper import constant_velocity, filterpy
from polar_vehicle_detection.tracking.result import TrackerResult

ACCELERATION_MPS2 = 1.0
POSITION_NOISE = 0.02  # as a share of range, over a tenth of a second
STILL_MPS = 0.3  # under this, the online filter had judged it parked


def smooth_track(life: dict[int, Track], results: Sequence[TrackerResult]) -> dict[int, Track]:
    """Smooth a track, which is given for some indices of `results`, and fill its gaps."""
    first, last = min(life), max(life)
    frames = results[first : last + 1]
    times_s = np.maximum.accumulate([(f.stamp_ns - frames[0].stamp_ns) / NS_PER_S for f in frames])
    known = np.array(sorted(life)) - first
    boxes = np.array([life[first + index].box for index in known])
    boxes = np.column_stack([np.interp(times_s, times_s[known], edge) for edge in boxes.T])
    tracks: list[Track] = []
    for index, box in enumerate(boxes):
        track = life.get(first + index)
        if track is None:
            unseen_s = tracks[-1].seconds_unseen + times_s[index] - times_s[index - 1]
            track = Track(
                life[first].id, box, tracks[-1].score, tracks[-1].type_probabilities, unseen_s
            )
        tracks.append(
            replace(
                track,
                type_probabilities=life[last].type_probabilities,
                object_class=life[last].object_class,
            )
        )
    # Places can be compared only while odometry is there throughout, or absent throughout.
    for _, run in itertools.groupby(range(len(frames)), lambda index: frames[index].pose is None):
        part = slice((indices := list(run))[0], indices[-1] + 1)
        tracks[part] = _smooth_places(tracks[part], frames[part], times_s[part])
    return dict(enumerate(tracks, first))


def _smooth_places(
    tracks: list[Track], frames: Sequence[TrackerResult], times_s: np.ndarray
) -> list[Track]:
    """Give every frame the size that was best known, then run a Rauch-Tung-Striebel smoother."""
    located = [index for index, track in enumerate(tracks) if track.velocity_mps is not None]
    if not located:
        return tracks

    def column(name: str) -> np.ndarray:
        return np.array([getattr(tracks[index], name) for index in located])

    poses = np.array([np.eye(4) if frame.pose is None else frame.pose for frame in frames])
    turns, origins, camera_m = poses[:, :3, :3], poses[:, :3, 3], frames[-1].camera_m
    offsets, sizes_m = column("position_m") - camera_m, column("size_m")
    ranges_m = np.maximum(np.hypot(offsets[:, 0], offsets[:, 1]), 1.0)
    shares = column("range_sigma_m") / ranges_m
    size_m = np.average(sizes_m, axis=0, weights=shares**-6.0)
    offsets *= (size_m[2] / sizes_m[:, 2])[:, None]
    measured = (turns[located] @ (offsets + camera_m)[..., None])[..., 0] + origins[located]
    weights = np.minimum(np.diff(times_s, prepend=-1.0)[located] * 10 + 1e-3, 1)
    variances = (POSITION_NOISE * ranges_m) ** 2 / weights
    still = np.median(np.linalg.norm(column("velocity_mps"), axis=1)) < STILL_MPS
    states = _smoother(
        times_s, dict(zip(located, zip(measured, variances, strict=True), strict=True))
    )

    smoothed = []
    for index, (track, frame) in enumerate(zip(tracks, frames, strict=True)):
        nearest = min(bisect_left(located, index), len(located) - 1)
        source = tracks[located[nearest]]
        assert source.covariance is not None and source.velocity_mps is not None
        position_m = (states[index, :3] - origins[index]) @ turns[index]
        velocity_mps = states[index, 3:] @ turns[index]
        if still and np.linalg.norm(source.velocity_mps) < STILL_MPS:
            velocity_mps = source.velocity_mps
        # The scale that the whole track shares is as sure as it ever was.
        sigma_m = np.sqrt(shares.min() * shares[nearest]) * np.hypot(*(position_m - camera_m)[:2])
        shrink = (sigma_m / (shares[nearest] * ranges_m[nearest])) ** 2
        covariance, geographic = source.covariance * shrink, None
        if frame.geo_reference is not None and frame.pose is not None:
            on_earth = frame.geo_reference.locate(position_m[None], frame.pose)
            geographic = None if on_earth is None else tuple(on_earth[0].tolist())
        flat: tuple = (
            track.id,
            track.box,
            track.score,
            track.type_probabilities,
            track.seconds_unseen,
        )
        solid: tuple = (
            position_m,
            velocity_mps,
            covariance,
            size_m,
            source.heading_rad,
            float(sigma_m),
        )
        smoothed.append(
            replace(Track(*flat, *solid), geographic=geographic, object_class=track.object_class)
        )
    return smoothed


def _smoother(times_s: np.ndarray, measured: dict[int, tuple[np.ndarray, float]]) -> np.ndarray:
    """Return (N, 6) positions and velocities, from some steps' positions and their variances."""
    steps = np.array([constant_velocity(t) for t in np.diff(times_s, append=times_s[-1])])
    transitions, noises = np.kron(steps, np.eye(3)).swapaxes(0, 1)
    noises, kalman, identity = ACCELERATION_MPS2**2 * noises, filterpy(), np.eye(3, 6)
    mean, covariance = np.append(measured[min(measured)][0], np.zeros(3)), np.eye(6) * 1e3
    means, covariances = [], []
    for index, step in enumerate(zip(transitions, noises, strict=True)):
        if index in measured:
            place, variance = measured[index]
            mean, covariance = kalman.update(
                mean, covariance, place, variance * identity[:, :3], identity
            )
        means.append(mean)
        covariances.append(covariance)
        mean, covariance = kalman.predict(mean, covariance, *step)
    return kalman.rts_smoother(np.array(means), np.array(covariances), transitions, noises)[0]
