"""Odometry as robots really send it, made into the base frame's motion, or not believed.

A message has a pose and a twist, and drivers fill either or both. What is missing is made from the
rest. The motion of the last half second must then be one that a road vehicle can have.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from polar_vehicle_detection.stamped import NS_PER_S, Odometry

WINDOW_S = 0.5
# After a fault, odometry must be right for this long, or each stop would make it look right.
PROBATION_NS = 2 * NS_PER_S
# After a longer silence, nothing can be integrated or differenced.
MAX_GAP_S = 2.0
# A vehicle moves straight for this long, so faster samples would only cost time.
MIN_INTERVAL_S = 0.008
# This many samples in a row that are no later than the last one are a new pass.
NEW_PASS_SAMPLES = 5
MAX_SPEED_MPS, MAX_REVERSE_MPS, MAX_TURN_RADPS = 75.0, 10.0, 3.0
MAX_SIDEWAYS_ACCELERATION_MPS2 = 20.0  # twice what tyres give, as it comes from noisy differences
# A vehicle moves sideways or upwards by no more than this share of its way forward (a slip of
# 17 degrees), this much for a pose's noise, and a turn times this distance from its rear axle.
SLIP, POSE_NOISE_M, AXLE_DISTANCE_M = 0.3, 0.3, 4.0
# Wheel radii and slip stay within this share; feet, km/h and mph do not.
SCALE_TOLERANCE = 0.3


class _Step(NamedTuple):
    duration_s: float
    shift_m: np.ndarray  # along the base's axes
    turn_rad: float
    distance_by_pose_m: float
    distance_by_twist_m: float


class PlatformMotion:
    """`base_from_child` is the 4x4 pose, on the platform, of the frame that the odometry is of."""

    def __init__(self, base_from_child: np.ndarray | None = None) -> None:
        self._mount = base_from_child
        self.restart()

    def restart(self) -> None:
        self._last: tuple[Odometry, Odometry] | None = None  # as it was sent, and filled in
        self._steps: deque[_Step] = deque()
        self._levelling: np.ndarray | None = None
        self._late_run, self._skipped_one = 0, False
        self._fault, self._fault_ns = "", 0

    def admit(self, sent: Odometry) -> Odometry | None:
        """Return the base frame's odometry, whose `fault` may be set; None for a sample to skip."""
        interval_s = (sent.stamp_ns - self._last[0].stamp_ns) / NS_PER_S if self._last else np.inf
        self._late_run = self._late_run + (interval_s < 0) if interval_s <= 0 else 0
        if interval_s <= 0 and self._late_run < NEW_PASS_SAMPLES:
            return None
        if 0 < interval_s < MIN_INTERVAL_S:
            return None
        if self._last is None or not 0 < interval_s <= MAX_GAP_S:
            self.restart()
            self._last = sent, sent
            base = self._of_base(sent)
            self._levelling = _levelling(base.pose)
            return self._finished(base)
        before = self._last[1]
        filled = _filled(sent, *self._last, interval_s)
        step = self._step(before, filled, sent, interval_s)
        fault = _fault([*self._steps, step])
        # One sample with a wrong stamp or pose is passed over; a second is a fault.
        if fault and self._steps and not (self._fault or self._skipped_one):
            self._skipped_one = True
            return None
        self._last, self._skipped_one = (sent, filled), False
        self._steps.append(step)
        while sum(one.duration_s for one in self._steps) - self._steps[0].duration_s >= WINDOW_S:
            self._steps.popleft()
        if fault:
            self._fault, self._fault_ns = fault, sent.stamp_ns
        elif sent.stamp_ns - self._fault_ns > PROBATION_NS:
            self._fault = ""
        return self._finished(self._of_base(filled))

    def _step(self, before: Odometry, now: Odometry, sent: Odometry, interval_s: float) -> _Step:
        change = cv2.invert(self._of_base(before).pose)[1] @ self._of_base(now).pose
        by_pose_m = float(np.linalg.norm(now.pose[:3, 3] - before.pose[:3, 3]))
        by_twist_m = float(np.linalg.norm(sent.velocity_mps)) * interval_s or by_pose_m
        turn_rad = float(np.linalg.norm(cv2.Rodrigues(change[:3, :3])[0]))
        return _Step(interval_s, change[:3, 3], turn_rad, by_pose_m, by_twist_m)

    def _of_base(self, child: Odometry) -> Odometry:
        """A rigid body has one turn rate w, and v_base = v_child + w x (base - child)."""
        if self._mount is None:
            return child
        rotation, place_m = self._mount[:3, :3], self._mount[:3, 3]
        turn_rate = rotation @ child.turn_rate_radps
        velocity = rotation @ child.velocity_mps - np.cross(turn_rate, place_m)
        pose = child.pose @ cv2.invert(self._mount)[1]
        return replace(child, pose=pose, velocity_mps=velocity, turn_rate_radps=turn_rate)

    def _finished(self, base: Odometry) -> Odometry:
        pose = base.pose if self._levelling is None else self._levelling @ base.pose
        return replace(base, pose=pose, levelling=self._levelling, fault=self._fault)


