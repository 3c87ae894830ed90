"""Things beside a road that are not vehicles. Each stands at the origin."""

import numpy as np
from numpy.random import Generator

from polar_vehicle_detection.simulation.materials import (
    BARK,
    CLOTH,
    GLASS,
    LEAF,
    METAL,
    PAINT,
    PLASTIC,
    STORAGE,
    SUN_GAIN,
    WALL,
    Finish,
)
from polar_vehicle_detection.simulation.mesh import HEAT, Mesh, blob, box, facets, join, rod

STOREY_M = 3.2


def building(size_m: tuple[float, float, float], random: Generator) -> Mesh:
    """Masonry with windows, a glass curtain wall, or metal cladding."""
    length, depth, height = size_m
    style = random.choice(["masonry", "glass", "metal"], p=[0.6, 0.22, 0.18])
    tint = random.uniform(0.15, 0.45) + np.array([-0.3, -0.1, 0.3]) * random.uniform(0, 0.35)
    wall = (METAL if style == "metal" else WALL).coloured(tint)
    wall = wall._replace(sun_gain=random.uniform(0.4, 1.1), storage=random.uniform(0.2, 1.3))
    parts = [box((0, 0, height / 2), size_m, wall, random.normal(0.6, 0.8))]
    ledges = [(0, 0, z) for z in np.arange(height, 2.5, -STOREY_M * random.integers(1, 4))]
    parts.append(box(np.array(ledges), (length + 0.4, depth + 0.4, 0.3), WALL.coloured(tint * 0.7)))
    pitch = random.uniform(2.2, 4)
    pane = (pitch - 0.2, 2.6) if style == "glass" else (pitch * random.uniform(0.35, 0.7), 1.5)
    corners = np.array([(0, -1, -1), (0, 1, -1), (0, 1, 1), (0, -1, 1)]) * (0, *pane) / 2
    for quarter, (across, out) in enumerate([(depth, length), (length, depth)] * 2):
        count = int(across / pitch)
        y, z = np.meshgrid(
            (np.arange(count) - (count - 1) / 2) * pitch, np.arange(1.6, height - 1.2, STOREY_M)
        )
        centres = np.stack([0 * y + out / 2 + 0.04, y, z], -1).reshape(-1, 1, 3)
        centres = centres[random.random(len(centres)) < (0.4 if style == "metal" else 0.93)]
        windows = facets(centres + corners, GLASS)
        rooms_k = random.uniform(-0.5, 3) + random.exponential(1.4, len(centres))
        windows.vertices[..., HEAT] = np.repeat(rooms_k, 2)[:, None]
        parts.append(windows.moved((0, 0, 0), quarter * np.pi / 2))
    if height < 11 and random.random() < 0.6:
        slope = np.array([(-1, 1, 0), (1, 1, 0), (0.7, 0, 1), (-0.7, 0, 1)])
        hip = np.array([(1, 1, 0), (1, -1, 0), (0.7, 0, 1), (0.7, 0, 1)])
        faces = np.array([slope, slope * (1, -1, 1), hip, hip * (-1, 1, 1)])
        tiles = PAINT.coloured(tint * 0.4)._replace(finish=Finish.DUSTY_PAINT, mottle=1.0)
        parts.append(facets(faces * (length / 2, depth / 2, 3) + (0, 0, height), tiles))
    for _ in range(random.integers(7)):  # vents and air conditioners
        place = (random.uniform(-0.5, 0.5) * length, random.choice([-0.5, 0.5]) * depth)
        level = random.uniform(0.5, min(height, 6))
        parts.append(box((*place, level), (1, 0.9, 0.8), PAINT, random.uniform(3, 16)))
    return join(parts)


def foliage(centre_m: np.ndarray, size_m: np.ndarray, leaves: int, random: Generator) -> Mesh:
    clumps = random.normal(size=(14, 3))
    clumps *= random.uniform(0.2, 0.45, (14, 1)) / np.linalg.norm(clumps, axis=1, keepdims=True)
    clump = random.integers(len(clumps), size=leaves)
    centres = centre_m + (clumps[clump] + random.normal(0, 0.075, (leaves, 3))) * size_m
    sprays = random.normal(0, 0.04 * size_m.prod() ** (1 / 3), (leaves, 3, 3))
    leaf = LEAF.coloured(np.array(LEAF[1:4]) * random.uniform(0.6, 1.5, 3))
    mesh = facets(centres[:, None] + sprays, leaf)
    # A spray of leaves faces every way: lean its normal outwards, or it glitters.
    mesh.vertices[..., 3:6] += 4 * clumps[clump, None]
    mesh.vertices[..., HEAT] = random.normal(0, 0.25, len(clumps))[clump, None]
    return join([mesh, blob(centre_m, size_m * 0.55, leaf, 0.2)])


def tree(random: Generator) -> Mesh:
    height = random.uniform(5, 13)
    size = height * np.array([0.6, 0.6, 0.72]) * random.uniform(0.8, 1.15)
    fork = np.array([0, 0, height * 0.3])
    parts = [rod((0, 0, 0), fork, 0.02 * height, BARK)]
    for _ in range(4):
        tip = (*random.normal(0, 0.14 * height, 2), 0.75 * height)
        parts.append(rod(fork, tip, 0.009 * height, BARK))
    return join([*parts, foliage(np.array([0, 0, 0.66 * height]), size, 1100, random)])


def bush(random: Generator) -> Mesh:
    size = random.uniform((2, 1.2, 1.2), (5, 2, 2.6))
    return foliage(size * (0, 0, 0.35), size, 500, random)


