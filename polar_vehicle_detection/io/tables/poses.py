"""The base frame's poses from a TUM file: timestamp tx ty tz qx qy qz qw."""

import logging
from bisect import bisect_right
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.tables.cells import seconds_text
from polar_vehicle_detection.io.tables.table import read_table
from polar_vehicle_detection.stamped import NS_PER_S, Odometry

logger = logging.getLogger(__name__)

TUM_COLUMNS = ("timestamp", "tx", "ty", "tz", "qx", "qy", "qz", "qw")
OTHER_HEADERS = [
    (time, *place, *TUM_COLUMNS[4:])
    for time in ("timestamp", "time", "time_s", "stamp", "t")
    for place in (("tx", "ty", "tz"), ("x", "y", "z"), ("x_m", "y_m", "z_m"))
]
QUATERNION_TOLERANCE = 0.02  # passes one that was rounded to two decimals
# Poses further apart than both of these leave a gap, in which the pose is unknown.
MAX_GAP_S = 1.0
MAX_GAP_INTERVALS = 3


class Poses:
    """A path, straight and steadily turning from each pose to the next."""

    def __init__(self, stamps_ns: list[int], positions_m: np.ndarray, rotations: Rotation) -> None:
        self.first_ns, self.last_ns = stamps_ns[0], stamps_ns[-1]
        self._stamps_ns, self._positions_m = stamps_ns, positions_m
        self._rotations = rotations.as_matrix()
        self._intervals_s = np.diff(stamps_ns) / NS_PER_S
        self._velocities_mps = np.diff(positions_m, axis=0) / self._intervals_s[:, None]
        self._rates_radps = (rotations[:-1].inv() * rotations[1:]).as_rotvec() / self._intervals_s[
            :, None
        ]
        usual_s = float(np.median(self._intervals_s))
        self._max_gap_s = max(MAX_GAP_S, MAX_GAP_INTERVALS * usual_s)
        self._margin_ns = min(usual_s, MAX_GAP_S) * NS_PER_S / 2

    def __len__(self) -> int:
        return len(self._stamps_ns)

    def at(self, stamp_ns: int) -> Odometry | None:
        """Return the pose and velocity, or None at a time that the file does not cover."""
        after = bisect_right(self._stamps_ns, stamp_ns)
        for index in (after - 1, after - 2, after):
            if (
                0 <= index < len(self._intervals_s)
                and self._intervals_s[index] <= self._max_gap_s
                and self._stamps_ns[index] - stamp_ns <= self._margin_ns
                and stamp_ns - self._stamps_ns[index + 1] <= self._margin_ns
            ):
                break
        else:
            return None
        elapsed_s = (stamp_ns - self._stamps_ns[index]) / NS_PER_S
        velocity, rate = self._velocities_mps[index], self._rates_radps[index]
        pose = np.eye(4)
        pose[:3, :3] = self._rotations[index] @ Rotation.from_rotvec(rate * elapsed_s).as_matrix()
        pose[:3, 3] = self._positions_m[index] + velocity * elapsed_s
        return Odometry(stamp_ns, pose, pose[:3, :3].T @ velocity, rate.copy())

    def span(self) -> str:
        return f"{seconds_text(self.first_ns)} s to {seconds_text(self.last_ns)} s"


def read_poses(path: Path) -> Poses:
    """Read poses in any order. Bad rows are skipped and counted."""
    table = read_table(path, TUM_COLUMNS[4:], [TUM_COLUMNS])
    columns = next((names for names in OTHER_HEADERS if all(n in table for n in names)), None)
    if columns is None:
        raise InputError(f"{path} needs the columns {' '.join(TUM_COLUMNS)}")
    values, stamps = table.numbers_or_nan(*columns), table.stamps_ns(columns[0])
    rows: dict[int, int] = {}
    faults = []
    for row, stamp_ns in enumerate(stamps):
        if stamp_ns is None or np.isnan(values[row]).any():
            faults.append(table.fault(row, *columns))
        elif abs(stamp_ns) >= 2**63:
            faults.append(f"line {table.lines[row]}: the time is too large to be in seconds")
        elif abs(np.linalg.norm(values[row, 4:]) - 1) > QUATERNION_TOLERANCE:
            faults.append(f"line {table.lines[row]}: qx qy qz qw is not a unit quaternion")
        elif (values[rows.setdefault(stamp_ns, row)] != values[row]).any():
            faults.append(f"line {table.lines[row]}: an earlier pose has the same time")
    summary = f"{len(faults)} of {len(table)} rows are bad; the first is {''.join(faults[:1])}"
    if len(rows) < 2 or len(faults) > len(table) / 2:
        raise InputError(f"{path}: {summary}" if faults else f"{path} needs at least two poses")
    if faults:
        logger.warning("%s: skipped bad rows: %s", path, summary)
    stamps_ns = sorted(rows)
    kept = values[[rows[stamp_ns] for stamp_ns in stamps_ns]]
    return Poses(stamps_ns, kept[:, 1:4], Rotation.from_quat(kept[:, 4:]))
