"""Vehicles and people: where they are at each time."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.street import LANE_M, PARKING_M, Street
from polar_vehicle_detection.simulation.vehicles import SIZES_M
from polar_vehicle_detection.stamped import VEHICLE_TYPES

TYPE_SHARES, PARKED_TYPE_SHARES = (0.5, 0.24, 0.16, 0.1), (0.55, 0.28, 0.14, 0.03)
SURGE_RADPS = 0.7
PERSON = "person"


@dataclass(frozen=True)
class Actor:
    """It goes straight, at speed + surge sin(SURGE_RADPS t)."""

    kind: str
    size_m: np.ndarray
    x_m: float
    y_m: float
    heading_rad: float
    speed_mps: float = 0.0
    surge_mps: float = 0.0
    hot: bool = True

    @property
    def direction(self) -> np.ndarray:
        return np.array([np.cos(self.heading_rad), np.sin(self.heading_rad)])

    def place_m(self, time_s: float | np.ndarray) -> np.ndarray:
        surged_m = self.surge_mps * (1 - np.cos(SURGE_RADPS * time_s)) / SURGE_RADPS
        gone_m = self.speed_mps * time_s + surged_m
        return np.multiply.outer(gone_m, self.direction) + np.array([self.x_m, self.y_m])

    def velocity_mps(self, time_s: float) -> np.ndarray:
        return self.direction * (self.speed_mps + self.surge_mps * np.sin(SURGE_RADPS * time_s))


def draw_traffic(
    settings: SceneSettings, street: Street, platform: Actor, random: Generator
) -> list[Actor]:
    """Return crossing, lead, oncoming and parked vehicles that never collide, then people."""
    times_s = np.arange(0, settings.duration_s + 0.2, 0.1)
    actors: list[Actor] = []
    paths: list[np.ndarray] = []
    extents: list[np.ndarray] = []

    def reserve(actor: Actor) -> bool:
        cos, sin = np.abs(actor.direction)
        extent = np.array([[cos, sin], [sin, cos]]) @ (actor.size_m[:2] + np.array([0.6, 0.1])) / 2
        path = actor.place_m(times_s)
        if paths and (abs(np.array(paths) - path) < (extents + extent)[:, None]).all(2).any():
            return False
        paths.append(path)
        extents.append(extent)
        return True

    def add(x_m: float, y_m: float, heading_rad: float, speed_mps: float) -> None:
        shares = TYPE_SHARES if speed_mps else PARKED_TYPE_SHARES
        kind = VEHICLE_TYPES[random.choice(len(shares), p=shares)]
        # Of moving vehicles, only those that have just set off are cold.
        hot = random.random() >= settings.ambient_share ** (4 if speed_mps else 1)
        size_m, surge_mps = random.uniform(*SIZES_M[kind]), speed_mps * random.uniform(-0.1, 0.1)
        actor = Actor(kind, size_m, x_m, y_m, heading_rad, speed_mps, surge_mps, hot)
        if reserve(actor):
            actors.append(actor)

    reserve(replace(platform, size_m=np.array([12.0, 2, 2])) if platform.speed_mps else platform)
    for side in (-1, 1):
        speed = random.uniform(5, 9)
        y = -side * random.uniform(4, 14)
        while abs(y) < 25 + speed * settings.duration_s:
            add(street.crossing_x_m + side * 2, y, side * np.pi / 2, speed)
            y -= side * random.uniform(14, 40)
    for lane in range(street.lanes):
        for side in (-1, 1):
            speed = random.uniform(7, 14)
            if side < 0 and platform.speed_mps:
                speed = platform.speed_mps * random.uniform(0.85, 1.3 + 0.2 * lane)
            gone_m = speed * settings.duration_s
            x = random.uniform(8, 30) - (gone_m if side < 0 and not platform.speed_mps else 0)
            while x < street.end_x_m - 50 + (gone_m if side > 0 else 0):
                y = side * (lane + 0.5) * LANE_M + random.normal(0, 0.2)
                add(x, y, np.pi * (side > 0), speed)
                x += random.uniform(16, 65)
    for side in (-1, 1):
        occupied = random.uniform(0.1, 0.5)
        for x in np.arange(6, street.end_x_m - 50, 6.5):
            if street.clear_of_crossing(x, 6) and random.random() < occupied:
                heading = np.pi * (side > 0) + random.normal(0, 0.03)
                add(x + random.normal(0, 0.4), side * (street.kerb_m - PARKING_M / 2), heading, 0)
        for _ in range(3):  # on forecourts, at any angle
            x = street.crossing_x_m + random.choice([-1, 1]) * random.uniform(8, 12)
            if random.random() < 0.3:
                add(x, side * (street.verge_m + 3), random.uniform(0, 2 * np.pi), 0)
    for x in random.uniform(5, street.end_x_m - 50, int(street.end_x_m / 16)):
        y = random.choice([-1, 1]) * (street.kerb_m + random.uniform(0.9, 2.2))
        heading, speed = np.pi * random.integers(2), random.uniform(0.6, 1.6)
        actors.append(Actor(PERSON, np.array([0.5, 0.5, 1.7]), x, y, heading, speed))
    return actors
