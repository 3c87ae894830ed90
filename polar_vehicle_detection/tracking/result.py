"""The tracker's output, with what the offline tools need besides."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from polar_vehicle_detection.compiled.jit import exact_kernel
from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.geometry.geodesy import GeoReference
from polar_vehicle_detection.stamped import Track, Tracks
from polar_vehicle_detection.tracking.filters.box import boxes_of
from polar_vehicle_detection.tracking.step import Places


@dataclass(frozen=True)
class TrackerResult(Tracks):
    """Tracks, and their setting."""

    # For tracks confirmed in this frame: their earlier sightings, each with its stamp.
    history: tuple[tuple[int, Track], ...] = ()
    pose: np.ndarray | None = None  # 4x4, fixed from base, where the platform's motion is known
    camera_m: np.ndarray = field(default_factory=lambda: np.zeros(3))  # in the base frame
    geo_reference: GeoReference | None = None  # as it stood at this frame


def as_tracks(table: np.ndarray, solid: Iterable[tuple] = ()) -> list[Track]:
    """Return a table's rows. `solid` has the 3D fields of those that are located."""
    rows = zip(
        table["located"].tolist(),
        table["id"].tolist(),
        boxes_of(table),
        table["score"].tolist(),
        table["types"].copy(),
        table["unseen_s"].tolist(),
        strict=True,
    )
    solid = iter(solid)
    return [Track(*row[1:], *(next(solid) if row[0] else ())) for row in rows]


def solid_fields(places: Places, camera: Camera, on_earth: np.ndarray | None) -> Iterable[tuple]:
    """Return each place as the 3D fields of a `Track`, in their order."""
    return zip(
        places.state[:, :3],
        places.state[:, 3:],
        places.covariance,
        places.size_m,
        places.heading_rad.tolist(),
        _range_sigmas_m(places.state, places.covariance, camera.base_from_optical).tolist(),
        itertools.repeat(None) if on_earth is None else map(tuple, on_earth.tolist()),
        strict=False,
    )


@exact_kernel
def _range_sigmas_m(state: np.ndarray, covariance: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Return the standard deviations along the ground, away from a camera at `pose`."""
    sigmas = np.zeros(len(state))
    for n in range(len(state)):
        x, y, p = state[n, 0] - pose[0, 3], state[n, 1] - pose[1, 3], covariance[n]
        variance = x * x * p[0, 0] + 2 * x * y * p[0, 1] + y * y * p[1, 1]
        sigmas[n] = math.sqrt(variance / max(x * x + y * y, 1e-12))
    return sigmas
