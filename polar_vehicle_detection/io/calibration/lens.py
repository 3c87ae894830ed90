"""Lens calibrations as ROS, OpenCV and Kalibr write them."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Intrinsics
from polar_vehicle_detection.io.yaml_file import read_yaml, yaml_text

# Names are compared without their spaces, hyphens and underscores.
FISHEYE_MODELS: tuple[str, ...] = (
    "equidistant",
    "equi",
    "equidistant4",
    "fisheye",
    "opencvfisheye",
)
FISHEYE_MODELS += ("kannalabrandt", "kannalabrandt4", "kannalabrandt8", "kb4", "pinholeequi")
PINHOLE_MODELS: tuple[str, ...] = (
    "plumbbob",
    "rationalpolynomial",
    "rational",
    "radtan",
    "radtan5",
    "radtan8",
)
PINHOLE_MODELS += ("radialtangential", "brownconrady", "brown", "opencv", "fullopencv")
PINHOLE_MODELS += ("pinholeradtan", "pinhole", "none", "")
DISTORTION_KEYS = (
    *("distortion_coefficients", "distortion_coeffs", "distortion"),
    *("dist_coeffs", "dist_coeff", "dist", "d"),
)
OPENCV_COUNTS = (4, 5, 8, 12, 14)


def make_intrinsics(
    size: tuple[int, int] | None, matrix: Sequence[float], model: str, distortion: Sequence[float]
) -> Intrinsics | None:
    """Check a camera matrix and its distortion. All zeros mean uncalibrated, and give None."""
    if len(matrix) != 9 or not np.isfinite([*matrix, *distortion]).all():
        raise InputError("the camera matrix needs 9 finite numbers, and the distortion finite ones")
    fx, _, cx, _, fy, cy, *last_row = map(float, matrix)
    if fx == fy == 0:
        return None
    if fx <= 0 or fy <= 0 or last_row[0] or last_row[1]:
        raise InputError(
            "the camera matrix must be [fx, 0, cx, 0, fy, cy, 0, 0, 1], with fx, fy > 0"
        )
    coefficients = tuple(map(float, distortion))
    fisheye = _plain(model) in FISHEYE_MODELS
    if not fisheye and not any(coefficients):
        return Intrinsics(size, fx, fy, cx, cy)
    if not fisheye and _plain(model) not in PINHOLE_MODELS:
        raise InputError(
            f"the distortion model {model!r} is not plumb_bob, rational_polynomial or equidistant"
        )
    if fisheye and not any(coefficients[4:]):
        coefficients = (*coefficients, 0.0, 0.0, 0.0, 0.0)[:4]
    if len(coefficients) not in ((4,) if fisheye else OPENCV_COUNTS):
        raise InputError(
            f"{len(coefficients)} distortion coefficients do not fit {model or 'a lens'}"
        )
    return Intrinsics(size, fx, fy, cx, cy, coefficients, fisheye)


def rectified_lens(lens: Intrinsics, projection: Sequence[float]) -> Intrinsics:
    """Return the lens of rectified pictures: that of the 3x4 matrix P, or of K if P is empty."""
    matrix = np.reshape(projection, (3, 4))[:, :3].ravel().tolist() if len(projection) == 12 else []
    is_filled = matrix and np.isfinite(matrix).all() and min(matrix[0], matrix[4]) > 0
    if not is_filled:
        return lens.undistorted()
    return Intrinsics(lens.size, matrix[0], matrix[4], matrix[2], matrix[5])


def read_intrinsics(path: Path, rectified: bool = False) -> Intrinsics | None:
    """Return the raw or the rectified pictures' lens; None if the file says it is uncalibrated."""
    content = read_yaml(path)
    try:
        keys = _one_camera(content)
        lens = _intrinsics(keys)
        if lens and rectified:
            return rectified_lens(lens, _numbers(keys, "projection_matrix", "p"))
        return lens
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_intrinsics(path: Path, intrinsics: Intrinsics) -> None:
    """Write a ROS calibration file."""

    def matrix(values: np.ndarray) -> dict[str, Any]:
        return {"rows": len(values), "cols": values.shape[1], "data": values.ravel().tolist()}

    width, height = intrinsics.size or (0, 0)
    model, coefficients = distortion_of(intrinsics)
    content = {
        "image_width": int(width),
        "image_height": int(height),
        "camera_name": Path(path).stem,
        "camera_matrix": matrix(intrinsics.matrix),
        "distortion_model": model,
        "distortion_coefficients": matrix(np.array([coefficients], float)),
        "rectification_matrix": matrix(np.eye(3)),
        "projection_matrix": matrix(intrinsics.matrix @ np.eye(3, 4)),
    }
    Path(path).write_text(yaml_text(content), encoding="utf-8")


