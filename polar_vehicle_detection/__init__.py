"""Find, classify and track vehicles in 3D with polarimetric, thermal and visible cameras."""

import importlib
import os
import pkgutil
from typing import TYPE_CHECKING, Any

# ruff: noqa: F401 (type checkers and editors read these imports)
if TYPE_CHECKING:
    from polar_vehicle_detection.api import Detector, FrameResult, Tracker, run
    from polar_vehicle_detection.errors import InputError
    from polar_vehicle_detection.pipeline.rig import Rig, load_rig
    from polar_vehicle_detection.polarimetry import StokesImages, stokes
    from polar_vehicle_detection.stamped import Detections, Frame, Odometry, Track, Tracks

# colcon installs the generated `msg` package in a second folder of this name.
__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "0.1.0"

# These libraries report on their use unless told not to, and they read this as they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# Each is loaded on first use, so that launch files and `pvd --help` import no library.
_NAMES = {
    "api": ("Detector", "FrameResult", "Tracker", "run"),
    "errors": ("InputError",),
    "pipeline.rig": ("Rig", "load_rig"),
    "polarimetry": ("StokesImages", "stokes"),
    "stamped": ("Detections", "Frame", "Odometry", "Track", "Tracks"),
}
__all__ = [name for names in _NAMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _NAMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
