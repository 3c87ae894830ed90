"""The polarimetric histogram with centres of mass (thesis, 5.5)."""

import numpy as np
from pydantic import Field

from polar_vehicle_detection.recognition.descriptors.histograms import (
    angle_bins,
    weighted_histograms,
)
from polar_vehicle_detection.recognition.descriptors.polar_histogram import p_phi_counts
from polar_vehicle_detection.recognition.descriptors.sheets import (
    SIDE,
    TINY,
    Sheet,
    SheetDescriptor,
)

MOMENTS = np.array([np.ones(SIDE), np.arange(SIDE) / SIDE])


class CentresOfMass(SheetDescriptor):
    """The polarimetric histogram, and each angle's centre of mass: sum(P r) / sum(P)."""

    kernel = "linear"

    bins: int = Field(10, ge=2, le=20, description="Bins of P, and of the angle.")

    def describe_sheet(self, sheet: Sheet) -> np.ndarray:
        counts = p_phi_counts(sheet, self.units, self.bins, 1).reshape(-1, self.bins, self.bins)
        counts /= np.linalg.norm(counts, axis=(1, 2), keepdims=True) + TINY
        angles = angle_bins(sheet.phi, self.bins, -90)
        moments = weighted_histograms(angles, sheet.p, sheet.corners, self.bins, MOMENTS)
        # An angle that no pixel has is put in the middle.
        x, y = ((moments[:, j, 1 - j] + TINY / 2) / (moments[:, 0, 0] + TINY) for j in (0, 1))
        return np.dstack([counts, x, y]).reshape(len(counts), -1)
