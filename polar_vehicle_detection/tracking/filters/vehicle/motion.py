"""How the default 3D filter's vehicles move between frames, and when they count as parked."""

import math

import numpy as np

from polar_vehicle_detection.compiled import kalman
from polar_vehicle_detection.compiled.jit import exact_kernel, exact_part
from polar_vehicle_detection.tracking.filters.vehicle.state import (
    HEADING,
    MOVING,
    NEVER,
    PARKED,
    SCALE,
    STATES,
    TYPICAL_SCALE,
    VX,
    VY,
    X,
    Y,
    Z,
    modes_in_use,
)
from polar_vehicle_detection.tracking.step import Step

FIELDS = [("parked_log_odds", "f8"), ("parked_limit", "f8"), ("platform_velocity", "f8", 2)]
# Noise densities: the standard deviation that each adds in one second.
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
REFUTED = -6.0  # odds of 1 to 400, under which the parked filter stops
STOPPED_CHI2 = 4.0  # a velocity within two sigmas of zero
CLEARLY_MOVING_CHI2 = 25.0


def predict(table: np.ndarray, step: Step, static_platform: bool) -> None:
    yaw_rad, shift = 0.0, np.zeros(2)
    if step.motion is not None:
        camera_m = step.camera.base_from_optical[:, 3]
        yaw_rad = math.atan2(step.motion[1, 0], step.motion[0, 0])
        shift = (step.motion @ camera_m - camera_m)[:2]
    platform_moves = step.motion is not None and step.interval_s > 0
    wander_rad = PITCH_WANDER_RAD[static_platform]
    _predict(table, step.interval_s, yaw_rad, shift, platform_moves, step.over_ground, wander_rad)


@exact_kernel
def _predict(
    table: np.ndarray,
    t: float,
    yaw_rad: float,
    shift: np.ndarray,
    platform_moves: bool,
    over_ground: bool,
    pitch_wander_rad: float,
) -> None:
    """q = R (q + u t) + s c: q and u are in heights, s is 1 / height, c the camera's shift."""
    transition, speed_change = np.zeros((STATES, STATES)), np.zeros(2)
    for k in range(STATES):
        transition[k, k] = 1
    for i in range(2):
        for j in range(2):
            entry = math.cos(yaw_rad) if i == j else (i - j) * math.sin(yaw_rad)
            transition[X + i, X + j] = transition[VX + i, VX + j] = entry
            transition[X + i, VX + j] = t * entry
    for track in table:
        before = track["platform_velocity"]
        for mode in range(modes_in_use(track) * track["located"]):
            mean = track["mean"][mode]
            for k in range(2):
                # Traffic speeds up and slows down together, so the platform's acceleration must say
                # nothing of a moving vehicle's scale: it enters at the typical one.
                was = transition[k, 0] * before[0] + transition[k, 1] * before[1]
                speed_change[k] = -shift[k] / t - was if platform_moves and mode == MOVING else 0.0
                transition[X + k, SCALE] = speed_change[k] * t + shift[k]
                transition[VX + k, SCALE] = speed_change[k]
            noise = _noise(mean, mode == MOVING, t, over_ground, pitch_wander_rad)
            kalman.predict(mean, track["covariance"][mode], transition, noise)
            for k in range(2):
                mean[X + k] -= TYPICAL_SCALE * speed_change[k] * t
                mean[VX + k] -= TYPICAL_SCALE * speed_change[k]
            mean[HEADING] += yaw_rad
        if platform_moves:
            before[0], before[1] = -shift[0] / t, -shift[1] / t


@exact_part
def _noise(
    mean: np.ndarray, moves: bool, t: float, over_ground: bool, pitch_wander_rad: float
) -> np.ndarray:
    noise, away, across = np.zeros((STATES, STATES)), (mean[X], mean[Y]), (mean[Y], -mean[X])
    for i in range(2):
        for j in range(2):
            radial, sideways = away[i] * away[j], across[i] * across[j]
            density = (ACCELERATION_MPS * TYPICAL_SCALE) ** 2 if moves and i == j else 0.0
            if not over_ground:
                density = 2 * density + UNKNOWN_TURNING_RADPS**2 * sideways
            wander = RANGE_WANDER**2 * radial + BEARING_WANDER_RAD**2 * sideways
            noise[X + i, X + j] = t * (t * t / 3 * density + wander)
            noise[X + i, VX + j] = noise[VX + i, X + j] = t * t / 2 * density
            noise[VX + i, VX + j] = t * density
    noise[HEADING, HEADING] = t * (TURNING_RAD if moves else PARKED_TURNING_RAD) ** 2
    noise[Z, Z] = t * pitch_wander_rad**2 * (mean[X] ** 2 + mean[Y] ** 2)
    return noise


@exact_part
def weigh_parked(track: np.void, log_likelihood_ratio: float) -> None:
    odds = min(track["parked_log_odds"] + log_likelihood_ratio, track["parked_limit"])
    track["parked_log_odds"] = NEVER if odds < REFUTED else odds


@exact_part
def notice_stop(track: np.void) -> None:
    """Start the parked filter again, if the vehicle may have stopped."""
    mean, covariance = track["mean"], track["covariance"]
    vx, vy, moving = mean[MOVING, VX], mean[MOVING, VY], covariance[MOVING]
    a, b, c = moving[VX, VX], moving[VX, VY], moving[VY, VY]
    chi2 = (c * vx * vx - 2 * b * vx * vy + a * vy * vy) / (a * c - b * b)
    if chi2 > CLEARLY_MOVING_CHI2:
        track["parked_limit"] = STOPPED_LIMIT
    if chi2 < STOPPED_CHI2:
        for i in range(STATES):
            mean[PARKED, i] = mean[MOVING, i]
        kalman.copy_matrix(covariance[PARKED], moving)
        innovation, observation = np.zeros(2), np.zeros((2, STATES))
        innovation[0], innovation[1], observation[0, VX], observation[1, VY] = -vx, -vy, 1, 1
        kalman.update(mean[PARKED], covariance[PARKED], innovation, np.zeros((2, 2)), observation)
        track["parked_log_odds"] = REFUTED + 1


@exact_part
def course(mean: np.ndarray, covariance: np.ndarray, over_ground: bool) -> tuple[float, float]:
    """Return the angle from a vehicle's axis to its direction of travel, and its variance."""
    vx, vy = mean[VX], mean[VY]
    speed_variance = covariance[VX, VX] + covariance[VY, VY] + (TYPICAL_SCALE / 2) ** 2
    variance = speed_variance / (vx * vx + vy * vy + 1e-9)
    turned = (math.atan2(vy, vx) - mean[HEADING] + math.pi / 2) % math.pi - math.pi / 2
    return turned, SIDESLIP_RAD**2 + variance if over_ground and variance < 0.15 else 1e6
