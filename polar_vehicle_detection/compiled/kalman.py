"""The Kalman filter's two steps, for kernels to call. Both change x and P in place.

A call to filterpy costs some twenty times a small filter's arithmetic, so every filter that runs
for each object and frame uses these. The tests hold them to filterpy's results.
"""

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_part


@exact_part
def copy_matrix(target: np.ndarray, source: np.ndarray) -> None:
    """As target[:] = source, which takes Numba seconds to compile."""
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@exact_part
def dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@exact_part
def variance_of(row: np.ndarray, covariance: np.ndarray) -> float:
    """Return h P h'."""
    total = 0.0
    for k in range(len(row)):
        if row[k]:
            total += row[k] * dot(covariance[k], row)
    return max(total, 0.0)


@exact_part
def add_transformed(total: np.ndarray, jacobian: np.ndarray, covariance: np.ndarray) -> None:
    """Add J P J' to the symmetric matrix `total`. The zeros of J cost nothing."""
    product = np.zeros(jacobian.shape)
    for i in range(len(jacobian)):
        for k in range(len(covariance)):
            factor = jacobian[i, k]
            if factor:
                for j in range(len(covariance)):
                    product[i, j] += factor * covariance[k, j]
    for i in range(len(jacobian)):
        for k in range(len(covariance)):
            factor = jacobian[i, k]
            if factor:
                for j in range(i + 1):
                    total[i, j] += factor * product[j, k]
        for j in range(i):
            total[j, i] = total[i, j]


@exact_part
def predict(
    mean: np.ndarray, covariance: np.ndarray, transition: np.ndarray, process_noise: np.ndarray
) -> None:
    """x = F x and P = F P F' + Q."""
    previous_mean, previous_covariance = mean.copy(), covariance.copy()
    for i in range(len(mean)):
        mean[i] = dot(transition[i], previous_mean)
    copy_matrix(covariance, process_noise)
    add_transformed(covariance, transition, previous_covariance)


@exact_part
def update(
    mean: np.ndarray,
    covariance: np.ndarray,
    innovation: float,
    observation: np.ndarray,
    variance: float,
) -> None:
    """Take in the innovation y = z - h x of one measurement, whose own variance is r.

    With S = h P h' + r and the gain K = P h' / S, x = x + K y and P = P - K S K'. Independent
    measurements are taken in one after another, which needs no matrix inverse.
    """
    cross = np.zeros(len(mean))
    for k in range(len(mean)):
        factor = observation[k]
        if factor:
            for i in range(len(mean)):
                cross[i] += factor * covariance[k, i]
    precision = 1 / (max(dot(observation, cross), 0.0) + variance)
    for i in range(len(mean)):
        mean[i] += cross[i] * precision * innovation
        for j in range(len(mean)):
            covariance[i, j] -= cross[i] * cross[j] * precision
