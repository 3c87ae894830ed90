"""The histogram of polarisation angle (thesis, Algorithm 5.4)."""

import numpy as np
from pydantic import Field

from polar_vehicle_detection.recognition.descriptors.histograms import (
    angle_bins,
    block_normalised,
    shared_histograms,
)
from polar_vehicle_detection.recognition.descriptors.sheets import Sheet, SheetDescriptor


class AngleHistogram(SheetDescriptor):
    """The histogram of polarisation angle, weighted by P."""

    kernel = "linear"

    cells: int = Field(3, ge=1, le=10, description="Cells along each side of the window.")
    bins: int = Field(9, ge=2, le=36, description="Angles in a half turn.")

    def describe_sheet(self, sheet: Sheet) -> np.ndarray:
        bins = angle_bins(sheet.phi, self.bins)
        return block_normalised(
            shared_histograms(bins, sheet.p, sheet.corners, self.bins, self.cells)
        )
