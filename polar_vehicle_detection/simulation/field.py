"""Open country, with parked vehicles at the temperature of their surroundings.

These are the cases in which polarisation is reported to help (thesis 4.5): man-made things in
natural clutter, and behind foliage.
"""

import numpy as np
from numpy.random import Generator

from polar_vehicle_detection.simulation import clutter
from polar_vehicle_detection.simulation.materials import GRASS, PAVING, WATER, Material
from polar_vehicle_detection.simulation.mesh import Mesh, blob, facets, join
from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.traffic import PARKED_TYPE_SHARES, Actor
from polar_vehicle_detection.simulation.vehicles import SIZES_M
from polar_vehicle_detection.stamped import VEHICLE_TYPES

# With the default lens, a distant car is 13 to 23 px high, and the others 23 to 45 px.
RANGES_M = {"distant": (50.0, 90.0), "side-on": (26.0, 50.0), "hidden": (26.0, 50.0)}
GROUP_SIZE, GROUP_SPACING_M = 6, 70.0  # a group fills the view, and a long drive passes several
TRACK_HALF_WIDTH_M = 3.5  # nothing stands in the platform's way
SOIL = PAVING.coloured(np.array([0.1, 0.15, 0.2]))._replace(mottle=2.0)
ROCK = PAVING._replace(mottle=1.6)


def draw_parked(settings: SceneSettings, driven_m: float, random: Generator) -> list[Actor]:
    """Return groups of vehicles, each spread over the camera's field of view."""
    bearings = np.radians(settings.field_of_view_deg) * np.linspace(-0.4, 0.4, GROUP_SIZE)
    actors = []
    for start_m in np.arange(0, driven_m + 1, GROUP_SPACING_M):
        for bearing in bearings + random.normal(0, 0.01, GROUP_SIZE):
            range_m = random.uniform(*RANGES_M[settings.scenery])
            x_m, y_m = start_m + range_m * np.cos(bearing), range_m * np.sin(bearing)
            heading_rad = random.uniform(0, 2 * np.pi)
            if settings.scenery == "side-on":
                heading_rad = bearing + np.pi * random.choice([-0.5, 0.5]) + random.normal(0, 0.1)
            kind = VEHICLE_TYPES[random.choice(len(VEHICLE_TYPES), p=PARKED_TYPE_SHARES)]
            size_m = random.uniform(*SIZES_M[kind])
            if x_m > driven_m + 15 or abs(y_m) > TRACK_HALF_WIDTH_M + size_m[0] / 2:
                actors.append(Actor(kind, size_m, x_m, y_m, heading_rad, hot=False))
    return actors


def ground(end_x_m: float, random: Generator) -> Mesh:
    """Grass, with patches of bare soil, and puddles, which are polarised as vehicles are."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], -1)

    def patch(radii_m: np.ndarray, height_m: float, material: Material) -> Mesh:
        lobes = np.sin(angles[:, None] * (2, 3, 5) + random.uniform(0, 6.3, 3)).sum(1)[:, None]
        outline = random.uniform((0, -40), (end_x_m, 40)) + circle * (1 + 0.12 * lobes) * radii_m
        return facets(np.column_stack([outline, np.full(len(outline), height_m)]), material)

    soil = [patch(random.uniform(1, 7, 2), 0, SOIL) for _ in range(int(end_x_m / 3))]
    puddles = [patch(random.uniform(0.5, 2.5, 2), 0.004, WATER) for _ in range(int(end_x_m / 8))]
    return join([patch(np.full(2, 6000), -0.004, GRASS), *soil, *puddles])


def vegetation(
    settings: SceneSettings, parked: list[Actor], driven_m: float, end_x_m: float, random: Generator
) -> list[Mesh]:
    """Return trees, bushes and boulders. Only the `hidden` scenery has any before a vehicle."""
    trees = [clutter.tree(random) for _ in range(5)]
    bushes = [clutter.bush(random) for _ in range(4)]
    rocks = [
        blob((0, 0, 0.3), random.uniform((1.2, 1, 1), (4.5, 2.5, 3)), ROCK, roundness=0.7)
        for _ in range(4)
    ]
    places_m = np.reshape([(actor.x_m, actor.y_m) for actor in parked], (-1, 2))
    viewpoints_m = np.maximum(places_m[:, 0] - RANGES_M[settings.scenery][1], 0)
    meshes = []
    for kinds, count in (trees, end_x_m / 2), (bushes, end_x_m), (rocks, end_x_m / 2):
        for x_m, y_m in random.uniform((12, -60), (end_x_m, 60), (int(count), 2)):
            along = (x_m - viewpoints_m) / (places_m[:, 0] - viewpoints_m)
            hides = (
                (along > 0) & (x_m < places_m[:, 0] + 7) & (abs(y_m - along * places_m[:, 1]) < 4)
            )
            if not hides.any() and (x_m > driven_m + 15 or abs(y_m) > TRACK_HALF_WIDTH_M + 2):
                meshes.append(
                    kinds[random.integers(len(kinds))].moved((x_m, y_m, 0), random.uniform(0, 6.3))
                )
    for y_m in np.arange(-100, 101, 5.0):  # a wood closes the view
        tree = trees[random.integers(len(trees))]
        meshes.append(tree.moved((end_x_m + random.uniform(0, 20), y_m, 0)))
    if settings.scenery == "hidden":
        for actor, from_m in zip(parked, viewpoints_m, strict=True):
            size_m = actor.size_m[2] * random.uniform((0.9, 1.1, 1.0), (1.3, 1.7, 1.4))
            x_m = actor.x_m - actor.size_m[0] / 2 - 2
            y_m = actor.y_m * (x_m - from_m) / (actor.x_m - from_m) + random.uniform(-1, 1)
            meshes.append(
                clutter.foliage(np.array([x_m, y_m, 0.35 * size_m[2]]), size_m, 500, random)
            )
    return meshes
