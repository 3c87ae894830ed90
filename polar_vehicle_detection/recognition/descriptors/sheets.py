"""The thesis's 30x30 windows, many at a time.

Sliding windows of one size overlap about eleven times, so they share one resampled picture, a
sheet, whose angles and bins are found once. Other windows are stacked into a sheet of their own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import cv2
import numpy as np
from pydantic import Field

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.recognition.descriptors.base import Descriptor
from polar_vehicle_detection.recognition.descriptors.resampling import as_float, resample
from polar_vehicle_detection.recognition.windows import Planes

SIDE = 30
MIN_WINDOWS_TO_SHARE = 4
STACKED_WINDOWS = 256  # bounds a sheet's memory
TINY = np.float32(1e-20)


@dataclass
class Sheet:
    """Planes in which each window is `SIDE` pixels square. Each is made when first read."""

    source: dict[str, np.ndarray]
    noise: float | None  # the unit of Q, U and P; None for counts and the degree of polarisation
    regions: np.ndarray  # the parts of the picture, which are stacked from the top down
    region_size: tuple[int, int]
    corners: np.ndarray  # (N, 2): each window's x and y in the sheet

    def _resampled(self, name: str) -> np.ndarray:
        return resample(self.source[name], self.regions, *self.region_size)

    @cached_property
    def i(self) -> np.ndarray:
        return self._resampled("i")

    @cached_property
    def q(self) -> np.ndarray:
        return self._resampled("q")

    @cached_property
    def u(self) -> np.ndarray:
        return self._resampled("u")

    @cached_property
    def p(self) -> np.ndarray:
        """sqrt(Q^2 + U^2), over the noise or over I."""
        strength = np.sqrt(self.q * self.q + self.u * self.u)
        if self.noise is not None:
            return strength
        return strength / np.maximum(self.i, strength + TINY)

    @cached_property
    def phi(self) -> np.ndarray:
        """The angle of polarisation in degrees, from 0 to 180: the thesis's φ'."""
        return cv2.phase(self.q, self.u, angleInDegrees=True) * np.float32(0.5)


class SheetDescriptor(Descriptor):
    """The base of the thesis's descriptors."""

    margin_px: ClassVar[int] = 0  # how far it reads around a window, in the sheet

    units: Literal["noise", "thesis"] = Field(
        "noise",
        description="`noise`: Q, U and P in units of the picture's noise, which no gain or offset "
        "changes. `thesis`: Q and U in counts, and P as the degree of polarisation.",
    )

    needs_polarisation = True

    def describe_sheet(self, sheet: Sheet) -> np.ndarray:
        raise NotImplementedError

    def describe(self, planes: Planes, boxes: np.ndarray) -> np.ndarray:
        source, noise = {"i": as_float(planes.i)}, None
        if self.needs_polarisation:
            assert planes.q is not None and planes.u is not None
            if self.units == "noise":
                if planes.noise is None:
                    raise InputError("with `units: noise`, the planes need their `noise`")
                noise = float(np.median(planes.noise))
            gain = np.float32(1 / noise if noise else 1)
            weight = gain if planes.valid is None else gain * (planes.valid > 0)
            source |= {"q": as_float(planes.q * weight), "u": as_float(planes.u * weight)}
        rows, features = [], []
        for part, *layout in _layouts(boxes, self.margin_px):
            rows.append(part)
            features.append(self.describe_sheet(Sheet(source, noise, *layout)))
        return np.vstack(features)[np.argsort(np.concatenate(rows))]


def _layouts(boxes: np.ndarray, margin_px: int) -> Iterator[tuple]:
    """Yield rows of `boxes`, and the regions, region size and corners of their sheet."""
    steps = np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-3) / SIDE
    padded = SIDE + 2 * margin_px
    alone = np.ones(len(boxes), bool)
    keys = np.round(steps * 1e6) @ (1, 1e9)  # one number for each size of window
    _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
    for index in np.flatnonzero(counts >= MIN_WINDOWS_TO_SHARE):
        rows = np.flatnonzero(group == index)
        step = steps[rows[0]]
        origin = boxes[rows, :2].min(axis=0) - margin_px * step
        places = (boxes[rows, :2] - origin) / step
        corners = np.round(places).astype(np.int64)
        size = corners.max(axis=0) + SIDE + margin_px
        if np.abs(places - corners).max() < 1e-6 and size.prod() < len(rows) * padded**2:
            alone[rows] = False
            region = np.array([[*origin, *(origin + size * step)]])
            yield rows, region, (int(size[0]), int(size[1])), corners
    rest = np.flatnonzero(alone)
    for start in range(0, len(rest), STACKED_WINDOWS):
        rows = rest[start : start + STACKED_WINDOWS]
        regions = boxes[rows] + margin_px * np.hstack([-steps[rows], steps[rows]])
        corners = np.outer(np.arange(len(rows), dtype=np.int64), (0, padded)) + margin_px
        yield rows, regions, (padded, padded), corners
