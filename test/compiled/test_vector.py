"""The vector kernels' algorithms in plain NumPy, which the kernels must match."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from polar_vehicle_detection.compiled.vector import patches
from polar_vehicle_detection.compiled.vector.stokes import (
    cells,
    defects,
    enlarging,
    noise,
    smoothing,
)
from polar_vehicle_detection.polarimetry import reconstruction, samples, stokes
from polar_vehicle_detection.polarimetry.layout import analyser_response


def neighbours(plane, down, across, mode="edge"):
    """Return each element's neighbour at minus (down, across), and at plus that."""
    padded, (height, width) = np.pad(plane, 4, mode), plane.shape
    return [padded[4 + k * down :, 4 + k * across :][:height, :width] for k in (-1, 1)]


def repaired(raw, sigma):
    """A pixel far from the median of its four peers takes it, unless its neighbours follow it."""
    peers = np.sort([*neighbours(raw, 0, 2, "reflect"), *neighbours(raw, 2, 0, "reflect")], axis=0)
    excess, margin = raw - (peers[1] + peers[2]) / 2, defects.OUTLIER_SIGMAS * sigma
    outlying = abs(excess) > margin + 2 * (peers[2] - peers[1])
    spread = [np.max(np.sign(excess) * neighbours(excess, *way), 0) for way in ((0, 1), (1, 0))]
    alone = np.minimum(*spread) < defects.MIN_SPREAD * abs(excess) + margin / 4
    return raw - excess * (outlying & alone)


def centred(raw):
    """Move each analyser's sub-image by a quarter of a cell, to the cells' centres."""
    shifts = {(y, x): (y / 2 - 0.25, x / 2 - 0.25) for y, x in np.ndindex(2, 2)}
    options = {"order": 1, "mode": "nearest"}
    return np.array(
        [ndimage.shift(raw[y::2, x::2], by, **options) for (y, x), by in shifts.items()]
    )


