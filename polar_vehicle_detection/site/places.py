"""Where lines, zones and vehicles are: in the picture, or on the road."""

import math
from dataclasses import dataclass

import numpy as np
import pymap3d

from polar_vehicle_detection.geometry.camera import Camera
from polar_vehicle_detection.site.settings import Place, SiteSettings
from polar_vehicle_detection.stamped import Track

# A box's lower edge is the vehicle's nearest wheel; its footprint's centre is a little above.
FOOT_SHARES = ((0.5, 0.9), (0.1, 0.5), (0.5, 0.1), (0.9, 0.5))  # for each quarter turn
VEHICLE_SIZE_M = 2.5
OUTLINE_STEPS = 24


@dataclass(frozen=True)
class Origin:
    """The base frame's place on Earth, and the bearing of its x axis."""

    latitude_deg: float
    longitude_deg: float
    heading_deg: float

    def to_base(self, lat_lon: np.ndarray) -> np.ndarray:
        """Return the (N, 2) base-frame metres of (N, 2) latitudes and longitudes."""
        east, north, _ = pymap3d.geodetic2enu(*lat_lon.T, 0, *self._degrees, 0)
        return np.column_stack([east, north]) @ self._east_north_from_base

    def to_earth(self, points_m: np.ndarray) -> np.ndarray:
        east, north = self._east_north_from_base @ points_m.T
        return np.column_stack(pymap3d.enu2geodetic(east, north, 0, *self._degrees, 0)[:2])

    @property
    def _degrees(self) -> tuple[float, float]:
        return self.latitude_deg, self.longitude_deg

    @property
    def _east_north_from_base(self) -> np.ndarray:
        bearing_rad = math.radians(self.heading_deg)
        sin, cos = math.sin(bearing_rad), math.cos(bearing_rad)
        return np.array([[sin, -cos], [cos, sin]])


def points_of(place: Place, origin: Origin | None) -> np.ndarray:
    """Return a place's points in pixels if it is given so, else in the base frame."""
    if place.lat_lon is None:
        return place.points
    assert origin is not None
    return origin.to_base(place.points)


def box_size(box: np.ndarray) -> float:
    return math.sqrt(max((box[2] - box[0]) * (box[3] - box[1]), 1.0))


def foot_px(box: np.ndarray, turns: int = 0) -> np.ndarray:
    """`turns` are the `quarter_turns` of a rolled camera, whose ground is at another edge."""
    x1, y1, x2, y2 = box
    across, down = FOOT_SHARES[turns]
    return np.array([x1 + across * (x2 - x1), y1 + down * (y2 - y1)])


def foot_of(track: Track, place: Place, turns: int) -> tuple[np.ndarray, float] | None:
    """Return where a vehicle stands, and the size that sets its margins, in a place's units."""
    if place.px is not None:
        return foot_px(track.box, turns), box_size(track.box)
    if track.position_m is None:
        return None
    return track.position_m[:2], VEHICLE_SIZE_M + 2 * (track.range_sigma_m or 0.0)


def road_to_pixels(camera: Camera, points_m: np.ndarray) -> np.ndarray:
    """Return the pixels of (N, 2) points of the road; NaN for those that the lens does not face."""
    lens, pose = camera.intrinsics, camera.base_from_optical
    assert lens is not None
    optical = (np.column_stack([points_m, np.zeros(len(points_m))]) - pose[:3, 3]) @ pose[:3, :3]
    pixels = lens.project(np.column_stack([optical[:, :2], np.maximum(optical[:, 2], 1e-3)]))
    # A distortion's polynomial folds far points back into the picture.
    is_true = (
        np.abs(lens.rays(pixels) * optical[:, 2:] - optical).max(axis=1) < 0.01 * optical[:, 2]
    )
    return np.where(is_true[:, None], pixels + 0.5, np.nan)


def pixels_to_road(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    """Return the (N, 2) points of the road at pixels; NaN for those near the horizon or over it."""
    assert camera.intrinsics is not None
    pose = camera.base_from_optical
    rays = camera.intrinsics.rays(pixels - 0.5) @ pose[:3, :3].T
    return pose[:2, 3] + rays[:, :2] * pose[2, 3] / np.where(
        rays[:, 2:] < -0.01, -rays[:, 2:], np.nan
    )


def outlines(
    site: SiteSettings, camera: Camera, origin: Origin | None, *, in_pixels: bool
) -> dict[str, np.ndarray]:
    """Return the places that can be drawn in the picture, or else on a plan in metres."""
    found = {}
    for name, place in site.places.items():
        points = points_of(place, origin)
        points = np.vstack([points, points[:1]]) if name in site.zones else points
        if in_pixels == (place.px is not None):
            found[name] = points
        elif camera.intrinsics and camera.mount:
            steps = np.linspace(points[:-1], points[1:], OUTLINE_STEPS, axis=1).reshape(-1, 2)
            points = (road_to_pixels if in_pixels else pixels_to_road)(camera, steps)
            found[name] = points[np.isfinite(points[:, 0])]
    return {name: points for name, points in found.items() if len(points)}
