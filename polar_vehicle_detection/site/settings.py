"""The rig's `site` section: named lines and zones."""

from typing import Annotated, Any, ClassVar, Literal

import cv2
import numpy as np
from pydantic import ConfigDict, Field, model_validator

from polar_vehicle_detection.settings import Settings

MAX_PLACES, MAX_POINTS = 100, 200
Coordinate = Annotated[float, Field(ge=-1e7, le=1e7)]
Point = tuple[Coordinate, Coordinate]
Points = Annotated[tuple[Point, ...], Field(max_length=MAX_POINTS)]
Name = Annotated[str, Field(min_length=1, max_length=100)]
Units = Literal["px", "m", "lat_lon"]
UNITS: tuple[Units, ...] = ("px", "m", "lat_lon")
# For each kind of point: the words for going down and up its first axis, then its second.
DIRECTIONS = {
    "px": (("leftward", "rightward"), ("upward", "downward")),
    "m": (("backward", "forward"), ("rightward", "leftward")),
    "lat_lon": (("southward", "northward"), ("westward", "eastward")),
}


class Place(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    min_points: ClassVar[int]

    px: Points | None = Field(None, description="Its points, as [x, y] in the primary's pixels.")
    m: Points | None = Field(None, description="Or as [x, y] on the road, in the base frame.")
    lat_lon: Points | None = Field(None, description="Or as [latitude, longitude], in degrees.")

    @model_validator(mode="after")
    def _check_points(self) -> Any:
        if sum(getattr(self, units) is not None for units in UNITS) != 1:
            raise ValueError("give its points as one of `px`, `m` and `lat_lon`")
        if len(set(getattr(self, self.units))) < self.min_points:
            raise ValueError(f"it needs {self.min_points} or more different points")
        if self.lat_lon and (np.abs(self.points) > (90, 180)).any():
            raise ValueError("a point is not on Earth; give latitude first, then longitude")
        if self.px and 0 <= self.points.min() <= self.points.max() <= 1:
            raise ValueError("`px` is in pixels, not in shares of the picture")
        return self

    @property
    def units(self) -> Units:
        return next(units for units in UNITS if getattr(self, units) is not None)

    @property
    def points(self) -> np.ndarray:
        return np.array(getattr(self, self.units))


class LineSettings(Place):
    min_points = 2

    directions: dict[str, Name] = Field(
        {}, description="Your own words for its two directions, as in `{leftward: to town}`."
    )

    @model_validator(mode="after")
    def _check_directions(self) -> Any:
        if (self.points[0] == self.points[-1]).all():
            raise ValueError("it ends where it starts; an area belongs under `zones`")
        own = self._default_directions()
        if not self.directions.keys() <= set(own.values()):
            raise ValueError("its `directions` are `{}` and `{}`".format(*own.values()))
        if len(set(self.direction_names().values())) < 2:
            raise ValueError("its two `directions` have one name")
        return self

    def direction_names(self) -> dict[int, str]:
        """Return the word for each sign of (last point - first point) x motion."""
        return {s: self.directions.get(w, w) for s, w in self._default_directions().items()}

    def _default_directions(self) -> dict[int, str]:
        along = self.points[-1] - self.points[0]
        if self.lat_lon:
            along[1] *= np.cos(np.radians(self.points[0, 0]))
        normal = np.array([-along[1], along[0]])
        axis = int(np.argmax(np.abs(normal)))
        sign = int(np.sign(normal[axis]))
        if self.lat_lon:  # North and east are left-handed, unlike the base frame that they go into.
            sign = -sign
        return dict(zip((-sign, sign), DIRECTIONS[self.units][axis], strict=True))


class ZoneSettings(Place):
    min_points = 3

    stop_s: float = Field(
        5.0, gt=0, le=1e6, description="A vehicle that stands in it for this long has `stopped`."
    )

    @model_validator(mode="after")
    def _check_outline(self) -> Any:
        corners = self.points - self.points[0]
        corners /= np.abs(corners).max()
        if cv2.contourArea(cv2.convexHull(corners.astype(np.float32))) < 1e-6:
            raise ValueError("its points lie on one line")
        # sides[i, j]: on which side of edge i corner j lies.
        edges, offsets = np.roll(corners, -1, 0) - corners, corners - corners[:, None]
        sides = edges[:, :1] * offsets[..., 1] - edges[:, 1:] * offsets[..., 0]
        straddles = sides * np.roll(sides, -1, 1) < -1e-12
        if (straddles & straddles.T).any():
            raise ValueError("its outline crosses itself; list the corners in order around it")
        return self


class RoadPoint(Settings):
    px: Point = Field(description="Where a mark on the road is in the picture.")
    m: Point | None = Field(None, description="Its [x, y] in metres. From above, y is left of x.")
    lat_lon: Point | None = Field(None, description="Or its [latitude, longitude].")


class SiteSettings(Settings):
    """Lines to count at, and zones to watch."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    rig_file_only = ("lines", "zones", "road_points")

    lines: dict[Name, LineSettings] = Field(
        {}, max_length=MAX_PLACES, description="By name. Each gives `crossed` events."
    )
    zones: dict[Name, ZoneSettings] = Field(
        {},
        max_length=MAX_PLACES,
        description="By name. Each gives `entered`, `stopped` and `left`.",
    )
    road_points: tuple[RoadPoint, ...] = Field(
        (), max_length=MAX_POINTS, description="A list, for `pvd calibrate ground`."
    )
    speed_error_percent: float | None = Field(
        None, gt=0, description="The 95% bound that `pvd calibrate ground` found, for the report."
    )
    interval_s: int = Field(900, ge=1, le=86_400, description="The length of a row of counts.")
    min_score: float = Field(
        0.7,
        ge=0,
        le=1,
        description="The mean score that a vehicle needs before it gives events, if it has not "
        "moved. The further it travels, the less it needs.",
    )
    hidden_s: float = Field(
        3.0, gt=0, le=30, description="How long a moving vehicle may be lost and still count once."
    )

    @model_validator(mode="after")
    def _check_names(self) -> Any:
        if shared := self.lines.keys() & self.zones.keys():
            raise ValueError(f"a line and a zone are both named `{min(shared)}`")
        kinds = {(point.m is None, point.lat_lon is None) for point in self.road_points}
        if len(kinds) > 1 or any(first == second for first, second in kinds):
            raise ValueError("give all `road_points` an `m`, or all a `lat_lon`")
        return self

    @property
    def places(self) -> dict[str, LineSettings | ZoneSettings]:
        return {**self.lines, **self.zones}
