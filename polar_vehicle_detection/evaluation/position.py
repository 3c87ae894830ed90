"""Errors of range and velocity, and whether the stated uncertainty is true."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.stats import chi2

from polar_vehicle_detection.evaluation.matching import matched
from polar_vehicle_detection.io.tables.boxes import BoxTable
from polar_vehicle_detection.io.tables.poses import Poses
from polar_vehicle_detection.io.type_names import vehicle_type
from polar_vehicle_detection.stamped import NS_PER_S, VEHICLE_TYPES

logger = logging.getLogger(__name__)

DISTANCE_EDGES_M = (0, 10, 20, 30, 40, 60, 80, 120, np.inf)
NEAR_ENOUGH_M = 5.0  # the paper's claim
MIN_MOVING_MPS = 2.0  # labels of parked cars jitter by less
VELOCITY_WINDOW_S = 0.25  # each way: five frames at 10 Hz, in which a vehicle's speed holds


@dataclass(frozen=True)
class PositionErrors:
    """A value for each true box that has a position and was tracked; NaN where none was given."""

    distance_m: np.ndarray  # the true range
    types: np.ndarray
    range_m: np.ndarray  # signed: positive is too far
    forward_m: np.ndarray
    lateral_m: np.ndarray
    velocity_mps: np.ndarray  # the length of the error
    ground_speed_mps: np.ndarray  # the true one
    range_nees: np.ndarray  # (error / sigma)^2, which is chi-squared with 1 degree if sigma is true
    position_nees: np.ndarray  # e' P^-1 e in x and y, with 2 degrees

    def summary(self) -> dict[str, object]:
        bands = {
            f"{near}_to_{far}_m" if far < np.inf else f"{near}_m_or_more": (
                (self.distance_m >= near) & (self.distance_m < far)
            )
            for near, far in pairwise(DISTANCE_EDGES_M)
        }
        groups = {
            "by_distance": bands,
            "by_type": {name: self.types == name for name in VEHICLE_TYPES},
            "by_motion": {
                "parked": self.ground_speed_mps <= MIN_MOVING_MPS,
                "moving": self.ground_speed_mps > MIN_MOVING_MPS,
            },
        }
        summary: dict[str, object] = dict(self._errors(np.ones(len(self.types), bool)))
        summary["share_with_range"] = float(np.isfinite(self.range_m).mean())
        for title, group in groups.items():
            if parts := {name: self._errors(rows) for name, rows in group.items() if rows.any()}:
                summary[title] = parts
        for name, (nees, degrees) in self.consistency().items():
            summary[f"{name}_uncertainty"] = {
                "inside_68": float(coverage(nees, degrees, 0.68)),
                "inside_95": float(coverage(nees, degrees, 0.95)),
                "mean_nees_per_degree": float(nees.mean() / degrees),
            }
        return summary

    def consistency(self) -> dict[str, tuple[np.ndarray, int]]:
        """Return the squared normalised errors that are known, and their degrees of freedom."""
        both = {"range": (self.range_nees, 1), "position": (self.position_nees, 2)}
        return {k: (v[~np.isnan(v)], n) for k, (v, n) in both.items() if not np.isnan(v).all()}

    def _errors(self, rows: np.ndarray) -> dict[str, float]:
        summary: dict[str, float] = {"boxes": int(rows.sum())}
        if (ranged := rows & np.isfinite(self.range_m)).any():
            summary |= {
                "range_error_m": float(abs(self.range_m[ranged]).mean()),
                "range_bias_m": float(self.range_m[ranged].mean()),
                "forward_error_m": float(abs(self.forward_m[ranged]).mean()),
                "lateral_error_m": float(abs(self.lateral_m[ranged]).mean()),
                "within_5_m": float((abs(self.forward_m[ranged]) <= NEAR_ENOUGH_M).mean()),
            }
        if (timed := rows & np.isfinite(self.velocity_mps)).any():
            summary["median_velocity_error_mps"] = float(np.median(self.velocity_mps[timed]))
        return summary


def coverage(nees: np.ndarray, degrees: int, stated: float | np.ndarray) -> np.ndarray:
    """Return the share of errors inside the intervals that claim to hold the `stated` shares."""
    return np.searchsorted(np.sort(nees), chi2.ppf(stated, degrees), side="right") / len(nees)


def position_errors(
    sequences: Sequence[tuple[BoxTable, BoxTable]],
    min_iou: float = 0.5,
    max_range_m: float = np.inf,
    camera_xy_m: tuple[float, float] = (0, 0),
) -> PositionErrors | None:
    """Pool (truth, tracks) pairs, matched by their boxes. Return None if no range can be scored."""
    parts = []
    for pair in sequences:
        truth, tracks = matched(*pair, min_iou)
        distance_m = np.linalg.norm(truth.position_m[:, :2] - camera_xy_m, axis=1)
        near = distance_m <= max_range_m
        parts.append(_errors(truth[near], tracks[near], distance_m[near], camera_xy_m))
    errors = PositionErrors(*map(np.concatenate, zip(*parts, strict=True)))
    return errors if np.isfinite(errors.range_m).any() else None


def _errors(
    truth: BoxTable, tracks: BoxTable, distance_m: np.ndarray, camera_xy_m: tuple[float, float]
) -> tuple[np.ndarray, ...]:
    x, y = (tracks.position_m - truth.position_m)[:, :2].T
    range_m = np.linalg.norm(tracks.position_m[:, :2] - camera_xy_m, axis=1) - distance_m
    velocity = np.linalg.norm(tracks.velocity_mps - truth.velocity_mps, axis=1)
    incomparable = np.isfinite(velocity) & ((truth.over_ground == 0) != (tracks.over_ground == 0))
    if incomparable.any():
        logger.warning(
            "%d velocities are not scored: one side's are over the ground, the other's relative",
            incomparable.sum(),
        )
    xx, xy, _, yy = tracks.covariance_m2.reshape(-1, 4).T
    tiny = 1e-24
    return (
        distance_m,
        np.array([vehicle_type(name) or "" for name in truth.names], str),
        range_m,
        x,
        y,
        np.where(incomparable, np.nan, velocity),
        np.where(truth.over_ground == 0, np.nan, np.linalg.norm(truth.velocity_mps, axis=1)),
        range_m**2 / np.maximum(tracks.range_sigma_m**2, tiny),
        np.where(
            xx * yy - xy**2 <= 0,
            np.inf,  # no error lies inside a flat ellipse
            (yy * x**2 - 2 * xy * x * y + xx * y**2) / np.maximum(xx * yy - xy**2, tiny),
        ),
    )


def with_velocities(truth: BoxTable, time_s: np.ndarray, poses: Poses | None = None) -> BoxTable:
    """Give truth velocities, from a straight line fitted to each half second of positions.

    With `poses` it is over the ground, along the base frame's axes; without, it is relative.
    """
    base_poses = np.tile(np.eye(4), (len(truth), 1, 1))
    for rows in truth.rows_by_frame().values() if poses else ():
        odometry = poses and poses.at(round(time_s[rows[0]] * NS_PER_S))
        base_poses[rows] = odometry.pose if odometry else np.nan
    base = np.c_[truth.position_m[:, :2], np.zeros(len(truth)), np.ones(len(truth))]
    base[:, 2] = np.nan_to_num(truth.position_m[:, 2])
    points = np.einsum("nij,nj->ni", base_poses, base)[:, :3]
    known = np.isfinite(points).all(axis=1) & (truth.ids >= 0)
    velocity = np.full((len(truth), 2), np.nan)
    for vehicle in np.unique(truth.ids[known]):
        rows = np.flatnonzero(known & (truth.ids == vehicle))
        for row in rows:
            near = rows[abs(time_s[rows] - time_s[row]) <= VELOCITY_WINDOW_S]
            elapsed_s = time_s[near] - time_s[row]
            if (elapsed_s := elapsed_s - elapsed_s.mean()).any():
                fitted_mps = elapsed_s @ (points[near] - points[row]) / (elapsed_s @ elapsed_s)
                velocity[row] = (base_poses[row, :3, :3].T @ fitted_mps)[:2]
    return replace(
        truth, velocity_mps=velocity, over_ground=np.full(len(truth), float(bool(poses)))
    )
