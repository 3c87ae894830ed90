"""A straight street along +x, with one crossroads, and all that stands still beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from polar_vehicle_detection.simulation import clutter
from polar_vehicle_detection.simulation.materials import (
    ASPHALT,
    GRASS,
    METAL,
    PAVING,
    ROAD_PAINT,
    WATER,
    Material,
)
from polar_vehicle_detection.simulation.mesh import HEAT, Mesh, box, facets, join

LANE_M, PARKING_M, PAVEMENT_M = 3.5, 2.4, 3.0
CROSS_HALF_WIDTH_M = 4.5
START_M = -25.0
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
# Each kind, its share, and how far it stands from the kerb or, for a plant, from the verge.
FURNITURE = (
    (clutter.sign, 0.12, 0.5),
    (clutter.lamp_post, 0.11, 0.4),
    (clutter.container, 0.2, 3.6),
    (clutter.fence, 0.09, 3.1),
    (clutter.shelter, 0.05, 1.9),
    (clutter.shed, 0.09, 4.2),
    (clutter.tree, 0.18, 0.5),
    (clutter.bush, 0.16, 1.5),
)


@dataclass(frozen=True)
class Street:
    lanes: int  # each way; traffic keeps to the right
    crossing_x_m: float
    end_x_m: float
    built_share: float
    wet: bool

    @property
    def kerb_m(self) -> float:
        return self.lanes * LANE_M + PARKING_M

    @property
    def verge_m(self) -> float:
        return self.kerb_m + PAVEMENT_M

    def clear_of_crossing(self, x_m: float, half_length_m: float) -> bool:
        return abs(x_m - self.crossing_x_m) > CROSS_HALF_WIDTH_M + half_length_m + 1


def ground(street: Street, random: Generator) -> Mesh:
    """Grass, asphalt, repairs, markings, covers and puddles, each a little above the last."""

    def sheet(centres: Any, size: Any, layer: int, material: Material, heat_k: float = 0) -> Mesh:
        return flat(np.reshape(centres, (-1, 1, 2)) + SQUARE * size, layer, material, heat_k)

    def flat(corners: np.ndarray, layer: int, material: Material, heat_k: float) -> Mesh:
        level = np.full((*corners.shape[:-1], 1), (layer - 2) * 0.002)
        return facets(np.concatenate([corners, level], -1), material, heat_k)

    def anywhere() -> np.ndarray:
        return random.uniform((0, 1 - street.kerb_m), (street.end_x_m, street.kerb_m - 1))

    span, edge = street.end_x_m + 100, street.lanes * LANE_M
    middle, crossing = street.end_x_m / 2, street.crossing_x_m
    dashes = [x for x in np.arange(START_M, street.end_x_m, 8) if street.clear_of_crossing(x, 5)]
    lines = np.arange(1 - street.lanes, street.lanes) * LANE_M
    parts = [
        sheet((0, 0), (8000, 8000), 0, GRASS if random.random() < 0.65 else PAVING),
        sheet((crossing, 0), (2 * CROSS_HALF_WIDTH_M, 400), 1, ASPHALT),
        sheet((middle, 0), (span, 2 * street.kerb_m), 2, ASPHALT),
        sheet([(x, y) for x in dashes for y in lines], (3.5, 0.14), 5, ROAD_PAINT),
        sheet([(x, y) for x in dashes for y in (-edge, edge)], (8, 0.12), 5, ROAD_PAINT),
        sheet([(crossing - 7, y) for y in np.arange(0.5 - edge, edge)], (3, 0.5), 6, ROAD_PAINT),
    ]
    for _ in range(int(span / 9)):
        shade = random.uniform(0.7, 1.3)
        repair = ASPHALT.coloured(np.full(3, 0.125 * shade))
        repair = repair._replace(sun_gain=1.35 - 0.35 * shade, storage=random.uniform(0.6, 1.4))
        size = random.uniform((1, 0.4), (9, 2.2))
        parts.append(sheet(anywhere(), size, 3, repair._replace(mottle=1.2), random.normal(0, 0.2)))
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], -1)
    for _ in range(int(span / 30)):
        cover = METAL.coloured(np.full(3, 0.08))
        parts.append(flat(anywhere() + 0.4 * circle, 7, cover, random.uniform(0, 7)))
        # The warm patch that a parked engine or a buried pipe leaves.
        rim = circle * (3.0, 1.3)
        warm = flat(anywhere() + np.stack([0 * rim, rim, np.roll(rim, 1, 0)], 1), 4, ASPHALT, 0)
        parts.append(warm)
        warm.vertices[:, 0, HEAT] = random.uniform(1, 6)
    for _ in range(int(span / (7 if street.wet else 45))):
        lobes = np.sin(angles[:, None] * (2, 3, 5) + random.uniform(0, 6.3, 3)).sum(1)[:, None]
        outline = circle * (1 + 0.12 * lobes) * random.uniform((0.8, 0.3), (3, 1))
        parts.append(flat(anywhere() + outline, 8, WATER, -0.4))
    return join(parts)


def roadside(street: Street, skyline: np.ndarray, random: Generator) -> Iterator[Mesh]:
    """Yield the fixed things, and raise `skyline` (right and left, each metre) to their height."""

    def raise_skyline(side: int, x_m: float, half_m: float, height_m: float) -> None:
        start, end = (max(int(x_m - START_M + sign * half_m), 0) for sign in (-1, 1))
        row = skyline[int(side > 0), start:end]
        np.maximum(row, height_m, out=row)

    trees = [clutter.tree(random) for _ in range(5)]
    bushes = [clutter.bush(random) for _ in range(3)]

    def any_of(meshes: list[Mesh], x_m: float, y_m: float) -> Mesh:
        return meshes[random.integers(len(meshes))].moved((x_m, y_m, 0), random.uniform(0, 6.3))

    near, far = (street.crossing_x_m + sign * CROSS_HALF_WIDTH_M for sign in (-1, 1))
    for side in (-1, 1):
        for start, end in ((START_M, near), (far, street.end_x_m)):
            centre = ((start + end) / 2, side * (street.kerb_m + PAVEMENT_M / 2), 0.0)
            yield box(centre, (end - start, PAVEMENT_M, 0.26), PAVING)
        x = START_M
        while x < street.end_x_m:
            length, depth = random.uniform((10, 9), (28, 16))
            x += length / 2
            if street.clear_of_crossing(x, length / 2 + 2) and random.random() < street.built_share:
                height = clutter.STOREY_M * random.integers(1, 6) + 0.8
                y = side * (street.verge_m + random.uniform(3, 8) + depth / 2)
                yield clutter.building((length, depth, height), random).moved((x, y, 0))
                raise_skyline(side, x, length / 2, height)
            else:
                for along in x + random.uniform(-0.5, 0.5, int(length / 5)) * length:
                    if street.clear_of_crossing(along, 1):
                        yield any_of(trees, along, side * (street.verge_m + random.uniform(2, 22)))
                        raise_skyline(side, along, 3, 6)
            x += length / 2 + random.uniform(0, 5)
        facing, shares = np.pi * (side > 0), [share for _, share, _ in FURNITURE]
        for x in np.arange(8, street.end_x_m, 3.8):
            if not street.clear_of_crossing(x, 3):
                continue
            make, _, setback_m = FURNITURE[random.choice(len(FURNITURE), p=shares)]
            if make is clutter.tree:
                yield any_of(trees, x, side * (street.verge_m + setback_m))
                raise_skyline(side, x, 2.5, 10)
            elif make is clutter.bush:
                yield any_of(bushes, x, side * (street.verge_m + setback_m))
            elif make is not clutter.fence or street.clear_of_crossing(x, 9):
                yield make(random).moved((x, side * (street.kerb_m + setback_m), 0.1), facing)
    # Close the view at the street's end, and behind the side streets.
    for y in np.arange(-90, 91, 18):
        size = (14, 17, random.uniform(7, 22))
        yield clutter.building(size, random).moved((street.end_x_m + random.uniform(15, 40), y, 0))
        yield any_of(trees, street.end_x_m + 5, y + random.uniform(-8, 8))
    for x in np.arange(20, street.end_x_m, 24):
        for side in (-1, 1):
            size = (22, 12, random.uniform(5, 14))
            yield clutter.building(size, random).moved((x, side * random.uniform(55, 75), 0))
