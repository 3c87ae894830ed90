"""The histogram of polarisation angle differences (thesis, Algorithm 5.6)."""

import numpy as np
from pydantic import Field
from scipy import fft

from polar_vehicle_detection.recognition.descriptors.histograms import angle_bins, cell_histograms
from polar_vehicle_detection.recognition.descriptors.sheets import Sheet, SheetDescriptor

FINE_BINS_PER_BIN = 16


class AngleDifferences(SheetDescriptor):
    """The histogram of the differences in angle between all pairs of pixels.

    h(d) = sum of P_i P_j over the pairs that differ by d. That is the circular autocorrelation of
    a fine histogram of angles, so it takes one pass over the pixels, not one over the pairs.
    """

    kernel = "linear"

    bins: int = Field(16, ge=2, le=90, description="Differences from 0 to 90 degrees.")

    def describe_sheet(self, sheet: Sheet) -> np.ndarray:
        count = 2 * self.bins * FINE_BINS_PER_BIN
        fine = cell_histograms(angle_bins(sheet.phi, count), sheet.p, sheet.corners, count, 1)
        spectrum = fft.rfft(fine.reshape(-1, count).astype(np.float64))
        lags = fft.irfft(spectrum.real**2 + spectrum.imag**2)[:, : count // 2 + 1]
        # A lag on the boundary between two bins belongs half to each.
        pairs = (lags[:, :-1] + lags[:, 1:]).reshape(len(lags), self.bins, -1).sum(axis=2)
        return pairs / np.maximum(np.linalg.norm(pairs, axis=1, keepdims=True), 1e-60)
