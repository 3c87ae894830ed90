"""Cars, SUVs, vans and lorries of random shape. Each faces +x, about its footprint's centre."""

import numpy as np
from numpy.random import Generator

from polar_vehicle_detection.simulation.materials import (
    GLASS,
    METAL,
    PAINT,
    PLASTIC,
    RUBBER,
    Finish,
    Material,
)
from polar_vehicle_detection.simulation.mesh import HEAT, Mesh, blob, box, facets, join, skin

# The least and greatest length, width and height.
SIZES_M = {
    "car": ((3.7, 1.65, 1.36), (4.9, 1.86, 1.54)),
    "suv": ((4.3, 1.8, 1.62), (5.2, 1.98, 1.92)),
    "lgv": ((4.8, 1.9, 1.95), (6.5, 2.1, 2.75)),
    "hgv": ((7.5, 2.4, 3.1), (14.0, 2.55, 4.0)),
}
COLOURS_BGR = np.array(
    [
        *([grey] * 3 for grey in (0.02, 0.05, 0.15, 0.35, 0.45, 0.7, 0.75)),
        *([0.03, 0.03, 0.4], [0.3, 0.09, 0.03], [0.12, 0.05, 0.02], [0.05, 0.1, 0.04]),
    ]
)
# Half of a body's plan, from the nose to the tail, as shares of its half length and half width.
PLAN = np.array(
    [
        *((1, 0), (0.995, 0.35), (0.98, 0.65), (0.955, 0.85), (0.91, 0.96)),
        *((along, 1) for along in (0.84, 0.6, 0.35, 0.04, -0.03, -0.3, -0.5, -0.72, -0.86)),
        *((-0.93, 0.95), (-0.97, 0.8), (-0.99, 0.45), (-1, 0)),
    ]
).T
WINDSCREEN, FRONT_DOOR, REAR_DOOR, REAR_WINDOW = [0, 1, 2], [5, 6, 7], [9, 10, 11], [15, 16]
CAB_WINDOWS = [*WINDSCREEN, *FRONT_DOOR, 8, 9]
GLAZED_BAND = 7  # between the rings of `_body` that bound the windows


class Outline:
    """A body, or a lorry's cab, from the side, in metres.

    `belt` is the height of the windows' lower edge, a rake is how far a window's top leans in,
    and `roof_share` is the roof's share of the width.
    """

    def __init__(self, kind: str, size_m: np.ndarray, random: Generator) -> None:
        def near(value: float) -> float:
            return value * random.uniform(0.85, 1.15)

        length, _, height = self.length, self.width, self.height = size_m
        self.windows = WINDSCREEN + FRONT_DOOR + REAR_DOOR + REAR_WINDOW
        if kind == "car":
            self.boot = near(0.55) if length > 4.25 and random.random() < 0.7 else 0.1
            self.sill, self.belt, self.nose_drop = 0.22, 0.64 * height, 0.2
            self.bonnet, self.screen_rake = near(0.23 * length), near(0.78)
            self.rear_rake = near(0.45 + self.boot / 2)
            self.roof_share, self.roof_depth = near(0.03) + 0.72, 0.09
        elif kind == "suv":
            self.boot = near(1.5) if length > 4.9 and random.random() < 0.6 else 0.08
            self.sill, self.belt, self.nose_drop = 0.31, 0.63 * height, 0.13
            self.bonnet, self.screen_rake = near(0.24 * length), near(0.62)
            self.rear_rake, self.roof_share, self.roof_depth = near(0.3), 0.8, 0.1
        elif kind == "lgv" and (height < 2.45 or random.random() < 0.5):  # a panel van
            self.windows = WINDSCREEN + FRONT_DOOR[:2] + REAR_WINDOW * int(random.integers(2))
            self.sill, self.belt, self.nose_drop = 0.28, 0.45 + 0.34 * height, 0.22
            self.bonnet, self.screen_rake, self.rear_rake = near(0.8), near(0.65), 0.06
            self.boot, self.roof_share, self.roof_depth = 0.04, 0.87, 0.2 + 0.5 * (height - 1.95)
        elif kind == "lgv":  # the cab of a box van
            self.length, self.height, self.windows = 2.3, 2.05, CAB_WINDOWS
            self.sill, self.belt, self.nose_drop = 0.3, 1.25, 0.22
            self.bonnet, self.screen_rake, self.rear_rake = 0.7, 0.5, 0.03
            self.boot, self.roof_share, self.roof_depth = 0.03, 0.86, 0.15
        else:
            self.height, self.windows = height * random.uniform(0.75, 0.95), CAB_WINDOWS
            self.sill, self.belt, self.nose_drop = 0.42, 0.58 * self.height, 0.1
            self.bonnet, self.screen_rake, self.rear_rake = 0.07, near(0.18), 0.03
            self.boot, self.roof_share, self.roof_depth = 0.03, 0.92, 0.16 * self.height
            self.length = near(2.1)


