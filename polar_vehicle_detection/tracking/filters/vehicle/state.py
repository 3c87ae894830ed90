"""The state of the default 3D filter, and its conversion to metres.

One camera cannot tell a large, far, fast vehicle from a small, near, slow one. So lengths are held
in units of the vehicle's own height, and that height's inverse is one more value. Boxes then say
nothing false about scale, while the things that do fix it (the type, the ground and the
platform's own motion) all enter linearly.
"""

import math

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel, exact_part
from polar_vehicle_detection.compiled.kalman import add_transformed, copy_matrix
from polar_vehicle_detection.tracking.filters.box import HEIGHT, NOISE_LIMITS, VALUE, size_px
from polar_vehicle_detection.tracking.filters.vehicle.sizes import (
    SHARES_OF_TRAFFIC,
    invert,
    swap_prior,
)
from polar_vehicle_detection.tracking.step import Places

# X, Y and Z are the footprint's centre from the camera, along the base frame's axes.
X, Y, VX, VY, SCALE, LENGTH, WIDTH, HEADING, Z = range(9)
STATES = 9
VELOCITY, SIZE = slice(VX, VY + 1), slice(SCALE, WIDTH + 1)
MOVING, PARKED = 0, 1
TYPICAL_SCALE = 0.63  # 1 / height of the average vehicle, per metre
# The mean of a skewed mixture is too far for every car, on account of a few lorries. Raising the
# weights to this power gives nearly its median, and is still continuous.
SHARPNESS = 2.0
SCALE_LIMITS = (0.15, 1.2)
# Errors of the boxes and of the outline that last too long to average away.
RANGE_FLOOR = 0.025
# A detector whose boxes jitter also has such errors, this many times as large.
LASTING_PER_JITTER = 4.0
BEARING_FLOOR_RAD = 0.002
POSITION_FLOOR_M = 0.15
SPEED_FLOOR_MPS = 0.1
KINDS = len(SHARES_OF_TRAFFIC)
NEVER = -50.0  # the odds of being parked, where that filter is not running


@exact_part
def modes_in_use(track: np.void) -> int:
    return 2 if track["parked_log_odds"] > NEVER else 1


@exact_part
def _mix(
    log_weights: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the mean and covariance of a mixture, and the log of its whole weight."""
    count, best, total = means.shape[1], log_weights[0], 0.0
    mean, covariance, weights = np.zeros(count), np.zeros((count, count)), np.zeros(len(means))
    for n in range(len(means)):
        best = max(best, log_weights[n])
    for n in range(len(means)):
        weights[n] = math.exp(log_weights[n] - best)
        total += weights[n]
    for n in range(len(means)):
        weights[n] /= total
        for i in range(count):
            mean[i] += weights[n] * means[n, i]
    for n in range(len(means)):
        for i in range(count):
            for j in range(count):
                apart = (means[n, i] - mean[i]) * (means[n, j] - mean[j])
                covariance[i, j] += weights[n] * (covariances[n, i, j] + apart)
    return mean, covariance, best + math.log(total)


@exact_part
def _over_types(
    track: np.void, mode: int, new_mean: np.ndarray, new_covariance: np.ndarray
) -> float:
    """Fill in one mode's state, given the type and the ground contact; return its log weight."""
    mean, covariance = track["mean"][mode], track["covariance"][mode]
    precision, information, gain = np.zeros((3, 3)), np.zeros(3), np.zeros((STATES, 3))
    for i in range(3):
        for j in range(3):
            precision[i, j] = covariance[SCALE + i, SCALE + j]
    shared = -math.log(invert(precision)) / 2 + track["parked_log_odds"] * mode
    for i in range(3):
        for j in range(3):
            information[i] += precision[i, j] * mean[SCALE + j]
            for k in range(STATES):
                gain[k, j] += covariance[k, SCALE + i] * precision[i, j]
        shared -= information[i] * mean[SCALE + i] / 2
    information[0] += track["ground_scale"] * track["ground_precision"]
    precision[0, 0] += track["ground_precision"]

    sizes, size_covariances, log_weights = (
        np.zeros((KINDS, 3)),
        np.zeros((KINDS, 3, 3)),
        np.zeros(KINDS),
    )
    for kind in range(KINDS):
        fit = swap_prior(kind, precision, information, size_covariances[kind], sizes[kind])
        prior = math.log(track["types"][kind] * SHARES_OF_TRAFFIC[kind] + 1e-9)
        log_weights[kind] = SHARPNESS * (fit + shared + prior)
    size, size_covariance, log_weight = _mix(log_weights, sizes, size_covariances)
    for i in range(3):
        for j in range(3):
            size_covariance[i, j] -= covariance[SCALE + i, SCALE + j]
    for k in range(STATES):
        new_mean[k] = mean[k]
        for i in range(3):
            new_mean[k] += gain[k, i] * (size[i] - mean[SCALE + i])
    copy_matrix(new_covariance, covariance)
    add_transformed(new_covariance, gain, size_covariance)
    return log_weight


@exact_kernel
def places(table: np.ndarray, camera_m: np.ndarray, box_noise: float) -> Places:
    """Mix each track over its types and whether it is parked, and convert that to metres."""
    count, lasting_share = len(table), LASTING_PER_JITTER * (box_noise - NOISE_LIMITS[0])
    states, state_covariances = np.zeros((count, 6)), np.zeros((count, 6, 6))
    sizes_m, headings_rad = np.zeros((count, 3)), np.zeros(count)
    for row in range(count):
        track, state, state_covariance = table[row], states[row], state_covariances[row]
        modes = modes_in_use(track)
        means, covariances = np.zeros((modes, STATES)), np.zeros((modes, STATES, STATES))
        log_weights, jacobian = np.zeros(modes), np.zeros((6, STATES))
        for mode in range(modes):
            log_weights[mode] = _over_types(track, mode, means[mode], covariances[mode])
            angle = means[mode, HEADING] - means[MOVING, HEADING]
            means[mode, HEADING] -= math.pi * np.rint(angle / math.pi)
        mean, covariance, _ = _mix(log_weights, means, covariances)

        height_m = 1 / min(max(mean[SCALE], SCALE_LIMITS[0]), SCALE_LIMITS[1])
        for k, value in enumerate((X, Y, Z, VX, VY)):
            state[k] = mean[value] * height_m
            jacobian[k, value], jacobian[k, SCALE] = height_m, -state[k] * height_m
        box = track["box_mean"]
        floor = (
            RANGE_FLOOR**2
            + (lasting_share * size_px(box, HEIGHT) / max(box[HEIGHT, VALUE], 1.0)) ** 2
        )
        for i in range(3):
            for j in range(3):
                state_covariance[i, j] = floor * state[i] * state[j]
            state_covariance[i, i] += POSITION_FLOOR_M**2 + (BEARING_FLOOR_RAD * state[0]) ** 2
            state_covariance[3 + i, 3 + i] = SPEED_FLOOR_MPS**2
        add_transformed(state_covariance, jacobian, covariance)
        for i in range(3):
            state[i] += camera_m[i]
        sizes_m[row, 0], sizes_m[row, 1] = abs(mean[LENGTH]) * height_m, abs(mean[WIDTH]) * height_m
        sizes_m[row, 2] = height_m
        # A box looks the same from both ends; the front is the end that leads.
        cos, sin = math.cos(mean[HEADING]), math.sin(mean[HEADING])
        sign = -1 if cos * state[3] + sin * state[4] < -1.0 else 1
        headings_rad[row] = math.atan2(sign * sin, sign * cos)
    return Places(states, state_covariances, sizes_m, headings_rad)
