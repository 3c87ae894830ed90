"""The camera's own motion between two frames, from the points that it followed.

A still point at depth Z, now on the ray b (z = 1), was on the ray b + (|t| / Z) t once the turn is
taken out, for a unit heading t. So it has moved along e = t_xy - b_xy t_z, and not across it.
Nothing here is random: each fit is a robust descent from a few likely starts.
"""

import numpy as np

from polar_vehicle_detection.compiled.jit import kernel, part

ITERATIONS = 10  # of Gauss-Newton: five to narrow the loss, and five to settle
# How far, in radians, a heading is expected to stray from the one that the fit starts with.
HEADING_SIGMA = 0.05


@part
def _turned(rotation: np.ndarray, turn: np.ndarray) -> np.ndarray:
    """Apply a small further turn by Cayley's formula, I + 2 (K + K^2) / (1 + |k|^2)."""
    x, y, z = turn[0] / 2, turn[1] / 2, turn[2] / 2
    cross, turned = ((0.0, -z, y), (z, 0.0, -x), (-y, x, 0.0)), np.zeros((3, 3))
    square = x * x + y * y + z * z
    for i in range(3):
        for k in range(3):
            twice = turn[i] * turn[k] / 4 - square * (i == k)
            for j in range(3):
                entry = (i == k) + 2 / (1 + square) * (cross[i][k] + twice)
                turned[i, j] += entry * rotation[k, j]
    return turned


@part
def _solve(normal: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Solve normal x = -gradient by elimination. np.linalg takes Numba seconds to compile."""
    size = len(gradient)
    for pivot in range(size):
        for i in range(size):
            share = normal[i, pivot] / normal[pivot, pivot] * (i != pivot)
            gradient[i] -= share * gradient[pivot]
            for j in range(size):
                normal[i, j] -= share * normal[pivot, j]
    for i in range(size):
        gradient[i] /= -normal[i, i]
    return gradient


@kernel
def fit_motion(
    before: np.ndarray,
    after: np.ndarray,
    covariances: np.ndarray,
    rotation: np.ndarray,
    heading: np.ndarray,
    travels: bool,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Refine the rotation (now from before) and, if the camera `travels`, the heading.

    Rays are (N, 3), and covariances are rows of xx, xy, yy in the same units. A travelling camera
    answers for the flow across e; one that only turns, for all of it. The loss is Cauchy's, from
    wide to narrow. The last result is the share of the points that fit.
    """
    start, jacobian, inliers = heading, np.zeros(6), 0.0
    for iteration in range(ITERATIONS):
        cauchy_scale = 1.5 * max(1.0, 16 * 0.5**iteration)
        normal, gradient, inliers = np.zeros((6, 6)), np.zeros(6), 0.0
        for n in range(len(before)):
            p, q, r = before[n, 0], before[n, 1], rotation
            depth = r[2, 0] * p + r[2, 1] * q + r[2, 2]
            x = (r[0, 0] * p + r[0, 1] * q + r[0, 2]) / depth
            y = (r[1, 0] * p + r[1, 1] * q + r[1, 2]) / depth
            bx, by = after[n, 0], after[n, 1]
            dx, dy = x - bx, y - by
            ex, ey = heading[0] - bx * heading[2], heading[1] - by * heading[2]
            length = np.sqrt(ex * ex + ey * ey) + 1e-9
            worst = 0.0
            for axis in range(1 if travels else 2):
                nx, ny = (-ey / length, ex / length) if travels else (1.0 - axis, 1.0 * axis)
                xx, xy, yy = covariances[n, 0], covariances[n, 1], covariances[n, 2]
                variance = nx * nx * xx + 2 * nx * ny * xy + ny * ny * yy
                error = nx * dx + ny * dy
                jacobian[0] = -nx * x * y - ny * (1 + y * y)
                jacobian[1] = nx * (1 + x * x) + ny * x * y
                jacobian[2] = ny * x - nx * y
                # Beside the epipole, a change of heading is far from linear.
                along = (dx * ex + dy * ey) / (length * max(length, 0.05)) if travels else 0.0
                jacobian[3], jacobian[4] = -along * nx, -along * ny
                jacobian[5] = along * (nx * bx + ny * by)
                weight = 1 / (variance + error * error / (cauchy_scale * cauchy_scale))
                worst = max(worst, error * error / variance)
                for i in range(6):
                    gradient[i] += weight * error * jacobian[i]
                    for j in range(6):
                        normal[i, j] += weight * jacobian[i] * jacobian[j]
            inliers += 1 / (1 + (worst / 6) ** 2)
        for i in range(3):
            normal[i, i] += 1.0
            normal[3 + i, 3 + i] += HEADING_SIGMA**-2
            gradient[3 + i] += HEADING_SIGMA**-2 * (heading[i] - start[i])
            for j in range(3):
                normal[3 + i, 3 + j] += 1e8 * heading[i] * heading[j]  # keeps its length
        change, before_change = _solve(normal, gradient), heading
        rotation, heading, square = _turned(rotation, change), np.zeros(3), 0.0
        for i in range(3):
            heading[i] = before_change[i] + change[3 + i]
            square += heading[i] * heading[i]
        for i in range(3):
            heading[i] /= np.sqrt(square)
    return rotation, heading, inliers / len(before)