def _filled(sent: Odometry, last_sent: Odometry, last: Odometry, interval_s: float) -> Odometry:
    """Move a part of the pose that stands still by the twist; take an empty twist from the pose."""
    pose = sent.pose.copy()
    if np.array_equal(pose[:3, :3], last_sent.pose[:3, :3]):
        pose[:3, :3] = last.pose[:3, :3] @ cv2.Rodrigues(sent.turn_rate_radps * interval_s)[0]
    midway = (last.pose[:3, :3] + pose[:3, :3]) / 2
    if np.array_equal(pose[:3, 3], last_sent.pose[:3, 3]):
        pose[:3, 3] = last.pose[:3, 3] + midway @ sent.velocity_mps * interval_s
    velocity, turn_rate = sent.velocity_mps, sent.turn_rate_radps
    by_pose = midway.T @ (pose[:3, 3] - last.pose[:3, 3]) / interval_s
    # Some drivers give the twist along the fixed frame's axes.
    turned = pose[:3, :3].T @ velocity
    if not velocity.any():
        velocity = by_pose
    elif 2 * np.linalg.norm(turned - by_pose) + 1 < np.linalg.norm(velocity - by_pose):
        velocity = turned
    if not turn_rate.any():
        turn_rate = cv2.Rodrigues(last.pose[:3, :3].T @ pose[:3, :3])[0].ravel() / interval_s
    return replace(sent, pose=pose, velocity_mps=velocity, turn_rate_radps=turn_rate)


def _fault(steps: list[_Step]) -> str:
    """Return why no road vehicle moves like this."""
    duration_s, shift_m, turn_rad, by_pose_m, by_twist_m = (
        np.sum(column, axis=0) for column in zip(*steps, strict=True)
    )
    # In a short time, noise would pass for speed.
    span_s = max(duration_s, WINDOW_S / 5)
    forward_m, left_m, up_m = shift_m
    speed_mps = float(np.linalg.norm(shift_m)) / span_s
    slack_m = POSE_NOISE_M + SLIP * abs(forward_m) + AXLE_DISTANCE_M * turn_rad
    if speed_mps > MAX_SPEED_MPS:
        return f"it moves at {speed_mps:.0f} m/s; are its units metres and seconds?"
    if turn_rad / span_s > min(MAX_TURN_RADPS, MAX_SIDEWAYS_ACCELERATION_MPS2 / (speed_mps + 1e-9)):
        return f"it turns at {turn_rad / span_s:.1f} rad/s; are its angles in radians?"
    if abs(by_pose_m - by_twist_m) > POSE_NOISE_M + SCALE_TOLERANCE * max(by_pose_m, by_twist_m):
        return (
            f"its pose moves at {by_pose_m / duration_s:.1f} m/s, "
            f"but its twist says {by_twist_m / duration_s:.1f} m/s"
        )
    way = "sideways" if abs(left_m) > abs(up_m) else "vertically"
    if forward_m < -MAX_REVERSE_MPS * span_s:
        way = "backwards"
    elif max(abs(left_m), abs(up_m)) <= slack_m:
        return ""
    return (
        f"it moves {way} at {speed_mps:.1f} m/s; its frame's axes must be forward, left and up, "
        "or be given by TF or `odometry_mount`"
    )


def _levelling(pose: np.ndarray) -> np.ndarray | None:
    """Return the 4x4 turn that makes z point up in a fixed frame that is optical, or z down."""
    up = pose[:3, 2]
    axis = int(np.argmax(np.abs(up)))
    if axis == 2 and up[2] > 0:
        return None
    z, x = np.eye(3)[axis] * np.sign(up[axis]), np.eye(3)[(axis + 1) % 3]
    turn = np.eye(4)
    turn[:3, :3] = x, np.cross(z, x), z
    return turn


class CheckedPath:
    """A path's poses at given times, in order, made the base frame's and checked as odometry is."""

    def __init__(self, poses: Iterable[Odometry], motion: PlatformMotion) -> None:
        self._by_stamp: dict[int, Odometry] = {}
        self.faults: list[str] = []
        last = None
        for pose in poses:
            if last and pose.stamp_ns < last.stamp_ns:
                motion.restart()
            last = motion.admit(Odometry(pose.stamp_ns, pose.pose)) or last
            if last and last.fault:
                self.faults.append(last.fault)
            elif last:
                self._by_stamp[pose.stamp_ns] = last.at(pose.stamp_ns)

    def at(self, stamp_ns: int) -> Odometry | None:
        return self._by_stamp.get(stamp_ns)
