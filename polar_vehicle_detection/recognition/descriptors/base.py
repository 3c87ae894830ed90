"""The interface for describing a window."""

import importlib
from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import PrivateAttr

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.recognition.descriptors import DESCRIPTORS
from polar_vehicle_detection.recognition.windows import Planes
from polar_vehicle_detection.settings import Settings


class Descriptor(Settings):
    """Turns windows into vectors. Its fields are its settings, and are saved with a model."""

    kernel: ClassVar[Literal["linear", "rbf"]] = "rbf"  # of the SVM, unless the user chooses
    mixed_units: ClassVar[bool] = False  # if so, each value is standardised
    needs_polarisation: ClassVar[bool] = False  # if so, it is only given planes with Q and U
    _learned: dict[str, np.ndarray] = PrivateAttr(default_factory=dict)

    @property
    def learned(self) -> dict[str, np.ndarray]:
        """What `learn` returned. It is saved with a model."""
        return self._learned

    def learn(self, windows: Sequence[tuple[Planes, np.ndarray]]) -> dict[str, np.ndarray]:
        """Override this to learn arrays, such as a vocabulary, from sample pictures and boxes."""
        return {}

    def describe(self, planes: Planes, boxes: np.ndarray) -> np.ndarray:
        """Return (N, D) for (N, 4) boxes, N > 0, which may reach beyond the picture."""
        raise NotImplementedError


def describe(descriptor: Descriptor, planes: Planes, boxes: np.ndarray) -> np.ndarray:
    """Call `descriptor`, which may be a user's, and check what goes in and comes out."""
    name = type(descriptor).__name__
    if descriptor.needs_polarisation and planes.q is None:
        raise InputError(f"{name} needs a polarimeter's pictures, and their layout")
    features = np.asarray(descriptor.describe(planes, np.asarray(boxes, float)), np.float32)
    if features.ndim != 2 or len(features) != len(boxes) or not np.isfinite(features).all():
        raise InputError(f"{name}.describe should return a row of finite numbers for each box")
    return features


def descriptor_class(name: str) -> type[Descriptor]:
    """Return the class for one of `DESCRIPTORS`, or for an import path, `module:Class`."""
    path = f"{__package__}.{DESCRIPTORS[name]}" if name in DESCRIPTORS else name
    module, _, attribute = path.partition(":")
    if not attribute or not module[:1].isidentifier():
        raise InputError(f"a descriptor is module:Class or one of {', '.join(DESCRIPTORS)}: {name}")
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ImportError as error:
        raise InputError(f"cannot import {name} ({error}); is it on PYTHONPATH?") from None
    if not (isinstance(found, type) and issubclass(found, Descriptor)):
        raise InputError(f"{module} has no class {attribute} that derives from Descriptor")
    return found
