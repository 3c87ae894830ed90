"""One scene's weather, street and traffic, packed for the renderer."""

import cv2
import numpy as np

from polar_vehicle_detection.simulation import field
from polar_vehicle_detection.simulation.clutter import person
from polar_vehicle_detection.simulation.renderer import Renderer
from polar_vehicle_detection.simulation.scene_settings import SceneSettings
from polar_vehicle_detection.simulation.street import LANE_M, START_M, Street, ground, roadside
from polar_vehicle_detection.simulation.traffic import PERSON, Actor, draw_traffic
from polar_vehicle_detection.simulation.vehicles import vehicle_mesh
from polar_vehicle_detection.simulation.weather import draw_weather

VIEW_M = 170.0


class World:
    """Body 0 is the ground, actor k is body k + 1, and the roadside follows."""

    def __init__(self, settings: SceneSettings) -> None:
        # Separate streams keep the street the same when only the traffic's settings change.
        plan, scenery, traffic, shapes = map(
            np.random.default_rng, np.random.SeedSequence(settings.seed).spawn(4)
        )
        moving = settings.platform == "moving"
        speed_mps = settings.speed_mps if moving else 0.0
        driven_m = speed_mps * settings.duration_s
        street = Street(
            lanes=int(plan.choice([1, 2], p=[0.6, 0.4])),
            crossing_x_m=plan.uniform(24, 44) + 0.7 * driven_m,
            end_x_m=VIEW_M + driven_m,
            built_share=plan.uniform(0.3, 0.95),
            wet=settings.condition == "overcast",
        )
        self.weather = draw_weather(settings.condition, plan)
        y_m = -LANE_M / 2 if moving else 0.6 - street.kerb_m
        heading_rad, surge_mps = 0 if moving else plan.uniform(0.15, 0.4), 0.06 * speed_mps
        is_street = settings.scenery == "street"
        y_m, heading_rad = (y_m, heading_rad) if is_street else (0, 0)
        self.platform = Actor("platform", np.ones(3), 0, y_m, heading_rad, speed_mps, surge_mps)
        if is_street:
            self.actors = draw_traffic(settings, street, self.platform, traffic)
            meshes = [ground(street, scenery)]
        else:
            self.actors = field.draw_parked(settings, driven_m, traffic)
            meshes = [field.ground(street.end_x_m, scenery)]

        dark = settings.condition in ("night", "crossover")
        for actor in self.actors:
            lamps = dark and actor.speed_mps > 0
            if actor.kind == PERSON:
                meshes.append(person(shapes))
            else:
                meshes.append(vehicle_mesh(actor.kind, actor.size_m, actor.hot, lamps, shapes))
        skyline = np.full((2, int(street.end_x_m - START_M)), 2.0, np.float32)
        if is_street:
            meshes += roadside(street, skyline, scenery)
        else:
            meshes += field.vegetation(settings, self.actors, driven_m, street.end_x_m, scenery)
        skyline[:] = cv2.blur(skyline, (3, 1))
        self._moving = np.zeros(len(meshes), bool)
        self._moving[1 : len(self.actors) + 1] = [actor.speed_mps > 0 for actor in self.actors]
        self.is_vehicle = np.zeros(len(meshes), bool)
        self.is_vehicle[1 : len(self.actors) + 1] = [actor.kind != PERSON for actor in self.actors]
        poses, half_width_m = self.poses(0.0), street.verge_m + 4
        self.renderer = Renderer(
            meshes, poses, self._moving, self.weather, skyline, half_width_m, START_M
        )

    def poses(self, time_s: float) -> np.ndarray:
        """Return each body's x, y, cos yaw and sin yaw."""
        poses = np.tile([0.0, 0, 1, 0], (len(self._moving), 1))
        for body, actor in enumerate(self.actors, 1):
            poses[body, :2], poses[body, 2:] = actor.place_m(time_s), actor.direction
        return poses
