import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from polar_vehicle_detection.simulation.raster import COUNT, NEAR_M, rasterise


@given(st.integers(0, 10_000))
def test_it_agrees_with_ray_casting_even_behind_the_camera(seed):
    corners = np.random.default_rng(seed).uniform((-3, -3, -2), (3, 3, 6), (6, 3, 3)).astype("f4")
    lens = np.array([[20.0, 0, 24, 0], [0, 20, 16, 0], [0, 0, 1, 0]])
    nearness, triangles = np.zeros((32, 48), np.float32), np.full((32, 48), -1, np.int32)
    spans, lenses = np.array([[0, 3], [3, 6]]), np.array([lens, lens])
    coverage = rasterise(corners, spans, lenses, np.ones(2, bool), nearness, triangles)

    v, u = np.mgrid[:32, :48].reshape(2, -1) + 0.5
    rays = np.stack([(u - 24) / 20, (v - 16) / 20, np.ones_like(u)])
    weights = np.linalg.inv(corners.transpose(0, 2, 1).astype(float)) @ rays
    hit = (weights > 0).all(1) & (weights.sum(1) < 1 / NEAR_M)
    expected = np.where(hit.any(0), (hit * weights.sum(1)).argmax(0), -1)
    assert (triangles.ravel() != expected).sum() <= 1
    assert abs(coverage[:, COUNT] - hit.reshape(2, 3, -1).any(1).sum(1)).max() <= 1
