"""The histogram of oriented gradients (thesis, Algorithm 5.3)."""

from typing import Literal

import cv2
import numpy as np
from pydantic import Field

from polar_vehicle_detection.recognition.descriptors.histograms import (
    angle_bins,
    block_normalised,
    shared_histograms,
)
from polar_vehicle_detection.recognition.descriptors.sheets import Sheet, SheetDescriptor


class Hog(SheetDescriptor):
    """The thesis's histogram of oriented gradients, on I, Q, U, P or the angle."""

    kernel = "linear"
    margin_px = 1

    plane: Literal["i", "q", "u", "p", "phi"] = Field("i", description="i, q, u, p or phi.")
    cells: int = Field(4, ge=1, le=10, description="Cells along each side of the window.")
    bins: int = Field(9, ge=2, le=36, description="Orientations in a half turn.")

    @property
    def needs_polarisation(self) -> bool:  # type: ignore[override]
        return self.plane != "i"

    def describe_sheet(self, sheet: Sheet) -> np.ndarray:
        plane = getattr(sheet, self.plane)
        if self.plane == "phi":  # from -90 to 90, as in the thesis
            plane = np.where(plane >= 90, plane - 180, plane)
        across, down = (cv2.Sobel(plane, -1, *order, ksize=1) for order in ((1, 0), (0, 1)))
        # A quarter of a bin keeps level and upright edges off the boundaries between bins.
        bins = angle_bins(cv2.phase(across, down, angleInDegrees=True), self.bins, -45 / self.bins)
        magnitude = np.sqrt(across * across + down * down)
        return block_normalised(
            shared_histograms(bins, magnitude, sheet.corners, self.bins, self.cells)
        )
