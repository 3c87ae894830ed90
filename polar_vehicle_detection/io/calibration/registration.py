"""The YAML file that holds the homography from one camera's pixels to the primary camera's."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import PositiveInt, ValidationError

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.registration.homography import Size
from polar_vehicle_detection.io.yaml_file import read_yaml, yaml_text
from polar_vehicle_detection.settings import Settings

HEADER = "# Takes source pixels to primary pixels; the first pixel's centre is (0, 0).\n"
Row = tuple[float, float, float]


class _Content(Settings):
    version: Literal[1] = 1
    source_size: tuple[PositiveInt, PositiveInt] | None = None
    primary_size: tuple[PositiveInt, PositiveInt] | None = None
    homography: tuple[Row, Row, Row]


def read_registration(
    path: Path, source_size: Size | None = None, primary_size: Size | None = None
) -> np.ndarray:
    """Return the 3x3 homography, having checked that it was made for frames of any size given."""
    try:
        content = _Content.model_validate(read_yaml(path))
    except ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"{key}: " for key in fault["loc"][:1])
        raise InputError(
            f"{path} is not a file of `pvd calibrate registration` ({where}{fault['msg']})"
        ) from None
    for camera, actual in {"source": source_size, "primary": primary_size}.items():
        if actual and (made_for := getattr(content, f"{camera}_size")) not in (None, actual):
            sizes = "{}x{}, but its frames are {}x{}".format(*made_for, *actual)
            raise InputError(f"{path} is for a {camera} camera of {sizes}")
    homography = np.array(content.homography)
    if np.linalg.matrix_rank(homography) < 3:
        raise InputError(f"{path}: the homography cannot be inverted")
    return homography


def write_registration(
    path: Path, homography: np.ndarray, source_size: Size, primary_size: Size
) -> None:
    content = _Content(
        source_size=source_size, primary_size=primary_size, homography=homography.tolist()
    )
    path.write_text(HEADER + yaml_text(content.model_dump(mode="json")), encoding="utf-8")
