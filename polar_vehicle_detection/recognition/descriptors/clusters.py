"""The cluster features (thesis, chapter 6)."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from polar_vehicle_detection.compiled.jit import kernel, quantile
from polar_vehicle_detection.recognition.descriptors.linkage import average_linkage, connected, cut
from polar_vehicle_detection.recognition.descriptors.robust_kmeans import robust_kmeans
from polar_vehicle_detection.recognition.descriptors.sheets import SIDE, Sheet, SheetDescriptor

MARGIN_PX = 6  # 42x42 has about twice the area of 30x30
DEGREES_PER_PIXEL = 180 / SIDE
MAX_RATIO = 100.0  # an unpolarised surround must not swamp the other values
COVARIANCES = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))


class Clusters(SheetDescriptor):
    """Clusters of strongly polarised pixels, by place and angle.

    One cluster gives its mean and covariance. More give the direction and distance from each to
    the next on its right, then their covariances. Last comes the ratio of the window's mean P to
    its surround's. So 1, 2 and 3 clusters give 10, 17 and 27 values, and all together 52.
    """

    mixed_units = True
    margin_px = MARGIN_PX

    counts: tuple[Annotated[int, Field(ge=1, le=3)], ...] = Field(
        (1, 2, 3), min_length=1, description="The numbers of clusters whose features are joined."
    )
    method: Literal["k-means", "linkage"] = Field(
        "k-means", description="Robust k-means, or outlier rejection and average linkage."
    )
    dropped_share: float = Field(
        0.4, ge=0, le=0.95, description="The share of the pixels, weakest first, left out."
    )
    outlier_sigmas: float = Field(1.5, ge=1, le=10, description="k-means: a cluster's reach.")

    def describe_sheet(self, sheet: Sheet) -> np.ndarray:
        rows, phi = [], sheet.phi
        if self.method == "linkage":  # which needs every digit of the angle
            phi = np.degrees(np.arctan2(sheet.u, sheet.q, dtype=float)) / 2 % 180
        for corner in sheet.corners:
            points = _points(sheet.p, phi, corner, self.dropped_share)
            rows.append(np.concatenate([*self._features(points), [_ratio(sheet.p, corner)]]))
        return np.array(rows)

    def _features(self, points: np.ndarray) -> list[np.ndarray]:
        if points.shape[1] < 2:
            labels = [np.zeros(points.shape[1], np.int32) for _ in self.counts]
        elif self.method == "k-means":
            labels = [robust_kmeans(points, count, self.outlier_sigmas) for count in self.counts]
        else:
            points = points.take(connected(points), axis=1)
            if max(self.counts) == 1:  # the linkage is slow, and has nothing to decide
                return [_feature(points, np.zeros(points.shape[1], np.int32), 1)]
            merges = average_linkage(points)
            labels = [cut(merges, count) for count in self.counts]
        return [_feature(points, *pair) for pair in zip(labels, self.counts, strict=True)]


@kernel
def _points(p: np.ndarray, phi: np.ndarray, corner: np.ndarray, dropped: float) -> np.ndarray:
    """Return (3, N): x, y and the angle, each from 0 to 30, of a window's strongest pixels."""
    left, top = corner
    strengths = p[top : top + SIDE, left : left + SIDE].copy()
    threshold = quantile(strengths.ravel(), max(dropped - 1 / SIDE**2, 0))
    points, count = np.empty((3, SIDE * SIDE), phi.dtype), 0
    for y in range(SIDE):
        for x in range(SIDE):
            points[0, count], points[1, count] = x, y
            points[2, count] = phi[top + y, left + x] / DEGREES_PER_PIXEL
            count += strengths[y, x] > threshold
    return points[:, :count].copy()


@kernel
def _ratio(p: np.ndarray, corner: np.ndarray) -> float:
    left, top = corner
    whole, centre, padded = 0.0, 0.0, SIDE + 2 * MARGIN_PX
    for y in range(padded):
        row = p[top - MARGIN_PX + y, left - MARGIN_PX :]
        for x in range(padded):
            whole += row[x]
        if MARGIN_PX <= y < MARGIN_PX + SIDE:
            for x in range(MARGIN_PX, MARGIN_PX + SIDE):
                centre += row[x]
    surround = max(whole - centre, 0) / (padded**2 - SIDE**2)
    return min((centre / SIDE**2 + 1e-30) / (surround + 1e-30), MAX_RATIO)


@kernel
def _feature(points: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Equations 6.7 and 6.8, without the ratio. An empty cluster is all zeros."""
    members, means, products = np.zeros(count), np.zeros((count, 3)), np.zeros((count, 6))
    for k, label in enumerate(labels):
        if label >= 0:
            members[label] += 1
            for axis in range(3):
                means[label, axis] += points[axis, k]
            for term, (first, second) in enumerate(COVARIANCES):
                products[label, term] += np.float64(points[first, k]) * points[second, k]
    for label in range(count):
        means[label] /= max(members[label], 1)
        products[label] /= max(members[label], 1)
        for term, (first, second) in enumerate(COVARIANCES):
            products[label, term] -= means[label, first] * means[label, second]
    if count == 1:
        return np.concatenate((means[0], products[0]))
    order = np.argsort(means[:, 0], kind="mergesort")
    links = np.empty((count - 1, 4))
    for link in range(count - 1):
        offset = means[order[link + 1]] - means[order[link]]
        links[link, 3] = np.sqrt((offset**2).sum())
        for axis in range(3):
            links[link, axis] = offset[axis] / max(links[link, 3], 1e-9)
    return np.concatenate((links.ravel(), products[order].ravel()))
