"""Pictures of a set of meshes: rasterise at twice the size, mirror in the ground, and shade."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from polar_vehicle_detection.polarimetry.calibration.radiometry import band_radiance
from polar_vehicle_detection.simulation import shading
from polar_vehicle_detection.simulation.materials import reflectance_table
from polar_vehicle_detection.simulation.mesh import NORMAL, POSITION, Mesh, join
from polar_vehicle_detection.simulation.raster import rasterise
from polar_vehicle_detection.simulation.texture import noise_tile
from polar_vehicle_detection.simulation.weather import Weather

REFERENCE_K = 293.15
MIRROR_SHRINK = 4  # the ground blurs what it mirrors, so a small picture will do
SHADOW_HALF_WIDTH_M = 36.0
SUN_HEIGHT_M = 50_000.0  # its rays are nearly parallel, yet float32 depths still tell heights


class Pinhole(NamedTuple):
    """A pinhole camera whose axis meets the picture's centre."""

    world_from_optical: np.ndarray
    size: tuple[int, int]
    focal_px: float


class Samples(NamedTuple):
    """What a view sees, at twice its size."""

    triangles: np.ndarray  # -1 for the sky
    inverse_depth: np.ndarray
    coverage: np.ndarray  # for each body; see `rasterise`


class Renderer:
    """Body 0 must be the ground."""

    def __init__(
        self,
        meshes: Sequence[Mesh],
        poses: np.ndarray,
        moving: np.ndarray,
        weather: Weather,
        skyline: np.ndarray,
        street_half_width_m: float,
        start_x_m: float,
    ) -> None:
        whole = join(meshes)
        counts = np.array([len(mesh.vertices) for mesh in meshes])
        self._spans = np.column_stack([counts.cumsum() - counts, counts.cumsum()])
        self._corners = np.ascontiguousarray(whole.vertices[..., POSITION])
        points, starts = self._corners.reshape(-1, 3), 3 * self._spans[:, 0]
        low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
        self._centres = np.column_stack([(low + high) / 2, np.ones(len(meshes))])
        self._radii_m = np.linalg.norm(high - low, axis=1) / 2
        self.bodies = np.repeat(np.arange(len(meshes), dtype=np.int32), counts)
        # A part is a run of triangles of one body and material, with no step in their normals.
        new_part = np.diff(whole.materials, axis=0).any(1) | (np.diff(self.bodies) > 0)
        normals = whole.vertices[:, 0, NORMAL]
        new_part |= np.einsum("ij,ij->i", normals[1:], normals[:-1]) < 0.1
        parts = np.append(0, new_part.cumsum()).astype(np.int32)
        triangles = (whole.vertices, whole.materials, parts, self.bodies)
        self._surfaces = shading.Surfaces(*triangles, moving)
        self._weather = weather
        # Along a slanted path the air is thicker, so the sky warms towards the horizon.
        air_mass = 1 / (np.linspace(0, 1, shading.SKY_STEPS + 1) + 0.02)
        kelvins = np.arange(shading.COLDEST_K, shading.HOTTEST_K)
        self._around = shading.Surroundings(
            band_radiance(kelvins) / band_radiance(REFERENCE_K),
            reflectance_table(),
            noise_tile(),
            1 - (1 - weather.sky_emissivity) ** air_mass**0.6,
            skyline,
            float(street_half_width_m),
            float(start_x_m),
            -SHADOW_HALF_WIDTH_M,
        )
        extent_m = np.array([2 * SHADOW_HALF_WIDTH_M, skyline.shape[1]])
        self._no_shadows = np.zeros((extent_m / shading.SHADOW_TEXEL_M).astype(int), np.float32)
        self._fixed_shadows = self._shadows(poses, ~moving)

    def sample(
        self, view: Pinhole, poses: np.ndarray, counted: np.ndarray | None = None
    ) -> Samples:
        (width, height), focal = view.size, 2 * view.focal_px
        from_world = np.linalg.inv(view.world_from_optical)
        from_bodies = from_world[:3] @ _matrices(poses)
        x, y, z = np.einsum("bij,bj->ib", from_bodies, self._centres)
        drawn = np.ones(len(poses), bool)
        for offset, slope in ((x, width / focal), (y, height / focal)):
            drawn &= np.abs(offset) - slope * z < self._radii_m * np.hypot(1, slope)
        # The camera's mirror image is under the ground, which must not hide its view.
        drawn[0] = view.world_from_optical[2, 3] > 0
        lens = np.array([[focal, 0, width], [0, focal, height], [0, 0, 1]])
        return self._draw(lens @ from_bodies, drawn, (2 * height, 2 * width), counted)

    def shade(
        self, samples: Samples, view: Pinhole, poses: np.ndarray, visible: bool
    ) -> np.ndarray:
        """Return (H, W, 3) Stokes radiance relative to a black body at 20 C, or linear BGR."""
        shadows = self._fixed_shadows
        if visible:  # a passing shadow has no time to cool the road
            shadows = np.maximum(shadows, self._shadows(poses, self._surfaces.moving))

        def shaded(samples: Samples, view: Pinhole, mirror: np.ndarray) -> np.ndarray:
            camera, focal_px = np.ascontiguousarray(view.world_from_optical), float(view.focal_px)
            light = (self._weather, self._around, shadows, mirror, visible)
            return shading.shade(samples.triangles, self._surfaces, poses, camera, focal_px, *light)

        width, height = (-(-side // MIRROR_SHRINK) for side in view.size)
        below = np.diag([1.0, 1, -1, 1]) @ view.world_from_optical
        mirrored = Pinhole(below, (width, height), view.focal_px * width / view.size[0])
        sharp = shaded(self.sample(mirrored, poses), mirrored, np.zeros((0, 0, 8), np.float32))
        # Rough ground smears a reflection towards the viewer.
        spread = mirrored.focal_px * np.array([0.004, 0.014])
        blurred = cv2.GaussianBlur(sharp, (0, 0), sigmaX=spread[0], sigmaY=spread[1])
        mirror = cv2.resize(np.dstack([sharp, blurred]), view.size)
        return cv2.cvtColor(shaded(samples, view, mirror), cv2.COLOR_BGRA2BGR)

    def _draw(
        self, projections: np.ndarray, drawn: np.ndarray, shape: tuple, counted: np.ndarray | None
    ) -> Samples:
        inverse_depth, triangles = np.zeros(shape, np.float32), np.full(shape, -1, np.int32)
        counted = np.zeros(len(drawn), bool) if counted is None else counted
        spans = self._spans * drawn[:, None]
        coverage = rasterise(self._corners, spans, projections, counted, inverse_depth, triangles)
        return Samples(triangles, inverse_depth, coverage)

    def _shadows(self, poses: np.ndarray, casting: np.ndarray) -> np.ndarray:
        """Draw heights along the sun's rays: the view of a distant camera that looks down them."""
        weather, around = self._weather, self._around
        if not weather.sun_k:
            return self._no_shadows
        along_x = [1, 0, -weather.sun_x / weather.sun_z, -around.corner_x_m]
        along_y = [0, 1, -weather.sun_y / weather.sun_z, -around.corner_y_m]
        texels = np.array([along_x, along_y]) / shading.SHADOW_TEXEL_M
        depth = [0, 0, -1 / SUN_HEIGHT_M, 1]
        projections = np.vstack([texels, depth]) @ _matrices(poses)
        casting = casting & (np.arange(len(casting)) > 0)
        inverse_depth = self._draw(projections, casting, self._no_shadows.shape, None).inverse_depth
        return SUN_HEIGHT_M * (1 - 1 / np.maximum(inverse_depth, 1))


def _matrices(poses: np.ndarray) -> np.ndarray:
    x, y, cos, sin = poses.T
    matrices = np.tile(np.eye(4), (len(poses), 1, 1))
    matrices[:, :2, 3] = np.column_stack([x, y])
    matrices[:, :2, :2] = np.column_stack([cos, -sin, sin, cos]).reshape(-1, 2, 2)
    return matrices
