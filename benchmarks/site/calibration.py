"""How far speeds are out after `pvd calibrate ground`, on simulated masts.

Each site has a random lens, mount and road. Vehicles have the simulator's shapes and sizes, which
the calibration does not know; their boxes are the outlines of those shapes, with noise.
"""

import argparse

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Camera, Intrinsics, Mount
from polar_vehicle_detection.simulation.vehicles import SIZES_M, vehicle_mesh
from polar_vehicle_detection.site.calibration.points import calibrate_from_points
from polar_vehicle_detection.site.calibration.traffic import calibrate_from_traffic
from polar_vehicle_detection.stamped import NS_PER_S, Track, Tracks

SIZE = (640, 512)
SHARES = {"car": 0.6, "suv": 0.22, "lgv": 0.11, "hgv": 0.07}
LANES_M = (-5.25, -1.75, 1.75, 5.25)


class Scene:
    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        focal_px = SIZE[0] / 2 / np.tan(np.radians(random.uniform(24, 70)) / 2)
        height_m = random.uniform(5, 14)
        self.range_m = height_m * random.uniform(2, 6)
        angles = (random.normal(0, 2), np.degrees(np.arctan2(height_m, self.range_m)), 0)
        lens = Intrinsics(SIZE, focal_px, focal_px, 319.5, 255.5)
        self.camera = Camera(lens, Mount(xyz_m=(0, 0, height_m), rpy_deg=angles))
        self.road_deg = random.uniform(-90, 90)

    def on_road(self, along_m, across_m):
        turn = np.exp(1j * np.radians(self.road_deg))
        place = self.range_m + (along_m + 1j * across_m) * turn
        return np.stack([place.real, place.imag, 0 * place.real], axis=-1)

    def pixels(self, points_m):
        pose = self.camera.base_from_optical
        optical = (points_m - pose[:3, 3]) @ pose[:3, :3]
        return np.where(optical[:, 2:] > 1, self.camera.intrinsics.project(optical) + 0.5, np.nan)

    def in_view(self, across_m):
        """Return the points of a lane that are in the picture, and within 2.5 ranges."""
        points_m = self.on_road(np.linspace(-1, 1.5, 200) * self.range_m, across_m)
        pixels = self.pixels(points_m)
        return points_m[((pixels > 5) & (pixels < np.subtract(SIZE, 5))).all(axis=1)]

    def six_points(self):
        """Three along each side of the road, picked with an error of 1 px on each axis."""
        sides = [side for side in map(self.in_view, (-7, -3.5, 0, 3.5, 7)) if len(side) > 10]
        shares = np.array([0.05, 0.4, 0.8])
        points_m = np.vstack([s[(shares * len(s)).astype(int)] for s in (sides[0], sides[-1])])
        return self.pixels(points_m) + self.random.normal(0, 1, (6, 2)), points_m[:, :2]

    def traffic(self, count):
        random = self.random
        for number in range(count):
            kind = random.choice(list(SHARES), p=list(SHARES.values()))
            mesh = vehicle_mesh(kind, random.uniform(*SIZES_M[kind]), False, False, random)
            shape = np.unique(mesh.vertices[..., :3].reshape(-1, 3), axis=0)
            lane_m = random.choice(LANES_M) + random.normal(0, 0.3)
            way, speed_mps = np.sign(lane_m), random.uniform(9, 28)
            acceleration, habit = random.normal(0, 0.4), random.normal(0, 0.03, 4)
            for time_s in np.arange(-4, 4, 0.1):
                along_m = speed_mps * time_s + acceleration * time_s**2 / 2 + shape[:, 0]
                points_m = self.on_road(way * along_m, lane_m + way * shape[:, 1])
                pixels = self.pixels(points_m + shape * (0, 0, 1))
                box = np.concatenate([pixels.min(axis=0), pixels.max(axis=0)])
                sides = np.tile(box[2:] - box[:2], 2)
                box += sides * (habit + random.normal(0, 0.02, 4)) + random.normal(0, 0.5, 4)
                if sides[1] >= 10:
                    track = Track(number, box, 0.9, np.full(4, 0.25), 0.0)
                    yield Tracks(round((10 * number + time_s) * NS_PER_S), (track,), True)

    def speed_error(self, found):
        """Return the median, over the lanes in view, of the error in a short stretch's length."""
        pose, errors = found.base_from_optical, []
        for lane in filter(len, map(self.in_view, LANES_M)):
            rays = found.intrinsics.rays(self.pixels(lane) - 0.5) @ pose[:3, :3].T
            steps = np.diff(rays * pose[2, 3] / -rays[:, 2:], axis=0), np.diff(lane, axis=0)
            errors += list(np.linalg.norm(steps[0], axis=1) / np.linalg.norm(steps[1], axis=1) - 1)
        return np.median(np.abs(errors))


def measure(name, calibrate, seeds, target):
    errors, stated = np.full(len(seeds), np.inf), np.zeros(len(seeds))
    for index, scene in enumerate(map(Scene, seeds)):
        try:
            found = calibrate(scene)[0]
        except InputError:
            continue
        errors[index], stated[index] = scene.speed_error(found.camera), found.speed_error
    print(
        f"{name}: median {np.median(errors):.1%}, worst {errors[stated > 0].max():.1%}; "
        f"of {len(seeds)} sites, {(errors < target).sum()} within {target:.0%}, "
        f"{(errors < 2 * stated).sum()} within the stated bound, {(stated == 0).sum()} refused"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000, help="Tune on seeds under 1000.")
    parser.add_argument("--sites", type=int, default=40)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.sites)
    measure("six points", lambda s: calibrate_from_points(*s.six_points(), SIZE), seeds, 0.03)
    measure("40 vehicles", lambda s: calibrate_from_traffic(s.traffic(40), SIZE), seeds, 0.1)
