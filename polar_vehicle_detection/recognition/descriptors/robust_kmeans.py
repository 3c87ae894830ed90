"""Robust k-means (thesis, Algorithms 6.2 and 6.3). Points are (3, N); an outlier's label is -1."""

import numpy as np

from polar_vehicle_detection.compiled.jit import F, kernel

MAX_ITERATIONS = 50


@kernel
def robust_kmeans(points: np.ndarray, count: int, outlier_sigmas: float) -> np.ndarray:
    """Leave out the points beyond `outlier_sigmas` RMS radii of every cluster, until none moves."""
    size = points.shape[1]
    inlier, labels = np.ones(size, np.float32), np.zeros(size, np.int32)
    distances = np.empty((count, size), np.float32)
    centres = _best_start(points, count, inlier, labels, distances)
    reached = np.empty(size, np.float32)
    for _ in range(MAX_ITERATIONS):
        _settle(points, centres, inlier, labels, distances)
        reached[:] = 0
        for cluster in range(count):
            squares, members, own = F(0), F(0), distances[cluster]
            for k in range(size):
                member = inlier[k] * F(labels[k] == cluster)
                squares += member * own[k]
                members += member
            limit = F(outlier_sigmas**2 * squares / members if members else -1)
            for k in range(size):
                allowed = (labels[k] == cluster) | (inlier[k] == 0)
                reached[k] = max(reached[k], F(allowed & (own[k] <= limit)))
        changes = F(0)
        for k in range(size):
            changes += abs(reached[k] - inlier[k])
            inlier[k] = reached[k]
        if not changes:
            break
    for k in range(size):
        labels[k] = labels[k] if inlier[k] else -1
    return labels


@kernel
def _best_start(
    points: np.ndarray, count: int, inlier: np.ndarray, labels: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """In place of random starts, spread the centres along each axis in turn, and keep the best."""
    best, least = np.empty((count, 3), np.float32), 1e30
    means = [points[axis].mean() for axis in range(3)]
    for axis in range(3 if count > 1 else 1):
        centres, spread = np.empty((count, 3), np.float32), points[axis].std()
        for cluster in range(count):
            for other in range(3):
                centres[cluster, other] = means[other]
            centres[cluster, axis] += spread * 1.5 * (2 * cluster + 1 - count) / count
        cost = _settle(points, centres, inlier, labels, distances)
        if cost < least:
            best, least = centres, cost
    return best


@kernel
def _settle(
    points: np.ndarray,
    centres: np.ndarray,
    inlier: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
) -> float:
    """Run Lloyd's iteration in place, and return the inliers' sum of squared distances."""
    xs, ys, zs = points[0], points[1], points[2]
    nearest = np.empty(len(xs), np.float32)
    for _ in range(MAX_ITERATIONS):
        nearest[:] = 1e30
        for cluster in range(len(centres)):
            x, y, z = centres[cluster, 0], centres[cluster, 1], centres[cluster, 2]
            own, label = distances[cluster], np.int32(cluster)
            for k in range(len(xs)):
                own[k] = (xs[k] - x) ** 2 + (ys[k] - y) ** 2 + (zs[k] - z) ** 2
            for k in range(len(xs)):
                labels[k] += (label - labels[k]) * np.int32(own[k] < nearest[k])
                nearest[k] = min(own[k], nearest[k])
        moved = False
        for cluster in range(len(centres)):
            members, x, y, z, label = F(0), F(0), F(0), F(0), np.int32(cluster)
            for k in range(len(xs)):
                member = inlier[k] * F(labels[k] == label)
                members += member
                x += member * xs[k]
                y += member * ys[k]
                z += member * zs[k]
            for axis, total in enumerate((x, y, z)):
                if members and abs(total / members - centres[cluster, axis]) > 1e-4:
                    centres[cluster, axis], moved = total / members, True
        if not moved:
            break
    cost = F(0)
    for k in range(len(xs)):
        cost += inlier[k] * nearest[k]
    return cost
