"""A table of road points, and a ground calibration as lines of the rig file."""

import io
import math
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML, YAMLError

from polar_vehicle_detection.atomic import whole_file
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.limits import MAX_YAML_BYTES, read_text
from polar_vehicle_detection.io.tables.table import read_table
from polar_vehicle_detection.io.yaml_file import yaml_text
from polar_vehicle_detection.site.calibration.view import GroundCalibration
from polar_vehicle_detection.site.settings import SiteSettings

# The angles' errors go with those of the lens and the height, so the view is surer than they are.
MAX_SIGMA_DEG = 0.3
PIXEL_COLUMNS = ("x_px", "y_px")
METRE_COLUMNS, EARTH_COLUMNS = ("x_m", "y_m"), ("latitude_deg", "longitude_deg")


def road_points(path: Path | None, site: SiteSettings) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return a table's pixels and places, or else the rig's, and whether they are on Earth."""
    if path is None:
        rows = np.array([(point.px, point.m or point.lat_lon) for point in site.road_points])
        pixels, places = rows.reshape(-1, 2, 2).swapaxes(0, 1)
        return pixels, places, any(point.lat_lon for point in site.road_points)
    table = read_table(path, PIXEL_COLUMNS, headerless=())
    for columns in (EARTH_COLUMNS, METRE_COLUMNS):
        if all(column in table for column in columns):
            return table.numbers(*PIXEL_COLUMNS), table.numbers(*columns), columns == EARTH_COLUMNS
    raise InputError(f"{path} needs the columns x_m and y_m, or latitude_deg and longitude_deg")


def rig_lines(
    found: GroundCalibration, camera: str, with_lens: bool, is_fixed: bool
) -> dict[str, Any]:
    """The tracker corrects a mount by the traffic, unless it `is_fixed`."""
    lens, mount = found.camera.intrinsics, found.camera.mount
    assert lens is not None and lens.size is not None and mount is not None
    own: dict[str, Any] = {}
    if with_lens:
        own["field_of_view_deg"] = round(math.degrees(2 * math.atan(lens.size[0] / 2 / lens.fx)), 3)
    own["mount"] = {
        "xyz_m": [round(value, 3) + 0.0 for value in mount.xyz_m],
        "rpy_deg": [round(value, 3) + 0.0 for value in mount.rpy_deg],
    }
    if is_fixed:
        own["mount"]["sigma_deg"] = round(min(max(found.angle_error_deg, 0.01), MAX_SIGMA_DEG), 2)
    lines: dict[str, Any] = {"platform": "static", "cameras": {camera: own}}
    lines["site"] = {"speed_error_percent": max(round(200 * found.speed_error, 1), 0.1)}
    if found.origin:
        lines["tracker"] = {key: round(value, 8) for key, value in vars(found.origin).items()}
    return lines


def update_rig(path: Path, lines: dict[str, Any]) -> None:
    """Put settings into a rig file. Its comments, its other lines and its permissions stay."""
    yaml, text = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    try:
        rig = yaml.load(read_text(path, MAX_YAML_BYTES))
    except YAMLError:
        raise InputError(f"cannot rewrite {path}; put the lines above into it by hand") from None
    _merge(rig, yaml.load(yaml_text(lines)))
    yaml.dump(rig, text)
    with whole_file(path.resolve()) as draft:
        # The rig may hold a password, so the draft is never more open than it.
        draft.touch(0o600)
        draft.write_text(text.getvalue(), encoding="utf-8")
        shutil.copymode(path, draft)


def _merge(old: dict[str, Any], new: dict[str, Any]) -> None:
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict) and key != "mount":
            _merge(old[key], value)
        else:
            old[key] = value