def vehicle_mesh(kind: str, size_m: np.ndarray, hot: bool, lamps: bool, random: Generator) -> Mesh:
    length, width, _ = size_m
    colour = COLOURS_BGR[random.integers(len(COLOURS_BGR))]
    paint = PAINT.coloured(colour)._replace(
        finish=Finish.DUSTY_PAINT if random.random() < 0.35 else Finish.PAINT,
        sun_gain=1.35 - 1.0 * colour.mean(),
    )
    effort = random.uniform(0.45, 1.25) if hot else 0.0  # scales all the heat of running
    outline = Outline(kind, size_m, random)
    radius = {"car": 0.32, "suv": 0.37, "lgv": 0.35, "hgv": 0.5}[kind] * random.uniform(0.94, 1.06)
    front, rear = length / 2 - 2.65 * radius, -length * random.uniform(0.28, 0.32)
    axles = [front, rear, rear + 1.25, front - 3.4] if length > 10.5 else [front, rear]

    cab = _body(outline, paint, effort, lamps, random).moved(((length - outline.length) / 2, 0, 0))
    parts = [cab]
    if outline.length < length:
        parts += _load(size_m, outline.length, 2.15 * radius + 0.1, random)
    floor = (0, width / 5, outline.sill + 0.1)
    parts.append(box(floor, (length - 0.7, width / 2.5, 0.32), PLASTIC, 12 * effort))
    for axle in axles:
        parts += _wheel((axle, width / 2, radius), outline.sill, effort * (1 + 0.3 * (axle > 0)))
    lamp = Material(Finish.PLASTIC, 0.02, 0.02, 0.35, 0.8, -0.3, 0.2, 3.0 * lamps)
    tall = kind != "car" and kind != "hgv" and random.random() < 0.7
    place = (0.1 - length / 2, width * 0.39, min(outline.belt - 0.16, 1.0))
    size = (0.24, 0.2, 0.42) if tall else (0.26, 0.38, 0.16)
    parts.append(blob(place, size, lamp, effort * random.uniform(2, 8), 0.5))
    number_plate = PLASTIC.coloured(np.full(3, 0.6))._replace(finish=Finish.METAL)
    parts.append(box((-length / 2, 0.13, outline.sill + 0.42), (0.03, 0.26, 0.12), number_plate))

    mesh = join(parts).with_mirror_image()
    exhaust = (0.36 - length / 2, random.choice([-0.28, 0.28]) * width, outline.sill)
    mesh = join([mesh, blob(exhaust, (0.55, 0.3, 0.15), PLASTIC, 30 * effort, 0.6)])
    mesh.warm(exhaust, (0.6, 0.45, 0.3), 8 * effort)
    mesh.warm((length / 2 - 0.7, 0, outline.belt - 0.3), (0.9, 0.75, 0.6), 9 * effort)
    for axle in axles:
        mesh.warm((axle, 0, radius), (0.6, 9.0, 0.45), 3 * effort)
    mesh.vertices[..., HEAT] += random.normal(0.2, 0.3) + effort * random.uniform(0.5, 2.8)
    return mesh