def roughness(carrier, direction, reach):
    """How far cells stand out from both neighbours: a mean over the tiles within `reach`."""
    a, b = carrier - neighbours(carrier, *direction)
    rough = np.maximum(np.minimum(a, b), -np.maximum(a, b)).clip(0)
    tiles = rough.reshape(-1, noise.TILE, rough.shape[1] // noise.TILE, noise.TILE).mean((1, 3))
    means = ndimage.uniform_filter(tiles, 2 * reach + 1, mode="mirror")
    return means.repeat(noise.TILE, 0).repeat(noise.TILE, 1) / reconstruction.CARRIER_ROUGHNESS


def variance(carrier, mean, direction):
    """The carrier's own noise, plus what steps and lines in the intensity leak into it."""
    least = reconstruction.QUIETEST * reconstruction.CARRIER_NOISE
    a, b = mean - neighbours(mean, *direction)
    leak = (noise.ROW_LEAK if direction[0] else noise.LEAK) * (a * a + b * b)
    leak += noise.RIDGE_LEAK * (a * b).clip(0)
    return roughness(carrier, direction, 1).clip(least) ** 2 + leak


def smoothed(carriers, precisions, direction, limit, correlation):
    """A three-tap mean, weighted by precision and by Tukey's biweight of the difference."""
    others, their_precisions = (
        np.stack([neighbours(plane, *direction, "constant") for plane in planes], 1)
        for planes in (carriers, precisions)
    )
    distances = ((others - carriers) ** 2 * np.minimum(precisions, their_precisions)).sum(1)
    biweights = (1 - distances[:, None] / limit**2).clip(0) ** 2
    weights = biweights * their_precisions
    total = precisions + weights.sum(0)
    independent = (precisions + (biweights * weights).sum(0)) / total**2
    shared = (1 + biweights.sum(0)) / total
    mean = carriers + (weights * (others - carriers)).sum(0) / total
    return mean, 1 / ((1 - correlation) * independent + correlation * shared)


def enlarged(plane):
    """Sharpen, then split each cell along its slope. Neither leaves the neighbours' range."""
    for direction in (0, 1), (1, 0):
        three = np.array([*neighbours(plane, *direction), plane])
        sharp = plane + enlarging.SHARPENING * (2 * plane - three[0] - three[1])
        plane = sharp.clip(three.min(0), three.max(0))
    for _ in "rows", "columns":
        before, after = neighbours(plane, 1, 0)
        a, b = plane - before, after - plane
        step = np.sign(a) * np.min(np.abs([a, b, enlarging.STEEPNESS * (a + b)]), 0) * (a * b > 0)
        plane = np.stack([plane - step, plane + step], 1).reshape(-1, plane.shape[1]).T
    return plane


def plain_stokes(raw, layout):
    """Return I, Q, U and the noise of a frame too small for the analysers to be balanced."""
    unit = samples.pixel_noise(raw.take(samples.window_indices(raw.shape, (0, 2), 1)))
    raw, response = repaired(raw, unit), analyser_response(layout)
    used = [k for k in (1, 2, 3) if abs(cells.PATTERNS[k] @ response).sum() > 1e-6]
    mean, *carriers = np.tensordot(cells.PATTERNS[[0, *used]] / 4, centred(raw) / unit, 1)
    pairs = list(zip(carriers, reconstruction.DIRECTIONS[used], strict=True))
    precisions = 1 / np.array([variance(carrier, mean, way) for carrier, way in pairs])
    for step, terms in enumerate(zip(smoothing.LIMITS, smoothing.CORRELATIONS, strict=True)):
        for direction in (0, 2**step), (2**step, 0):
            carriers, precisions = smoothed(np.array(carriers), precisions, direction, *terms)
    to_stokes = unit * np.linalg.inv(cells.PATTERNS[used] @ response / 8)
    q, u = map(enlarged, np.tensordot(to_stokes, carriers, 1))
    a, b = (np.tile(part.reshape(2, 2), mean.shape) for part in response.T)
    # Stripes make a carrier rougher in its own direction than in the other.
    stripes = [
        roughness(carrier, (down, across), noise.STRIPE_REACH) ** 2
        - noise.STRIPE_MARGIN * roughness(carrier, (across, -down), noise.STRIPE_REACH) ** 2
        for carrier, (down, across) in pairs
    ]
    variances = 1 / precisions + np.clip(stripes, 0, None) / 2.3**3
    return 2 * raw - a * q - b * u, q, u, np.tensordot((to_stokes**2).mean(0), variances, 1) ** 0.5


@pytest.mark.parametrize("layout", [(90, 45, 135, 0), (0, 135, 45, 90), (0, 90, 45, 135)])
@pytest.mark.parametrize("seed", range(3))
def test_the_stokes_kernels_match_plain_numpy(layout, seed, monkeypatch):
    for module in "balance", "samples":
        monkeypatch.setattr(f"polar_vehicle_detection.polarimetry.{module}.MIN_SAMPLES", np.inf)
    rng, shape = np.random.default_rng(seed), (48, 88)
    i, q, u = np.full(shape, 8000.0), np.zeros(shape), np.zeros(shape)
    i[10:30, 15:50], q[20:40, 30:70], u[5:25, 60:80] = 8600, -150, 90
    i, q, u = (cv2.GaussianBlur(plane, (0, 0), 1) for plane in (i, q, u))
    angles = np.radians(np.tile(np.reshape(layout, (2, 2)), (24, 44)))
    raw = (i + q * np.cos(2 * angles) + u * np.sin(2 * angles)) / 2
    raw += rng.normal(0, 4, shape) + rng.normal(0, 2, shape[1])
    raw[40, 8], raw[7, 31] = 5000, 3000
    result, (i, q, u, sigma) = stokes(raw, layout), plain_stokes(raw, layout)
    np.testing.assert_allclose([result.i, result.q, result.u], [i, q, u], atol=0.05)
    np.testing.assert_allclose(result.noise, sigma, rtol=0.01)
    power, bias = q * q + u * u, sigma.repeat(2, 0).repeat(2, 1) ** 2
    dolp = np.sqrt((power - bias - 4 * bias**2 / power).clip(0)) / i
    np.testing.assert_allclose(result.dolp, dolp, atol=2e-5)


def plain_match(before, after, point, growth):
    """Inverse-compositional Lucas-Kanade on a patch that is scaled, less its gain and offset."""
    grid = np.mgrid[: patches.WIDE, : patches.WIDE] - (patches.WIDE - 1) / 2

    def sampled(picture, centre, pitch):
        return ndimage.map_coordinates(picture, grid * pitch + centre[::-1, None, None], order=1)

    def inner(wide):
        return (wide[1:-1, 1:-1] - wide[1:-1, 1:-1].mean()).ravel()

    wide = sampled(before, point, 1 / growth)
    template, gradients = inner(wide), np.array([inner(g) for g in np.gradient(wide)[::-1]])
    hessian = gradients @ gradients.T
    for _ in range(30):
        seen = inner(sampled(after, point, 1))
        seen *= np.linalg.norm(template) / np.linalg.norm(seen)
        point = point - 0.8 * np.linalg.solve(hessian, gradients @ (seen - template))
    return point, max(np.mean((seen - template) ** 2), 1) * np.linalg.inv(hessian)


@pytest.mark.parametrize("growth", [0.95, 1.0, 1.06])
def test_the_patch_kernel_matches_plain_lucas_kanade(growth):
    rng = np.random.default_rng(0)
    before = cv2.GaussianBlur(rng.normal(0, 100, (48, 48)).astype(np.float32), (0, 0), 1.2)
    warp = cv2.getRotationMatrix2D((24, 24), 0, growth) + np.array([[0, 0, 0.6], [0, 0, -0.4]])
    after = 1.5 * cv2.warpAffine(before, warp, (48, 48)) + rng.normal(9, 4, (48, 48)).astype("f4")
    points, pyramids = rng.uniform(18, 30, (12, 2)), map(patches.pyramid, (before, after))
    matches = patches.match_patches(*pyramids, points, points, np.full(12, growth), 1)
    for match, point in zip(matches, points, strict=True):
        position, covariance = plain_match(before, after, point, growth)
        assert match[patches.POSITION] == pytest.approx(position, abs=0.03)
        assert match[[patches.XX, patches.YY]] == pytest.approx(np.diag(covariance), rel=0.15)
