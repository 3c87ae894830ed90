"""What is really in a frame of the LWIR camera."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import find_objects

from polar_vehicle_detection.simulation.raster import COUNT, LEFT
from polar_vehicle_detection.simulation.renderer import Samples
from polar_vehicle_detection.simulation.world import World
from polar_vehicle_detection.stamped import StokesFrame

MIN_PIXELS = 4


@dataclass(frozen=True)
class VehicleTruth:
    """Vectors are along the base frame's axes, and velocity is over the ground."""

    id: int
    type: str
    box: np.ndarray  # of its visible pixels
    full_box: np.ndarray  # with its hidden parts, cut to the frame
    occluded_share: float
    truncated: bool
    moving: bool
    hot: bool
    position_m: np.ndarray  # the centre of its footprint
    velocity_mps: np.ndarray
    size_m: np.ndarray
    heading_rad: float


@dataclass(frozen=True)
class Truth:
    stamp_ns: int
    instances: np.ndarray  # uint16 vehicle ids; 0 elsewhere
    vehicles: tuple[VehicleTruth, ...]
    stokes: StokesFrame  # after the lens's blur, in the counts of an ideal camera
    base_from_optical: np.ndarray  # the mount, with this moment's pitch and roll
    frozen: bool = False  # the shutter is closed, so the frame is an old one

    @property
    def boxes(self) -> np.ndarray:
        return np.array([vehicle.box for vehicle in self.vehicles]).reshape(-1, 4)


def vehicles_in_view(
    world: World, samples: Samples, world_from_base: np.ndarray, time_s: float
) -> tuple[np.ndarray, tuple[VehicleTruth, ...]]:
    """Return the picture of ids and the vehicles in it. `samples` must count their coverage."""
    bodies = world.renderer.bodies
    # The sky's triangle, -1, takes the last entry.
    fine = np.append(bodies * world.is_vehicle[bodies], 0).astype(np.uint16)[samples.triangles]
    seen = cv2.calcHist([fine], [0], None, [len(world.actors) + 1], [0, len(world.actors) + 1])
    instances = np.ascontiguousarray(fine[::2, ::2])
    rotation, origin = world_from_base[:3, :3], world_from_base[:3, 3]
    vehicles = []
    for body, window in enumerate(find_objects(instances), 1):
        if window is None:
            continue
        pixels = instances[window] == body
        if pixels.sum() < MIN_PIXELS:
            instances[window][pixels] = 0
            continue
        actor, (rows, columns) = world.actors[body - 1], window
        outer = samples.coverage[body, LEFT:]
        direction = np.append(actor.direction, 0) @ rotation
        vehicles.append(
            VehicleTruth(
                id=body,
                type=actor.kind,
                box=np.array([columns.start, rows.start, columns.stop, rows.stop], float),
                full_box=np.append(outer[:2] // 2, -(-outer[2:] // 2)).astype(float),
                occluded_share=1 - float(seen.flat[body]) / int(samples.coverage[body, COUNT]),
                truncated=bool((outer == (0, 0, *fine.shape[::-1])).any()),
                moving=actor.speed_mps > 0,
                hot=actor.hot,
                position_m=(np.append(actor.place_m(time_s), 0) - origin) @ rotation,
                velocity_mps=np.append(actor.velocity_mps(time_s), 0) @ rotation,
                size_m=actor.size_m,
                heading_rad=float(np.arctan2(direction[1], direction[0])),
            )
        )
    return instances, tuple(vehicles)
