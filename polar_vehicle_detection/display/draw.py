"""The page of `pvd draw`, on which lines, zones, road points and a mask are clicked."""

from pathlib import Path
from typing import Any

import numpy as np

from polar_vehicle_detection.display.report import data_url, write_page
from polar_vehicle_detection.display.site import equalised
from polar_vehicle_detection.site.settings import SiteSettings, ZoneSettings


def write_drawing_page(
    path: Path, pixels: np.ndarray, title: str, site: SiteSettings, camera: str | None
) -> None:
    """With the name of a rig's `camera` it gives lines for that rig, and else a whole rig."""
    size = pixels.shape[::-1]
    shapes: list[dict[str, Any]] = []
    kept = []  # Places that are not in pixels cannot be dragged.
    for name, place in site.places.items():
        settings = place.model_dump(exclude_defaults=True)
        shape = {"kind": "zone" if name in site.zones else "line", "name": name}
        if place.px is None:
            kept.append(shape | {"settings": settings})
            continue
        if isinstance(place, ZoneSettings):
            shape["stop_s"] = f"{settings.pop('stop_s', place.stop_s):g}"
        shapes.append(shape | {"px": settings.pop("px"), "settings": settings})
    for point in site.road_points:
        first, second = map(str, point.m or point.lat_lon or ())
        shapes.append({"kind": "point", "px": [point.px], "first": first, "second": second})
    picture = equalised(pixels)
    given = {
        "picture": data_url(picture),
        "size": size,
        "camera": camera,
        "shapes": shapes,
        "kept": kept,
        "settings": site.model_dump(exclude_unset=True, exclude=set(site.rig_file_only)),
        "units": "lat_lon" if any(point.lat_lon for point in site.road_points) else "m",
        "stop_s": ZoneSettings.model_fields["stop_s"].default,
    }
    write_page(path, "draw.html.j2", title=title, size=size, has_rig=bool(camera), given=given)
