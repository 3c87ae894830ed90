"""Triangle meshes, and the few shapes that everything is built from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from polar_vehicle_detection.simulation.materials import Material

Triple = Sequence[float] | np.ndarray
POSITION, NORMAL, HEAT = slice(0, 3), slice(3, 6), 6  # the columns of a vertex
XS, YS = slice(0, 4, 3), slice(1, 5, 3)  # of both the position and the normal


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # (N, 3, 7) float32: position, normal, and kelvins of its own heat
    materials: np.ndarray  # (N, 8) float32: rows of Material

    def moved(self, offset_m: Triple, yaw_rad: float = 0.0) -> "Mesh":
        vertices = self.vertices.copy()
        if yaw_rad:
            cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
            x, y = self.vertices[..., XS], self.vertices[..., YS]
            vertices[..., XS], vertices[..., YS] = cos * x - sin * y, sin * x + cos * y
        vertices[..., POSITION] += np.asarray(offset_m, np.float32)
        return Mesh(vertices, self.materials)

    def with_mirror_image(self) -> "Mesh":
        flip = np.array([1, -1, 1, 1, -1, 1, 1], np.float32)
        return join([self, Mesh(self.vertices * flip, self.materials)])

    def warm(self, centre_m: Triple, reach_m: Triple, heat_k: float) -> None:
        """Add a Gaussian spot of heat."""
        centre, reach = np.array([centre_m, reach_m], np.float32)
        offsets = (self.vertices[..., POSITION] - centre) / reach
        self.vertices[..., HEAT] += heat_k * np.exp(-np.einsum("ijk,ijk->ij", offsets, offsets))


def join(meshes: Iterable[Mesh]) -> Mesh:
    vertices, materials = zip(*((m.vertices, m.materials) for m in meshes), strict=True)
    return Mesh(np.concatenate(vertices), np.concatenate(materials))


def _mesh(points: np.ndarray, normals: np.ndarray, material: Material, heat_k: float) -> Mesh:
    vertices = np.empty((len(points), 3, 7), np.float32)
    vertices[..., POSITION], vertices[..., NORMAL], vertices[..., HEAT] = points, normals, heat_k
    return Mesh(vertices, np.full((len(points), len(material)), material, np.float32))


def facets(corners: np.ndarray, material: Material, heat_k: float = 0.0) -> Mesh:
    """Flat convex polygons, from their (..., K, 3) corners."""
    count = corners.shape[-2]
    fan = [(0, k, k + 1) for k in range(1, count - 1)]
    points = corners.reshape(-1, count, 3)[:, fan].reshape(-1, 3, 3)
    normals = np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    return _mesh(points, normals[:, None], material, heat_k)


def _cells(grid: np.ndarray) -> np.ndarray:
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.stack([a, b, c, a, c, d], 2).reshape(-1, 3, 3)


def skin(grid: np.ndarray, material: Material, heat_k: float = 0.0) -> Mesh:
    """A smooth surface through (R, C, 3) points. Each cell gives two triangles, row by row."""
    normals = np.cross(*np.gradient(grid, axis=(0, 1)))
    normals /= np.linalg.norm(normals, axis=2, keepdims=True) + 1e-12
    return _mesh(_cells(grid), _cells(normals), material, heat_k)


@cache
def _unit_blob(roundness: float, steps: int) -> tuple[np.ndarray, np.ndarray]:
    up, around = np.meshgrid(
        np.linspace(-np.pi / 2, np.pi / 2, steps + 1), np.linspace(0, 2 * np.pi, 2 * steps + 1)
    )
    ball = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], -1)
    ball = _cells(ball.round(9))
    return np.sign(ball) * abs(ball) ** roundness, np.sign(ball) * abs(ball) ** (2 - roundness)


def blob(
    centre_m: Triple,
    size_m: Triple,
    material: Material,
    heat_k: float = 0.0,
    roundness: float = 1.0,
    steps: int = 4,
) -> Mesh:
    """A superellipsoid: an ellipsoid at roundness 1, and nearly a box at 0.1."""
    points, normals = _unit_blob(roundness, steps)
    half = np.asarray(size_m) / 2
    normals = normals / half
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    return _mesh(points * half + centre_m, normals, material, heat_k)


_FACE = np.array([[1, -1, -1], [1, 1, -1], [1, 1, 1], [1, -1, 1]]) / 2
_FACES = np.array([np.roll(_FACE * side, axis, 1) for axis in range(3) for side in (1, -1)])
_UNIT_BOX = _FACES[:, [(0, 1, 2), (0, 2, 3)]].reshape(-1, 3, 3)
_BOX_NORMALS = np.repeat(np.eye(3), 4, 0)[:, None]


def box(centre_m: Triple, size_m: Triple, material: Material, heat_k: float = 0.0) -> Mesh:
    """A box; or many, from (N, 3) centres."""
    points = _UNIT_BOX * size_m + np.reshape(centre_m, (-1, 1, 1, 3))
    normals = np.tile(_BOX_NORMALS, (len(points), 1, 1))
    return _mesh(points.reshape(-1, 3, 3), normals, material, heat_k)


def rod(start_m: Triple, end_m: Triple, radius_m: float, material: Material) -> Mesh:
    ends = np.array([start_m, end_m], float)
    _, _, axes = np.linalg.svd(ends[1:] - ends[:1])
    angles = np.linspace(0, 2 * np.pi, 7)[:, None]
    ring = np.cos(angles) * axes[1] + np.sin(angles) * axes[2]
    normals = _cells(np.stack([ring, ring]))
    return _mesh(_cells(ends[:, None] + radius_m * ring), normals, material, 0.0)
