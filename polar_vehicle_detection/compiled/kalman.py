"""The Kalman filter's two steps, for kernels to call. Both change x and P in place.

A call to filterpy costs some twenty times a small filter's arithmetic, so every filter that runs
for each object and frame uses these. The tests hold them to filterpy's results.
"""

import math

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_part


@exact_part
def copy_matrix(target: np.ndarray, source: np.ndarray) -> None:
    """As target[:] = source, which takes Numba seconds to compile."""
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@exact_part
def product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return first @ second. The zeros of the first cost nothing."""
    out = np.zeros((first.shape[0], second.shape[1]))
    for i in range(first.shape[0]):
        for k in range(first.shape[1]):
            factor = first[i, k]
            if factor:
                for j in range(second.shape[1]):
                    out[i, j] += factor * second[k, j]
    return out


@exact_part
def add_transformed(total: np.ndarray, jacobian: np.ndarray, covariance: np.ndarray) -> None:
    """Add J P J' to the symmetric matrix `total`."""
    half = product(jacobian, covariance)
    for i in range(len(total)):
        for j in range(i + 1):
            for k in range(len(covariance)):
                total[i, j] += half[i, k] * jacobian[j, k]
            total[j, i] = total[i, j]


@exact_part
def whiten(covariance: np.ndarray, columns: np.ndarray, vector: np.ndarray) -> float:
    """Factor S = L L' in place, multiply `columns` and `vector` by L^-1, and return log det S."""
    determinant, factor = 1.0, covariance
    for i in range(len(factor)):
        whole = abs(factor[i, i])
        for j in range(i):
            for k in range(j):
                factor[i, j] -= factor[i, k] * factor[j, k]
            factor[i, j] /= factor[j, j]
            factor[i, i] -= factor[i, j] * factor[i, j]
            vector[i] -= factor[i, j] * vector[j]
            for k in range(columns.shape[1]):
                columns[i, k] -= factor[i, j] * columns[j, k]
        # Where rounding has left nothing of a variance, trust that value less and not more.
        if factor[i, i] < 1e-13 * whole:
            factor[i, i] = whole
        determinant *= factor[i, i]
        factor[i, i] = math.sqrt(factor[i, i])
        vector[i] /= factor[i, i]
        for k in range(columns.shape[1]):
            columns[i, k] /= factor[i, i]
    return math.log(determinant)


@exact_part
def predict(
    mean: np.ndarray, covariance: np.ndarray, transition: np.ndarray, process_noise: np.ndarray
) -> None:
    """x = F x and P = F P F' + Q."""
    previous_mean, previous_covariance = mean.copy(), covariance.copy()
    for i in range(len(mean)):
        mean[i] = 0
        for j in range(len(mean)):
            mean[i] += transition[i, j] * previous_mean[j]
    copy_matrix(covariance, process_noise)
    add_transformed(covariance, transition, previous_covariance)


@exact_part
def update(
    mean: np.ndarray,
    covariance: np.ndarray,
    innovation: np.ndarray,
    noise: np.ndarray,
    observation: np.ndarray,
) -> None:
    """Take in the innovation y = z - H x, which is overwritten, given R and H.

    With S = H P H' + R and K = P H' S^-1, x = x + K y. Joseph's form,
    P = (I - K H) P (I - K H)' + K R K', survives rounding where P - K H P does not.
    """
    size, count = len(mean), len(innovation)
    white, factor = product(observation, covariance), noise.copy()
    gain, kept, prior = np.zeros((size, count)), np.zeros((size, size)), covariance.copy()
    add_transformed(factor, observation, covariance)
    whiten(factor, white, innovation)
    for i in range(size):
        kept[i, i] = 1
        for k in range(count - 1, -1, -1):
            mean[i] += white[k, i] * innovation[k]
            total = white[k, i]
            for later in range(k + 1, count):
                total -= factor[later, k] * gain[i, later]
            gain[i, k] = total / factor[k, k]
            for j in range(size):
                kept[i, j] -= gain[i, k] * observation[k, j]
    covariance.fill(0)
    add_transformed(covariance, gain, noise)
    add_transformed(covariance, kept, prior)
