"""How the default 3D filter's vehicles move between frames, and when they count as parked."""

import math

import numpy as np

from polar_vehicle_detection.tracking.kalman import constant_velocity, predict_each, update_each
from polar_vehicle_detection.tracking.step import Step
from polar_vehicle_detection.tracking.vehicle_state import (
    HEADING,
    MOVING,
    PARKED,
    PLACE,
    SCALE,
    SIZE,
    TYPICAL_SCALE,
    VELOCITY,
    VX,
    VY,
    Z,
)

FIELDS = [("parked_log_odds", "f8"), ("parked_limit", "f8"), ("platform_velocity", "f8", 2)]
# Noise densities: the spread that each adds in one second.
ACCELERATION_MPS = 1.5
UNKNOWN_TURNING_RADPS = 0.1  # of a platform without odometry
TURNING_RAD = 0.15
PARKED_TURNING_RAD = 0.03
RANGE_WANDER = 0.015
BEARING_WANDER_RAD = 0.003
PITCH_WANDER_RAD = {False: 0.02, True: 0.001}  # by whether the platform is static
SIDESLIP_RAD = 0.1
# A vehicle that creeps along with the platform looks just like a larger one that is parked. So the
# odds of being parked have a limit, which is lower for a vehicle that has been seen to move.
FIRST_PARKED_LOG_ODDS = -0.5
PARKED_LIMIT = 1.0
STOPPED_LIMIT = 0.3
REFUTED = -6.0
NEVER = -50.0  # the parked filter is not running
STOPPED_CHI2 = 4.0
CLEARLY_MOVING_CHI2 = 25.0


def running(table: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and modes of the filters in use: all the moving ones, then the parked."""
    both = np.concatenate([rows, rows[table["parked_log_odds"][rows] > NEVER]])
    return both, (np.arange(len(both)) >= len(rows)).astype(np.intp)


def predict(table: np.ndarray, step: Step, static_platform: bool) -> None:
    """q = R (q + u t) + s c: q and u are in heights, s is 1 / height, c the camera's shift."""
    t, camera_m = step.interval_s, step.camera.base_from_optical[:3, 3]
    rows, modes = running(table, np.flatnonzero(table["located"]))
    mean, moves = table["mean"][rows, modes], modes == MOVING
    transitions = np.eye(SIZE)[None].repeat(len(rows), 0)
    turn, yaw_rad, gained = np.eye(2), 0.0, np.zeros((len(rows), 4))
    if step.motion is not None:
        yaw_rad = math.atan2(step.motion[1, 0], step.motion[0, 0])
        cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
        turn = np.array([[cos, -sin], [sin, cos]])
        shift = step.motion[:2, :3] @ camera_m + step.motion[:2, 3] - camera_m[:2]
        # Traffic speeds up and slows down together, so the platform's acceleration must say
        # nothing of a moving vehicle's scale: it enters at the typical one.
        before = table["platform_velocity"][rows] @ turn.T
        if t > 0:
            gained[:, 2:] = (-shift / t - before) * moves[:, None]
            gained[:, :2] = gained[:, 2:] * t
            table["platform_velocity"] = -shift / t
        transitions[:, :4, SCALE] = gained
        transitions[:, PLACE, SCALE] += shift
    transitions[:, PLACE, PLACE] = transitions[:, VELOCITY, VELOCITY] = turn
    transitions[:, PLACE, VELOCITY] = t * turn
    noise = _noise(mean, moves, step, static_platform)
    mean, table["covariance"][rows, modes] = predict_each(
        mean, table["covariance"][rows, modes], transitions, noise
    )
    mean[:, :4] -= TYPICAL_SCALE * gained
    mean[:, HEADING] += yaw_rad
    table["mean"][rows, modes] = mean


def _noise(mean: np.ndarray, moves: np.ndarray, step: Step, static_platform: bool) -> np.ndarray:
    t = step.interval_s
    radial = mean[:, PLACE, None] * mean[:, None, PLACE]
    sideways = radial[:, ::-1, ::-1] * ((1, -1), (-1, 1))
    push = moves[:, None, None] * ((ACCELERATION_MPS * TYPICAL_SCALE) ** 2 * np.eye(2))
    if not step.over_ground:
        push = 2 * push + UNKNOWN_TURNING_RADPS**2 * sideways
    noise = np.zeros((len(mean), SIZE, SIZE))
    spread = constant_velocity(t)[1][:, None, :, None]
    noise[:, :4, :4] = (spread * push[:, None, :, None]).reshape(-1, 4, 4)
    noise[:, PLACE, PLACE] += t * RANGE_WANDER**2 * radial + t * BEARING_WANDER_RAD**2 * sideways
    noise[:, HEADING, HEADING] = t * np.where(moves, TURNING_RAD, PARKED_TURNING_RAD) ** 2
    noise[:, Z, Z] = (
        t * PITCH_WANDER_RAD[static_platform] ** 2 * (radial[:, 0, 0] + radial[:, 1, 1])
    )
    return noise


def weigh_parked(table: np.ndarray, rows: np.ndarray, log_likelihood_ratios: np.ndarray) -> None:
    odds = table["parked_log_odds"][rows] + log_likelihood_ratios
    odds = np.minimum(odds, table["parked_limit"][rows])
    table["parked_log_odds"][rows] = np.where(odds < REFUTED, NEVER, odds)


def notice_stops(table: np.ndarray, rows: np.ndarray) -> None:
    """Start the parked filter again for vehicles that may have stopped."""
    rows = rows[table["parked_log_odds"][rows] <= NEVER]
    if not len(rows):
        return
    mean, covariance = table["mean"][rows, MOVING], table["covariance"][rows, MOVING]
    velocity = mean[:, VELOCITY, None]
    chi2 = (velocity * np.linalg.solve(covariance[:, VELOCITY, VELOCITY], velocity)).sum(
        axis=(1, 2)
    )
    table["parked_limit"][rows[chi2 > CLEARLY_MOVING_CHI2]] = STOPPED_LIMIT
    stopped = chi2 < STOPPED_CHI2
    if count := np.count_nonzero(stopped):
        rows = rows[stopped]
        table["mean"][rows, PARKED], table["covariance"][rows, PARKED] = update_each(
            mean[stopped],
            covariance[stopped],
            np.zeros((count, 2)),
            np.zeros((count, 2, 2)),
            np.tile(np.eye(SIZE)[VELOCITY], (count, 1, 1)),
        )
        table["parked_log_odds"][rows] = REFUTED + 1


def course(mean: np.ndarray, covariance: np.ndarray, over_ground: bool) -> tuple[np.ndarray, ...]:
    """Return the angle from each vehicle's axis to its direction of travel, and its variance."""
    vx, vy = mean[:, VX], mean[:, VY]
    spread = covariance[:, VX, VX] + covariance[:, VY, VY] + (TYPICAL_SCALE / 2) ** 2
    doubt = spread / (vx**2 + vy**2 + 1e-9)
    turned = (np.arctan2(vy, vx) - mean[:, HEADING] + np.pi / 2) % np.pi - np.pi / 2
    return turned, np.where(over_ground & (doubt < 0.15), SIDESLIP_RAD**2 + doubt, 1e6)
