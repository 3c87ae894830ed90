"""Stokes images of one frame, in one call."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from threading import get_ident

import cv2
import numpy as np
from numpy.typing import ArrayLike

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.polarimetry import panels, pictures
from polar_vehicle_detection.polarimetry.calibration.polarimeter import PolarimeterCalibration
from polar_vehicle_detection.polarimetry.layout import checked_layout
from polar_vehicle_detection.polarimetry.stage import Format, StokesSettings, StokesStage
from polar_vehicle_detection.stamped import Frame, StokesFrame

# What was measured, whereas the stage's default gives what best shows vehicles.
AS_MEASURED = StokesSettings(balance_analysers=False)
SHEET_HEIGHTS_PX = (256, 1024)  # of each picture: smaller ones are enlarged, and larger ones shrunk


@dataclass(frozen=True, repr=False)
class StokesImages(StokesFrame):
    """`i`, `q`, `u`, `valid` and `noise`, with `dolp` and `aolp` worked out when first read."""

    unit: str = panels.COUNTS  # of I, Q, U and the noise

    @cached_property
    def _pictures(self) -> tuple[np.ndarray, np.ndarray]:
        return pictures.dolp_and_aolp(self)

    @property
    def dolp(self) -> np.ndarray:
        """The degree of linear polarisation, 0 to 1, without noise's bias."""
        return self._pictures[0]

    @property
    def aolp(self) -> np.ndarray:
        """The angle of linear polarisation, in radians in [-pi/2, pi/2)."""
        return self._pictures[1]

    def draw(self) -> np.ndarray:
        """Return I, DoLP, AoLP and false colour, with their legends, as one 8-bit BGR picture."""
        return panels.sheet(self, int(np.clip(self.size[1], *SHEET_HEIGHTS_PX)), self.unit)

    def __repr__(self) -> str:
        text = "Stokes images of {}x{}, {:.1%} valid".format(*self.size, self.valid.mean())
        if not self.valid.any():
            return text
        i, dolp = np.median(self.i[self.valid]), self.dolp[self.valid]
        return (
            f"{text}: median I {i:.5g} {self.unit}; median DoLP {np.median(dolp):.2%}, "
            f"99th percentile {np.quantile(dolp, 0.99):.2%}"
        )

    def _repr_png_(self) -> bytes:
        return cv2.imencode(".png", self.draw())[1].tobytes()


@lru_cache(maxsize=4)
def _stage(
    settings: StokesSettings, layout: tuple[int, ...] | None, format: Format, thread: int
) -> StokesStage:
    """A stage keeps its working memory, so each thread has its own."""
    return StokesStage(settings, layout, None, format, warm_up=False)


def stokes(
    raw: ArrayLike,
    layout: Sequence[int] | str | None = None,
    *,
    format: Format = "mosaic",
    calibration: PolarimeterCalibration | None = None,
    settings: StokesSettings = AS_MEASURED,
) -> StokesImages:
    """Return the Stokes images of a mosaic, whose `layout` lists the 2x2 cell row by row.

    With `format` "angles" or "stokes", `raw` is a list of images, or has them as its last axis.
    """
    if format != "mosaic" and isinstance(raw, list | tuple):
        shapes = {np.shape(image) for image in raw}
        if len(shapes) != 1:
            raise InputError(f"the images must have one size, not {sorted(shapes)}")
        raw = np.stack(raw, axis=-1)
    if calibration is None:
        angles = None if layout is None else checked_layout(layout)
        stage = _stage(settings, angles, format, get_ident())
    else:
        stage = StokesStage(settings, layout, calibration, format, warm_up=False)
    return StokesImages(**vars(stage.process(Frame(0, np.asarray(raw)))), unit=stage.unit)
