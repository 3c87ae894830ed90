"""How large vehicles are, and what that adds to a filter's knowledge of one.

A filter holds a vehicle's size as three values: 1 / height, length / height and width / height. It
starts from one broad prior that covers every type. Each type's own prior is applied only to the
output, so a change of type reweighs the estimate and never corrupts it.
"""

import math

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_part

# Length, width and height, and their spread as a share of each. Rows follow VEHICLE_TYPES.
SIZES_M = np.array([[4.0, 1.67, 1.5], [4.6, 1.85, 1.75], [5.3, 1.97, 2.25], [9.5, 2.5, 3.3]])
SPREADS = np.array([[0.1, 0.07, 0.065], [0.09, 0.07, 0.07], [0.13, 0.08, 0.12], [0.3, 0.08, 0.15]])
SHARES_OF_TRAFFIC = np.array([0.75, 0.14, 0.08, 0.03])
BROAD_SIZE = np.array([0.6, 2.6, 1.08])
BROAD_COVARIANCE = np.diag([0.25, 0.4, 0.15]) ** 2
# No vehicle has just the outline that is fitted to it, nor any detector just its box.
OUTLINE_COVARIANCE = np.diag([0.0, 0.5, 0.07]) ** 2

TYPE_SIZES = np.column_stack([np.ones(4), SIZES_M[:, :2]]) / SIZES_M[:, 2:]
_JACOBIANS = (
    TYPE_SIZES[:, :, None] * np.array([[0, 0, -1], [1, 0, -1], [0, 1, -1]]) * SPREADS[:, None]
)
_PRECISIONS = np.linalg.inv(_JACOBIANS @ _JACOBIANS.swapaxes(1, 2) + OUTLINE_COVARIANCE)
_INFORMATION = np.einsum("kij,kj->ki", _PRECISIONS, TYPE_SIZES)
_LOG_SCALES = (np.linalg.slogdet(_PRECISIONS)[1] - (_INFORMATION * TYPE_SIZES).sum(axis=1)) / 2
_MORE_PRECISION = _PRECISIONS - np.linalg.inv(BROAD_COVARIANCE)
_MORE_INFORMATION = _INFORMATION - np.linalg.solve(BROAD_COVARIANCE, BROAD_SIZE)


@exact_part
def swap_prior(
    kind: int,
    precision: np.ndarray,
    information: np.ndarray,
    covariance: np.ndarray,
    size: np.ndarray,
) -> float:
    """Fill in a size and its covariance under a type's prior, from its information size.

    Return the type's log likelihood, less a term that all types share.
    """
    for i in range(3):
        for j in range(3):
            covariance[i, j] = precision[i, j] + _MORE_PRECISION[kind, i, j]
    fit = -math.log(invert(covariance))
    for i in range(3):
        size[i] = 0
        for j in range(3):
            size[i] += covariance[i, j] * (information[j] + _MORE_INFORMATION[kind, j])
        fit += size[i] * (information[i] + _MORE_INFORMATION[kind, i])
    return fit / 2 + _LOG_SCALES[kind]


@exact_part
def invert(m: np.ndarray) -> float:
    """Invert a symmetric 3x3 matrix in place, and return the determinant that it had."""
    a, b, c, d, e, f = m[0, 0], m[0, 1], m[0, 2], m[1, 1], m[1, 2], m[2, 2]
    determinant = a * (d * f - e * e) + b * (c * e - b * f) + c * (b * e - c * d)
    scale = 1 / determinant
    m[0, 0], m[1, 1] = (d * f - e * e) * scale, (a * f - c * c) * scale
    m[2, 2] = (a * d - b * b) * scale
    m[0, 1] = m[1, 0] = (c * e - b * f) * scale
    m[0, 2] = m[2, 0] = (b * e - c * d) * scale
    m[1, 2] = m[2, 1] = (b * c - a * e) * scale
    return determinant


@exact_part
def typical(types: np.ndarray, value: int) -> float:
    """Return the likeliest of one of the size's values, given the types' probabilities."""
    total = weights = 0.0
    for kind in range(len(types)):
        weight = (types[kind] * SHARES_OF_TRAFFIC[kind]) ** 2
        total, weights = total + weight * TYPE_SIZES[kind, value], weights + weight
    return total / weights


@exact_part
def roof_share(inverse_height: float) -> float:
    """Return the roof's share of the length: about half on a car, and all of it on a lorry."""
    return min(max(1 - 2 * (inverse_height - 0.38), 0.6), 1.0)