def lamp_post(random: Generator) -> Mesh:
    """Its arm reaches along +y."""
    height = random.uniform(6, 9)
    head = (0, 1.6, height + 0.3)
    steel = PAINT.coloured(np.full(3, 0.2))._replace(finish=Finish.DUSTY_PAINT, storage=0.3)
    lantern = PAINT._replace(glow=3.0)
    post, arm = rod((0, 0, 0), (0, 0, height), 0.08, steel), rod((0, 0, height), head, 0.05, steel)
    return join([post, arm, blob(head, (0.3, 0.7, 0.2), lantern, random.uniform(0, 22), 0.6, 3)])


def sign(random: Generator) -> Mesh:
    width, tall = random.uniform((0.6, 0.6), (2.2, 1.5))
    level = random.uniform(1.6, 3)
    face = (METAL if random.random() < 0.5 else PAINT).coloured(random.uniform(0.03, 0.6, 3))
    post = rod((0, 0, 0), (0, 0, level), 0.04, METAL)
    return join([post, box((0, 0, level), (0.1, width, tall), face)])


def container(random: Generator) -> Mesh:
    """A shipping container, skip, bin or warm cabinet: painted steel, as vehicles are."""
    paint = PAINT.coloured(random.uniform(0.03, 0.35, 3))._replace(
        finish=random.choice([Finish.PAINT, Finish.DUSTY_PAINT]), mottle=0.7
    )
    choice = random.random()
    if choice < 0.3:
        ribs = np.array([(x, 0, 1.3) for x in np.arange(-2.9, 3, 0.45)])
        return join([box((0, 0, 1.3), (6, 2.4, 2.6), paint), box(ribs, (0.16, 2.5, 2.5), paint)])
    size = random.uniform((0.8, 0.7, 1.0), (3.4, 1.7, 1.6))
    heat_k = random.uniform(3, 12) if choice > 0.75 else 0.0
    body = blob(size * (0, 0, 0.5), size, paint, heat_k, random.uniform(0.15, 0.5), 6)
    return join([body, box(size * (0, 0, 0.05), size * (0.9, 0.9, 0.1), PLASTIC)])


def shelter(random: Generator) -> Mesh:
    """A bus shelter, with glass walls and a curved roof."""
    posts = np.array([(x, y, 1.15) for x in (-1.8, 0, 1.8) for y in (-0.6, 0.6)])
    back = box((0, -0.6, 1.25), (3.6, 0.03, 1.9), GLASS)
    lit_panel = box((1.8, 0, 1.25), (0.15, 1.2, 1.8), GLASS, random.uniform(0, 7))
    roof = blob((0, 0, 2.35), (4, 1.7, 0.5), PAINT, 0, 0.6)
    return join([box(posts, (0.08, 0.08, 2.3), METAL), back, lit_panel, roof])


def shed(random: Generator) -> Mesh:
    """A kiosk, greenhouse or cycle store. Its smooth, sloping faces polarise as a vehicle's do."""
    length, width, eaves = random.uniform((1.8, 1.4, 0.8), (4.2, 2.2, 2.0))
    sheet = PAINT.coloured(random.uniform(0.03, 0.3, 3)) if random.random() < 0.6 else GLASS
    rim = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (length / 2, width / 2)
    low = np.column_stack([rim, np.full(4, eaves)])
    high = low * (*random.uniform(0.1, 0.7, 2), 1) + (0, 0, random.uniform(0.4, 0.9))
    roof_faces = np.stack([low, np.roll(low, 1, 0), np.roll(high, 1, 0), high], 1)
    walls = box((0, 0, eaves / 2), (length, width, eaves), PAINT.coloured(np.full(3, 0.25)))
    mesh = join([walls, facets(roof_faces, sheet), facets(high, sheet)])
    mesh.vertices[..., HEAT] = random.exponential(1.2)
    return mesh


def fence(random: Generator) -> Mesh:
    length, height = random.uniform((6, 0.9), (18, 1.8))
    if random.random() < 0.45:
        return box((0, 0, height / 2), (length, 0.3, height), WALL)
    posts = [(x, 0, height / 2) for x in np.arange(-length / 2, length / 2, random.uniform(0.4, 2))]
    rails = np.array([(0, 0, height * 0.5), (0, 0, height * 0.95)])
    steel = PAINT.coloured(np.full(3, 0.1))
    return join(
        [box(np.array(posts), (0.07, 0.07, height), steel), box(rails, (length, 0.05, 0.1), steel)]
    )


def person(random: Generator) -> Mesh:
    stride = random.uniform(0.05, 0.3)
    coat, trousers = (CLOTH.coloured(random.uniform(0.02, 0.3, 3)) for _ in range(2))
    parts = [blob((0, 0, 1.17), (0.28, 0.42, 0.68), coat, 0, 0.7)]
    for side in (-1, 1):
        parts.append(rod((0, 0.1 * side, 0.95), (stride * side, 0.11 * side, 0), 0.075, trousers))
        parts.append(rod((0, 0.23 * side, 1.43), (-stride * side, 0.27 * side, 0.82), 0.05, coat))
    clothed = join(parts)
    clothed.vertices[..., HEAT] = random.uniform(5, 11)
    clothed.materials[:, [SUN_GAIN, STORAGE]] *= 0.7
    skin_tone = CLOTH.coloured(np.array([0.2, 0.28, 0.42]))
    mesh = join([clothed, blob((0, 0, 1.62), (0.2, 0.17, 0.25), skin_tone, 16)])
    mesh.vertices[..., :3] *= random.uniform(0.88, 1.08)  # positions: people differ in size
    return mesh
