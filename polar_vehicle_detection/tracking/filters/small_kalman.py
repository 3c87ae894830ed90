"""The Kalman filter's steps for one small state, for kernels to call.

The default tracker steps six filters for each vehicle and frame, and a call to filterpy costs
some twenty times their arithmetic. The tests hold these functions to filterpy's results.
"""

import math

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_part


@exact_part
def assign(target: np.ndarray, source: np.ndarray) -> None:
    """As target[:] = source, which takes Numba seconds to compile."""
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@exact_part
def product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return first @ second, sooner if the first has many zeros."""
    out = np.zeros((first.shape[0], second.shape[1]))
    for i in range(first.shape[0]):
        for k in range(first.shape[1]):
            factor = first[i, k]
            if factor:
                for j in range(second.shape[1]):
                    out[i, j] += factor * second[k, j]
    return out


@exact_part
def carried(slopes: np.ndarray, covariance: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return F P F' + Q, in the place of Q."""
    half = product(slopes, covariance)
    for i in range(len(noise)):
        for j in range(i + 1):
            total = noise[i, j]
            for k in range(len(covariance)):
                total += half[i, k] * slopes[j, k]
            noise[i, j] = noise[j, i] = total
    return noise


@exact_part
def whiten(spread: np.ndarray, columns: np.ndarray, vector: np.ndarray) -> float:
    """Multiply `columns` and `vector` by the inverse of the Cholesky factor; return log det.

    All three change in place.
    """
    determinant = 1.0
    for i in range(len(spread)):
        whole = abs(spread[i, i])
        for j in range(i):
            for k in range(j):
                spread[i, j] -= spread[i, k] * spread[j, k]
            spread[i, j] /= spread[j, j]
            spread[i, i] -= spread[i, j] * spread[i, j]
            vector[i] -= spread[i, j] * vector[j]
            for k in range(columns.shape[1]):
                columns[i, k] -= spread[i, j] * columns[j, k]
        # Where rounding has left nothing of a variance, trust that value less and not more.
        if spread[i, i] < 1e-13 * whole:
            spread[i, i] = whole
        determinant *= spread[i, i]
        spread[i, i] = math.sqrt(spread[i, i])
        vector[i] /= spread[i, i]
        for k in range(columns.shape[1]):
            columns[i, k] /= spread[i, i]
    return math.log(determinant)


@exact_part
def predict(
    mean: np.ndarray, covariance: np.ndarray, transition: np.ndarray, noise: np.ndarray
) -> None:
    """x = F x and P = F P F' + Q, in place. Q is spent."""
    assign(covariance, carried(transition, covariance, noise))
    moved = np.zeros(len(mean))
    for i in range(len(mean)):
        for j in range(len(mean)):
            moved[i] += transition[i, j] * mean[j]
    for i in range(len(mean)):
        mean[i] = moved[i]


@exact_part
def update(
    mean: np.ndarray,
    covariance: np.ndarray,
    error: np.ndarray,
    noise: np.ndarray,
    observation: np.ndarray,
) -> None:
    """Correct x and P in place, given z - H x, R and H. The error is spent.

    Joseph's form, P = (I - K H) P (I - K H)' + K R K', survives rounding where P - K H P does not.
    """
    size, count = len(mean), len(error)
    white, factor = product(observation, covariance), np.zeros((count, count))
    gain, kept = np.zeros((size, count)), np.zeros((size, size))
    assign(factor, noise)
    whiten(carried(observation, covariance, factor), white, error)
    for i in range(size):
        kept[i, i] = 1
        for k in range(count - 1, -1, -1):
            mean[i] += white[k, i] * error[k]
            total = white[k, i]
            for later in range(k + 1, count):
                total -= factor[later, k] * gain[i, later]
            gain[i, k] = total / factor[k, k]
            for j in range(size):
                kept[i, j] -= gain[i, k] * observation[k, j]
    assign(covariance, carried(kept, covariance, carried(gain, noise, np.zeros((size, size)))))
