"""Classifiers that judge one window of a picture: what they are given, and what they answer."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from polar_vehicle_detection.stamped import StokesFrame

BACKGROUND = "background"
VEHICLE_OR_NOT = (BACKGROUND, "vehicle")


@dataclass(frozen=True)
class Planes:
    """A picture: grey `i` of any dtype and, from a polarimeter, the rest of a `StokesFrame`."""

    i: np.ndarray
    q: np.ndarray | None = None
    u: np.ndarray | None = None
    valid: np.ndarray | None = None
    noise: np.ndarray | None = None  # may be coarser than the planes; it spans the same picture

    @classmethod
    def from_stokes(cls, stokes: StokesFrame) -> "Planes":
        return cls(stokes.i, stokes.q, stokes.u, stokes.valid, stokes.noise)

    def as_stokes(self) -> StokesFrame:
        q, u, valid, noise = self.q, self.u, self.valid, self.noise
        assert q is not None and u is not None and valid is not None and noise is not None
        return StokesFrame(0, self.i, q, u, valid, noise)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.i.shape[1], self.i.shape[0]


class WindowClassifier(Protocol):
    """Says what is in each of a picture's boxes."""

    @property
    def classes(self) -> tuple[str, ...]:
        """`VEHICLE_OR_NOT`, or `VEHICLE_TYPES`."""

    @property
    def needs_polarisation(self) -> bool: ...

    @property
    def simulation_only(self) -> bool:
        """It was trained on simulated pictures alone."""

    def probabilities(self, planes: Planes, boxes: np.ndarray) -> np.ndarray:
        """Return (N, len(classes)) for (N, 4) boxes, which may reach beyond the picture."""
        ...