def distortion_of(intrinsics: Intrinsics) -> tuple[str, tuple[float, ...]]:
    """Return the model's name and coefficients, as ROS expects them."""
    coefficients = intrinsics.distortion
    if intrinsics.fisheye:
        return "equidistant", coefficients
    if len(coefficients) > 5:
        return "rational_polynomial", coefficients
    return "plumb_bob", (*coefficients, *[0.0] * (5 - len(coefficients)))


def _plain(key: object) -> str:
    """Writers differ in letter case and underscores: camera_matrix, cameraMatrix."""
    return re.sub(r"[\s_-]", "", str(key).lower())


def _one_camera(content: dict[Any, Any]) -> dict[str, Any]:
    cameras = [
        k for k, value in content.items() if isinstance(value, dict) and "intrinsics" in value
    ]
    if len(cameras) > 1:
        raise InputError(f"it holds several cameras ({', '.join(map(str, cameras))}); keep one")
    keys = content[cameras[0]] if cameras else content
    # A misspelt key must not pass for a lens without distortion.
    known = [_plain(name) for name in (*DISTORTION_KEYS, "distortion_model")]
    for key in keys:
        if _plain(key) not in known and get_close_matches(_plain(key), known, cutoff=0.8):
            raise InputError(
                f"unknown key {key}; did you mean distortion_coefficients or distortion_model?"
            )
    return {_plain(key): value for key, value in keys.items() if value is not None}


def _numbers(keys: dict[str, Any], *names: str) -> list[float]:
    """Return the numbers under the first of `names` that is there."""
    for name in names:
        if (value := keys.get(_plain(name))) is not None:
            try:
                values = np.array(value["data"] if isinstance(value, dict) else value, float)
            except (KeyError, TypeError, ValueError):
                raise InputError(f"{name} must hold numbers, with decimal points") from None
            return values.ravel().tolist()
    return []


def _intrinsics(keys: dict[str, Any]) -> Intrinsics | None:
    matrix = _numbers(keys, "camera_matrix", "k", "mtx")
    if kalibr := _numbers(keys, "intrinsics"):
        if str(keys.get("cameramodel", "pinhole")).lower() != "pinhole" or len(kalibr) != 4:
            raise InputError("of Kalibr's camera models, only pinhole (4 intrinsics) is supported")
        matrix = [kalibr[0], 0, kalibr[2], 0, kalibr[1], kalibr[3], 0, 0, 1]
    if not matrix:
        raise InputError("no camera_matrix: it is not a ROS, OpenCV or Kalibr calibration")
    sides = _numbers(keys, "resolution", "image_size") or (
        _numbers(keys, "image_width", "width") + _numbers(keys, "image_height", "height")
    )
    if any(sides) and (len(sides) != 2 or not all(side > 0 and side % 1 == 0 for side in sides)):
        raise InputError("image_width and image_height must both be positive whole numbers")
    size = (int(sides[0]), int(sides[1])) if any(sides) else None
    model = keys.get("distortionmodel") or keys.get("cameramodel") or ""
    if keys.get("fisheyemodel"):  # OpenCV's calibration sample
        model = "equidistant"
    return make_intrinsics(size, matrix, str(model), _numbers(keys, *DISTORTION_KEYS))
