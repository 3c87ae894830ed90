"""The state of the default 3D filter, and its conversion to metres.

One camera cannot tell a large, far, fast vehicle from a small, near, slow one. So lengths are held
in units of the vehicle's own height, and that height's inverse is one more value. Boxes then say
nothing false about scale, while the things that do fix it (the type, the ground and the
platform's own motion) all enter linearly.
"""

import numpy as np

from polar_vehicle_detection.tracking.step import Places
from polar_vehicle_detection.tracking.vehicle_sizes import SHARES_OF_TRAFFIC, under_each_type

# X, Y and Z are the footprint's centre from the camera, along the base frame's axes.
X, Y, VX, VY, SCALE, LENGTH, WIDTH, HEADING, Z = range(9)
SIZE = 9
PLACE, VELOCITY, FORM = slice(X, Y + 1), slice(VX, VY + 1), slice(SCALE, WIDTH + 1)
MOVING, PARKED = 0, 1
TYPICAL_SCALE = 0.63
# The mean of a skewed mixture is too far for every car, on account of a few lorries. Raising the
# weights to this power gives nearly its median, and is still continuous.
SHARPNESS = 2.0
SCALE_LIMITS = (0.15, 1.2)
# Errors of the boxes and of the outline that last too long to average away.
RANGE_FLOOR = 0.025
BEARING_FLOOR_RAD = 0.002
POSITION_FLOOR_M = 0.15
SPEED_FLOOR_MPS = 0.1


def blend(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each track's state and covariance, over its types and whether it is parked."""
    mean, covariance = table["mean"], table["covariance"]
    form, form_covariance = mean[..., FORM], covariance[..., FORM, FORM]
    precision = np.linalg.inv(form_covariance)
    forms, covariances, log_weights = under_each_type(
        form, precision, table["ground_scale"], table["ground_precision"]
    )
    log_weights += np.log(table["types"] * SHARES_OF_TRAFFIC + 1e-9)[:, None]
    log_weights[:, PARKED] += table["parked_log_odds"][:, None]
    log_weights -= log_weights.max(axis=(1, 2), keepdims=True)
    weights = np.exp(SHARPNESS * log_weights) + 1e-30
    mode_weights = weights.sum(axis=2)
    new_form, new_covariance = _mix(weights / mode_weights[..., None], forms, covariances)
    gain = covariance[..., FORM] @ precision
    mean = mean + (gain @ (new_form - form)[..., None])[..., 0]
    covariance = covariance + gain @ (new_covariance - form_covariance) @ gain.swapaxes(2, 3)
    turn = mean[:, PARKED, HEADING] - mean[:, MOVING, HEADING]
    mean[:, PARKED, HEADING] -= np.pi * np.round(turn / np.pi)
    return _mix(mode_weights / mode_weights.sum(axis=1, keepdims=True), mean, covariance)


def _mix(
    weights: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    mean = (weights[..., None] * means).sum(axis=-2)
    apart = means - mean[..., None, :]
    spread = covariances + apart[..., :, None] * apart[..., None, :]
    return mean, (weights[..., None, None] * spread).sum(axis=-3)


def in_metres(mean: np.ndarray, covariance: np.ndarray, camera_m: np.ndarray) -> Places:
    height_m = 1 / np.clip(mean[:, SCALE], *SCALE_LIMITS)
    slopes = np.zeros((len(mean), 6, SIZE))
    state = np.zeros((len(mean), 6))
    state[:, :5] = mean[:, (X, Y, Z, VX, VY)] * height_m[:, None]
    slopes[:, range(5), (X, Y, Z, VX, VY)] = 1
    slopes[:, :, SCALE] = -state
    slopes *= height_m[:, None, None]
    spread = slopes @ covariance @ slopes.swapaxes(1, 2)
    spread[:, :3, :3] += RANGE_FLOOR**2 * state[:, :3, None] * state[:, None, :3]
    diagonal = spread.reshape(-1, 36)[:, ::7]
    diagonal[:, :3] += POSITION_FLOOR_M**2 + (BEARING_FLOOR_RAD * state[:, :1]) ** 2
    diagonal[:, 3:] += SPEED_FLOOR_MPS**2
    state[:, :3] += camera_m
    size_m = np.abs(mean[:, (LENGTH, WIDTH, SCALE)]) * height_m[:, None]
    size_m[:, 2] = height_m
    # A box looks the same from both ends; the front is the end that leads.
    forward = np.exp(1j * mean[:, HEADING])
    forward[forward.real * state[:, 3] + forward.imag * state[:, 4] < -1.0] *= -1
    return Places(state, spread, size_m, np.angle(forward))
