"""A convolutional network that says whether a window holds a vehicle, its type, and its box."""

from copy import copy
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.onnx_model import open_onnx_model
from polar_vehicle_detection.recognition.windows import VEHICLE_OR_NOT, Planes
from polar_vehicle_detection.recognition.windows.views import VIEWS
from polar_vehicle_detection.stamped import VEHICLE_TYPES

KIND = "window"
# The columns of the network's output.
VEHICLE, TYPES, SIDES, OUTPUTS = 0, slice(1, 5), slice(5, 9), 9
BATCH = 16
MAX_SIDE_SHIFT = 0.5  # of the box's size: any more, and opposite sides could cross
# What is said of the type fades to nothing as the box's shorter side falls through this range.
TYPED_SIDES_PX = (10.0, 24.0)


class Judgement(NamedTuple):
    log_odds: np.ndarray  # (N,) of a vehicle
    types: np.ndarray  # (N, 4) probabilities
    boxes: np.ndarray  # (N, 4) fitted to the vehicle


class WindowNetwork:
    """A `WindowClassifier` of vehicle or not, unless it was shown nothing but vehicles."""

    def __init__(self, path: Path) -> None:
        self._path, self._session = path, open_onnx_model(path, KIND)
        metadata = self._session.get_modelmeta().custom_metadata_map
        if metadata.get("pvd_view") not in VIEWS:
            raise InputError(f"{path} needs a view that this release lacks; upgrade the package")
        self._view = VIEWS[metadata["pvd_view"]]
        self._tasks = metadata.get("pvd_tasks", "").split()
        self.classes = VEHICLE_OR_NOT if "vehicle" in self._tasks else VEHICLE_TYPES
        self.needs_polarisation = self._view.polarimetric
        self.simulation_only = metadata.get("pvd_simulation_only") == "True"

    def for_types(self) -> "WindowNetwork":
        """Return the same network as a classifier of type."""
        if "type" not in self._tasks:
            raise InputError(f"{self._path} was trained without vehicle types")
        typed = copy(self)
        typed.classes = VEHICLE_TYPES
        return typed

    def probabilities(self, planes: Planes, boxes: np.ndarray) -> np.ndarray:
        judgement = self.judge(planes, boxes)
        if self.classes == VEHICLE_TYPES:
            return judgement.types
        return expit(judgement.log_odds[:, None] * (-1, 1))

    def judge(self, planes: Planes, boxes: np.ndarray) -> Judgement:
        if self.needs_polarisation and planes.q is None:
            raise InputError(f"{self._path} needs a polarimeter's pictures")
        view, boxes = self._view, np.clip(boxes, 0, planes.size * 2)
        prepared = view.prepare(planes) if len(boxes) else []
        output = np.empty((len(boxes), OUTPUTS))
        for start in range(0, len(boxes), BATCH):
            batch = boxes[start : start + BATCH]
            windows = np.stack([view.network_input(view.cut(prepared, b), b) for b in batch])
            output[start : start + BATCH] = self._session.run(None, {"planes": windows})[0]
        sides = boxes[:, 2:] - boxes[:, :2]
        type_weight = np.interp(sides.min(axis=1), TYPED_SIDES_PX, (0, 1))
        shifts = output[:, SIDES].clip(-MAX_SIDE_SHIFT, MAX_SIDE_SHIFT) * np.tile(sides, 2)
        return Judgement(
            output[:, VEHICLE],
            softmax(output[:, TYPES] * type_weight[:, None], axis=1),
            np.clip(boxes + shifts, 0, planes.size * 2),
        )
