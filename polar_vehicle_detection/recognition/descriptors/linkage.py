"""Outlier rejection and average linkage (thesis, Algorithm 6.1 and equations 6.2 and 6.3).

Neighbouring pixels are nearly equally far apart, so the last digits of an angle can decide an early
merge, and through it the final clusters. So this works in float64, and breaks ties as SciPy does.
"""

import numpy as np

from polar_vehicle_detection.compiled.jit import kernel

# The thesis's loop could be read to go on to 1, but that round discards all but two points.
RADII = (4.0, 2.0)
# A half turn is 30 in the points. Equation 6.3 gives a quarter turn the weight of 30 pixels.
HALF_TURN, ANGLE_WEIGHT = 30.0, 2.0
FAR = 1e18


@kernel
def squared_distances(points: np.ndarray) -> np.ndarray:
    """Return (N, N) for (3, N) points, with `FAR` on the diagonal."""
    xs, ys, angles = points[0], points[1], points[2]
    result = np.empty((len(xs), len(xs)), np.float64)
    for j in range(len(xs)):
        row, x, y, angle = result[j], xs[j], ys[j], angles[j]
        for k in range(len(xs)):
            turn = abs(angles[k] - angle)
            turn = ANGLE_WEIGHT * min(turn, HALF_TURN - turn)
            row[k] = (xs[k] - x) ** 2 + (ys[k] - y) ** 2 + turn * turn
        row[j] = FAR
    return result


@kernel
def _nearest(row: np.ndarray, barred: np.ndarray) -> int:
    """Return argmin(max(row, barred)). Positive floats sort as their bits, which vectorise."""
    bits, barred_bits = row.view(np.int64), barred.view(np.int64)
    least = 2**63 - 1
    for k in range(len(bits)):
        least = min(least, max(bits[k], barred_bits[k]))
    found = len(bits)
    for k in range(len(bits)):
        found = min(found, k if max(bits[k], barred_bits[k]) == least else len(bits))
    return found


@kernel
def connected(points: np.ndarray) -> np.ndarray:
    """Return the indices of the points with at least a third of the mean number of neighbours."""
    squares = squared_distances(points)
    kept, barred = np.arange(len(squares)), np.zeros(len(squares), np.float64)
    nearest = np.full(len(squares), -1)
    for radius in RADII:
        while len(kept) > 2:
            spacing = 0.0
            for j in kept:
                if nearest[j] < 0 or barred[nearest[j]]:
                    nearest[j] = _nearest(squares[j], barred)
                spacing += np.sqrt(squares[j, nearest[j]]) / len(kept)
            limit = (radius * spacing) ** 2
            neighbours = np.empty(len(kept), np.float64)
            for index, j in enumerate(kept):
                row, total = squares[j], 0
                for k in range(len(row)):
                    total += row[k] + barred[k] <= limit
                neighbours[index] = total
            lonely = neighbours < neighbours.mean() / 3
            if not lonely.any():
                break
            barred[kept[lonely]] = FAR
            kept = kept[~lonely]
    return kept


@kernel
def average_linkage(points: np.ndarray) -> np.ndarray:
    """Return the merges, lowest first, as rows of two points, by nearest-neighbour chains."""
    distances = squared_distances(points)
    size = len(distances)
    for row in distances:
        for k in range(size):
            row[k] = np.sqrt(row[k])
    members, barred = np.ones(size, np.float64), np.zeros(size, np.float64)
    merges, heights = np.empty((size - 1, 2), np.int64), np.empty(size - 1)
    chain, length = np.empty(size, np.int64), 0
    for merge in range(size - 1):
        if length == 0:
            chain[0], length = barred.argmin(), 1
        while True:
            first = chain[length - 1]
            second = _nearest(distances[first], barred)
            if length > 1 and distances[first, chain[length - 2]] <= distances[first, second]:
                second, length = chain[length - 2], length - 2
                break
            chain[length], length = second, length + 1
        first, second = max(first, second), min(first, second)
        merges[merge, 0], merges[merge, 1] = first, second
        heights[merge] = distances[first, second]
        share = members[second] / (members[first] + members[second])
        members[first] += members[second]
        barred[second] = FAR
        row, other = distances[first], distances[second]
        for k in range(size):
            row[k] += share * (other[k] - row[k])
        row[first] = FAR
        for k in range(size):
            if not barred[k]:
                distances[k, first] = row[k]
    return merges[np.argsort(heights, kind="mergesort")]


@kernel
def cut(merges: np.ndarray, count: int) -> np.ndarray:
    """Return each point's cluster, from 0, when all but the last `count` - 1 merges are made."""
    points = np.arange(len(merges) + 1).astype(np.int32)
    roots = points.copy()  # one point of each point's cluster
    for first, second in merges[: max(len(points) - count, 0)]:
        kept, absorbed = roots[first], roots[second]
        for k in range(len(roots)):
            roots[k] = kept if roots[k] == absorbed else roots[k]
    return (np.cumsum(roots == points) - 1)[roots].astype(np.int32)