def _body(o: Outline, paint: Material, effort: float, lamps: bool, random: Generator) -> Mesh:
    """The left half: a skin over level rings, each a stretched copy of PLAN."""
    nose, tail, edge = o.length / 2, -o.length / 2, o.belt - o.nose_drop
    cowl, deck = nose - o.bonnet, tail + o.boot
    brow, crown = cowl - o.screen_rake, deck + o.rear_rake
    middle = (brow + crown) / 2
    rings = np.array(
        [  # height, rear, front, share of the width
            (o.sill, tail + 0.14, nose - 0.12, 0.94),
            (o.sill + 0.12, tail + 0.02, nose - 0.02, 0.985),
            (o.sill + 0.3, tail, nose, 1),
            (edge - 0.06, tail + 0.03, nose - min(0.06, o.bonnet / 4), 1),
            (edge + 0.25 * o.nose_drop, tail + 0.03, nose - 0.25 * o.bonnet, 0.985),
            (edge + 0.75 * o.nose_drop, tail + 0.04 + 0.1 * o.boot, nose - 0.62 * o.bonnet, 0.965),
            (o.belt, deck, cowl, 0.93),
            (o.belt + 0.04, deck + 0.1 * o.rear_rake, cowl - 0.08 * o.screen_rake, 0.92),
            (o.height - o.roof_depth, crown, brow, o.roof_share),
            (o.height - 0.035, crown + 0.12, brow - 0.17, o.roof_share - 0.07),
            (o.height - 0.01, (crown + middle) / 2, (brow + middle) / 2, 0.45),
            (o.height, middle - 0.1, middle + 0.1, 0.0),
        ]
    )
    z, rear, front, share = rings.T[..., None]
    x, y = (front + rear + (front - rear) * PLAN[0]) / 2, share * o.width / 2 * PLAN[1]
    grid = np.stack(np.broadcast_arrays(x, y, z), -1)
    shell = skin(grid, paint)
    shell.vertices[..., 4] *= shell.vertices[..., 1] > 0  # no crease where the halves meet
    materials = shell.materials.reshape(len(rings) - 1, -1, 2, len(paint))
    materials[GLAZED_BAND, o.windows] = GLASS
    materials[0] = PLASTIC
    if o.height > 1.6 and random.random() < 0.5:
        materials[1] = PLASTIC
    # A heated or a cooled cabin shows through its thin glass.
    heat = shell.vertices.reshape(len(rings) - 1, -1, 2, 3, 7)[..., HEAT]
    heat[GLAZED_BAND, o.windows] += effort * random.uniform(-3.5, 3)

    lamp = Material(Finish.PLASTIC, 0.55, 0.6, 0.62, 0.6, -0.3, 0.2, 6.0 * lamps)
    level = min(edge - 0.1, 0.95)
    grille = (0.2, o.width * random.uniform(0.4, 0.55), 0.22 * (edge - o.sill) / 0.5)
    grille_k = effort * random.uniform(6, 22)
    seal = RUBBER._replace(storage=0.4)
    seams = [grid[1:7, column] for column in (5, 8, 11)] + [grid[8, :-1], grid[7, 5:13]]
    seams += [grid[2, :6], grid[2, 12:], grid[2:7, 15], grid[7, :4], grid[7:9, 3], grid[7:9, 15]]
    ends = np.concatenate([np.stack([seam[:-1], seam[1:]], 1) for seam in seams])
    # Each seam is a cross of ribbons, so it shows from every side.
    ribbons = [
        np.concatenate([ends - half, (ends + half)[:, ::-1]], 1) for half in 0.011 * np.eye(3)
    ]
    handles = grid[5, [7, 10]] * (1, 0, 1) + (-0.3, o.width * 0.483, -0.04)
    intake = (nose - 0.1, 0, o.sill + 0.13), (0.2, o.width * 0.6, 0.13)
    mirror = (cowl - 0.4, o.width / 2 + 0.03, o.belt + 0.08), (0.1, 0.2, 0.14)
    details = [
        facets(np.concatenate(ribbons), seal, 2.5 * effort),
        box(handles, (0.2, 0.04, 0.04), METAL),
        blob((nose - 0.17, o.width * 0.37, level), (0.3, 0.4, 0.16), lamp, 6 * effort, 0.6),
        blob((nose - 0.1, 0, edge - 0.04 - grille[2] / 2), grille, PLASTIC, grille_k, 0.3),
        blob(*intake, PLASTIC, grille_k, 0.3),
        blob(*mirror, paint, 0, 0.6, 3),
    ]
    return join([shell, *details])


def _load(size_m: np.ndarray, cab_m: float, bed_m: float, random: Generator) -> list[Mesh]:
    """The left half of a lorry's box, with its ribs, bumper and fuel tank."""
    length, width, height = size_m
    sheet = PAINT.coloured(COLOURS_BGR[random.integers(3, 9)])._replace(
        finish=random.choice([Finish.DUSTY_PAINT, Finish.PLASTIC, Finish.PAINT]), mottle=0.6
    )
    span, level, tall = length - cab_m - 0.1, (height + bed_m) / 2, height - bed_m
    middle, side = (span - length) / 2, width / 2
    ribs = [(x, side, level) for x in np.linspace(-length / 2, span - length / 2, int(span / 1.5))]
    rails = [(middle, side, bed_m), (middle, side, height - 0.05)]
    return [
        box((middle, side / 2, level), (span, side, tall), sheet, random.normal(0, 0.8)),
        box(np.array([*ribs, (-length / 2, 0.2, level)]), (0.06, 0.05, tall), METAL),
        box(np.array(rails), (span, 0.04, 0.1), METAL),
        box((middle, side / 3, bed_m - 0.2), (span, side / 1.5, 0.4), PLASTIC),
        box((0.05 - length / 2, side / 2, 0.5), (0.1, side, 0.12), METAL),
        blob((0.05 * length, side - 0.35, bed_m - 0.42), (1.3, 0.6, 0.55), METAL, 0, 0.5),
    ]


def _wheel(centre_m: tuple[float, float, float], sill_m: float, effort: float) -> list[Mesh]:
    x, side, radius = centre_m
    angles = np.linspace(0, 2 * np.pi, 16)
    circle = np.stack([np.cos(angles), 0 * angles, np.sin(angles)], -1)
    profile = np.array([(0.5, -0.7), (1, -0.7), (1, -0.06), (0.9, 0.08), (0.66, 0.08)]) * radius
    tyre = profile[:, :1, None] * circle + profile[:, 1:, None] * (0, 1, 0) + centre_m
    arch = 1.22 * radius * circle[:-1] + (x, side + 0.006, radius)
    arch[:, 2] = np.maximum(arch[:, 2], sill_m)
    rim = 0.67 * radius * circle[:-1] + (x, side + 0.02, radius)
    # Alternate wedges of the rim are spokes, and gaps that show the brake.
    wedges = np.stack([rim, np.roll(rim, 1, 0), 0 * rim + (x, side + 0.035, radius)], 1)
    gaps = np.arange(len(rim)) % 3 == 0
    return [
        skin(tyre, RUBBER, 8 * effort),
        facets(arch, RUBBER, 6 * effort),
        facets(wedges[~gaps], METAL, 6 * effort),
        facets(wedges[gaps], PLASTIC, 10 * effort),
    ]
