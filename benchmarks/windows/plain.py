"""The thesis's descriptors as it states them, one window at a time: the peer, and the tests' truth.

Each takes the planes of one 30x30 window, with its descriptor's margin, and the descriptor.
"""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans

from polar_vehicle_detection.recognition.descriptors.resampling import resample

Y, X = np.mgrid[:30, :30]


def window_of(planes, box, descriptor):
    margin, thesis = descriptor.margin_px, descriptor.units == "thesis"
    region = box + np.tile(box[2:] - box[:2], 2) / 30 * margin * np.array([-1, -1, 1, 1])
    gain = planes.valid / (1 if thesis else np.median(planes.noise))
    i, q, u = (
        resample(plane.astype(np.float32), region[None], *[30 + 2 * margin] * 2).astype(float)
        for plane in (planes.i, planes.q * gain, planes.u * gain)
    )
    p = np.hypot(q, u) / (i if thesis else 1)
    return SimpleNamespace(i=i, q=q, u=u, p=p, phi=np.degrees(np.arctan2(u, q)) / 2)


def hog(window, descriptor):
    down, across = (g[1:-1, 1:-1] for g in np.gradient(getattr(window, descriptor.plane)))
    angle = np.degrees(np.arctan2(down, across)) + 45 / descriptor.bins
    return _oriented(angle, np.hypot(across, down), descriptor)


def angle_histogram(window, descriptor):
    return _oriented(window.phi, window.p, descriptor)


def _oriented(angle, weight, descriptor):
    cells, bins = descriptor.cells, descriptor.bins
    index = (angle % 180 / 180 * bins).astype(int) % bins
    y, x = (Y + 0.5) / 30 * cells + 0.5, (X + 0.5) / 30 * cells + 0.5
    histograms = np.zeros((cells + 2, cells + 2, bins))
    for row, down in ((y.astype(int), 1 - y % 1), (y.astype(int) + 1, y % 1)):
        for column, across in ((x.astype(int), 1 - x % 1), (x.astype(int) + 1, x % 1)):
            np.add.at(histograms, (row, column, index), weight * down * across)
    return _normalised(histograms[1:-1, 1:-1])


def _normalised(histograms):
    energy = np.pad((histograms**2).sum(axis=2), 1, "edge")
    norms = np.sqrt(energy[:-1, :-1] + energy[1:, :-1] + energy[:-1, 1:] + energy[1:, 1:]) + 1e-30
    four = np.dstack([norms[:-1, :-1], norms[:-1, 1:], norms[1:, :-1], norms[1:, 1:]])
    return (histograms[:, :, None] / four[..., None]).ravel()


def _counts(window, descriptor, over, cells):
    thesis = descriptor.units == "thesis"
    values, limits = (window.phi, window.p), [(-90, 90), (0.001, 0.03) if thesis else (1, 30)]
    if over == "q-u":
        values, limits = (window.q, window.u), [(-50, 50) if thesis else (-20, 20)] * 2
    if cells > 1:
        values, limits = (Y + 0.5, X + 0.5, *values), [(0, 30), (0, 30), *limits]
    shape = (cells, cells, descriptor.bins, descriptor.bins)[-len(values) :]
    counts = np.histogramdd([value.ravel() for value in values], shape, limits)[0]
    return counts.reshape(cells, cells, -1)


def polar_histogram(window, descriptor):
    return _normalised(_counts(window, descriptor, descriptor.over, descriptor.cells))


def centres_of_mass(window, descriptor):
    counts = _counts(window, descriptor, "p-phi", 1).reshape(descriptor.bins, -1)
    index = ((window.phi + 90) / 180 * descriptor.bins).astype(int).ravel() % descriptor.bins
    mass, x, y = (
        np.bincount(index, (window.p * r).ravel(), descriptor.bins) for r in (1, X / 30, Y / 30)
    )
    centres = (np.column_stack([x, y]) + 0.5e-20) / (mass[:, None] + 1e-20)
    return np.hstack([counts / (np.linalg.norm(counts) + 1e-20), centres]).ravel()


def angle_differences(window, descriptor):
    turns = pdist(window.phi.reshape(-1, 1))
    weights = squareform(np.outer(window.p, window.p), checks=False)
    pairs = 2 * np.histogram(90 - abs(turns - 90), descriptor.bins, (0, 90), weights=weights)[0]
    pairs[0] += (window.p**2).sum()
    return pairs / np.linalg.norm(pairs)


def clusters(window, descriptor):
    p, phi = window.p[6:-6, 6:-6], window.phi[6:-6, 6:-6]
    strong = p > np.quantile(p, descriptor.dropped_share)
    points = np.column_stack([X[strong], Y[strong], phi[strong] % 180 / 6])
    parts = []
    for count in descriptor.counts:
        if descriptor.method == "linkage":
            groups = linked(points, count)
        else:
            groups = robust_kmeans(points, count, descriptor.outlier_sigmas)
        groups.sort(key=lambda group: group[:, 0].mean())
        means = [group.mean(axis=0) for group in groups]
        for offset in (second - first for first, second in pairwise(means)):
            parts += [offset / np.linalg.norm(offset), [np.linalg.norm(offset)]]
        parts += means * (count == 1)
        parts += [np.cov(g.T, bias=True)[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)] for g in groups]
    return np.concatenate([*parts, [p.mean() / ((window.p.sum() - p.sum()) / (42**2 - 30**2))]])


def robust_kmeans(points, count, sigmas):
    inlier, start = np.ones(len(points), bool), {"n_init": 3, "random_state": 0}
    for _ in range(50):
        kmeans = KMeans(count, tol=0, **start).fit(points[inlier])
        start = {"n_init": 1, "init": kmeans.cluster_centers_}
        distances = np.linalg.norm(points[:, None] - kmeans.cluster_centers_, axis=2)
        own = distances.argmin(axis=1)[:, None] == np.arange(count)
        members = own & inlier[:, None]
        radii = np.sqrt((distances**2 * members).sum(axis=0) / members.sum(axis=0))
        before, inlier = inlier, ((distances <= sigmas * radii) & (own | ~inlier[:, None])).any(1)
        if (before == inlier).all():
            break
    return [points[inlier & mask] for mask in own.T]


def linked(points, count):
    turns = pdist(points[:, 2:])
    distances = squareform(np.hypot(pdist(points[:, :2]), 2 * np.minimum(turns, 30 - turns)))
    np.fill_diagonal(distances, np.inf)
    for radius in (4, 2):
        while True:
            neighbours = (distances <= radius * distances.min(axis=1).mean()).sum(axis=1)
            if (kept := neighbours >= neighbours.mean() / 3).all():
                break
            points, distances = points[kept], distances[kept][:, kept]
    labels = fcluster(linkage(squareform(distances, checks=False), "average"), count, "maxclust")
    return [points[labels == label] for label in np.unique(labels)]


PLAIN = {
    "hog": hog,
    "angle-histogram": angle_histogram,
    "polar-histogram": polar_histogram,
    "centres-of-mass": centres_of_mass,
    "angle-differences": angle_differences,
    "clusters": clusters,
}
