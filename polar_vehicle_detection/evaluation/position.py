"""Errors of range and velocity, and whether the stated uncertainty is true."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.stats import chi2

from polar_vehicle_detection.evaluation.matching import Pair, matched
from polar_vehicle_detection.io.tables.boxes import BoxTable
from polar_vehicle_detection.io.tables.poses import Poses
from polar_vehicle_detection.io.type_names import vehicle_type
from polar_vehicle_detection.stamped import NS_PER_S, VEHICLE_TYPES

logger = logging.getLogger(__name__)

DISTANCE_EDGES_M = (0, 10, 20, 30, 40, 60, 80, 120)
NEAR_ENOUGH_M = 5.0  # the paper's claim
MIN_MOVING_MPS = 2.0  # labels of parked cars jitter by less
VELOCITY_WINDOW_S = 0.25  # each way: five frames at 10 Hz, in which a vehicle's speed holds
TINY = 1e-24


class PositionErrors:
    """A value for each pair of a true box and its track; NaN where the track gave none."""

    def __init__(self, truth: BoxTable, tracks: BoxTable, camera_xy_m: tuple[float, float]) -> None:
        self.distance_m = _range_m(truth, camera_xy_m)
        self.types = np.array([vehicle_type(name) or "" for name in truth.names], str)
        self.range_m = _range_m(tracks, camera_xy_m) - self.distance_m  # positive is too far
        self.forward_m, self.lateral_m = x, y = (tracks.position_m - truth.position_m)[:, :2].T
        relative, speed_mps = truth.over_ground == 0, np.linalg.norm(truth.velocity_mps, axis=1)
        self.ground_speed_mps = np.where(relative, np.nan, speed_mps)
        self.velocity_mps = np.linalg.norm(tracks.velocity_mps - truth.velocity_mps, axis=1)
        incomparable = np.isfinite(self.velocity_mps) & (relative != (tracks.over_ground == 0))
        if incomparable.any():
            reason = "one side's are over the ground, the other's relative"
            logger.warning("%d velocities are not scored: %s", incomparable.sum(), reason)
            self.velocity_mps[incomparable] = np.nan
        # The normalised estimation error squared, e' P^-1 e, is chi-squared if P is true.
        self.range_nees = self.range_m**2 / np.maximum(tracks.range_sigma_m**2, TINY)
        xx, xy, _, yy = tracks.covariance_m2.reshape(-1, 4).T
        determinant = xx * yy - xy**2
        self.position_nees = (yy * x**2 - 2 * xy * x * y + xx * y**2) / determinant.clip(TINY)
        self.position_nees[determinant <= 0] = np.inf  # no error lies inside a flat ellipse
        # Along x and along y in turn, as the files give no covariance between them.
        by_axis = (tracks.velocity_mps - truth.velocity_mps) ** 2 / (
            tracks.velocity_sigma_mps**2
        ).clip(TINY)
        self.velocity_nees = by_axis[~incomparable].ravel()
        self.has_velocity = np.isfinite(tracks.velocity_mps[:, 0])

    def summary(self) -> dict[str, object]:
        band = np.digitize(self.distance_m, DISTANCE_EDGES_M)
        names = [f"{near}_to_{far}_m" for near, far in pairwise(DISTANCE_EDGES_M)]
        names.append(f"{DISTANCE_EDGES_M[-1]}_m_or_more")
        groups = {
            "by_distance": {name: band == index for index, name in enumerate(names, 1)},
            "by_type": {name: self.types == name for name in VEHICLE_TYPES},
            "by_motion": {
                "parked": self.ground_speed_mps <= MIN_MOVING_MPS,
                "moving": self.ground_speed_mps > MIN_MOVING_MPS,
            },
        }
        summary: dict[str, object] = dict(self._errors(np.ones(len(self.types), bool)))
        summary["share_with_range"] = float(np.isfinite(self.range_m).mean())
        summary["share_with_velocity"] = float(self.has_velocity.mean())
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
        each = {"range": (self.range_nees, 1), "position": (self.position_nees, 2)}
        each["velocity"] = (self.velocity_nees, 1)
        return {k: (v[~np.isnan(v)], n) for k, (v, n) in each.items() if not np.isnan(v).all()}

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
    sequences: Sequence[Pair],
    min_iou: float = 0.5,
    max_range_m: float = np.inf,
    camera_xy_m: tuple[float, float] = (0, 0),
) -> PositionErrors | None:
    """Pool (truth, tracks) pairs, matched by their boxes. Return None if no range can be scored."""
    truth, tracks = matched(sequences, min_iou)
    near = _range_m(truth, camera_xy_m) <= max_range_m
    errors = PositionErrors(truth[near], tracks[near], camera_xy_m)
    return errors if np.isfinite(errors.range_m).any() else None


def _range_m(table: BoxTable, camera_xy_m: tuple[float, float]) -> np.ndarray:
    return np.linalg.norm(table.position_m[:, :2] - camera_xy_m, axis=1)


def with_velocities(truth: BoxTable, time_s: np.ndarray, poses: Poses | None = None) -> BoxTable:
    """Give truth velocities, from a straight line fitted to each half second of positions.

    With `poses` it is over the ground, along the base frame's axes; without, it is relative.
    """
    base_poses = np.tile(np.eye(4), (len(truth), 1, 1))
    for rows in truth.rows_by_frame().values() if poses else ():
        odometry = poses and poses.at(round(time_s[rows[0]] * NS_PER_S))
        base_poses[rows] = odometry.pose if odometry else np.nan
    x, y, z = truth.position_m.T
    base = np.column_stack([x, y, np.nan_to_num(z), np.ones(len(truth))])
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
