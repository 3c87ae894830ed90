"""The thesis's histogram descriptors (chapter 5), and our combination of them."""

from typing import Literal

import cv2
import numpy as np
from pydantic import Field
from scipy import fft

from polar_vehicle_detection.recognition.descriptors.histograms import (
    angle_bins,
    block_normalised,
    cell_histograms,
    oriented_histograms,
    weighted_histograms,
)
from polar_vehicle_detection.recognition.descriptors.sheets import (
    SIDE,
    TINY,
    Sheet,
    SheetDescriptor,
)

# The polarimetric histogram's limits, for each kind of units. Pixels outside are not counted.
P_RANGE = {"thesis": (0.001, 0.03), "noise": (1.0, 30.0)}
Q_U_RANGE = {"thesis": (-50.0, 50.0), "noise": (-20.0, 20.0)}
MOMENTS = np.array([np.ones(SIDE), np.arange(SIDE) / SIDE], np.float32)  # orders 0 and 1
FINE_BINS_PER_BIN = 16  # so that few differences of angle are rounded into the wrong bin


class Hog(SheetDescriptor):
    """The histogram of oriented gradients (Algorithm 5.3), on I, Q, U, P or the angle."""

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
        return oriented_histograms(bins, magnitude, sheet.corners, self.bins, self.cells)


class AngleHistogram(SheetDescriptor):
    """The histogram of polarisation angle, weighted by P (Algorithm 5.4)."""

    kernel = "linear"

    cells: int = Field(3, ge=1, le=10, description="Cells along each side of the window.")
    bins: int = Field(9, ge=2, le=36, description="Angles in a half turn.")

    def describe_sheet(self, sheet: Sheet) -> np.ndarray:
        bins = angle_bins(sheet.phi, self.bins)
        return oriented_histograms(bins, sheet.p, sheet.corners, self.bins, self.cells)


class PolarHistogram(SheetDescriptor):
    """The polarimetric histogram (Algorithm 5.5), over P and the angle, or over Q and U."""

    kernel = "linear"

    over: Literal["p-phi", "q-u"] = Field("p-phi", description="Its two axes: p-phi or q-u.")
    cells: int = Field(1, ge=1, le=6, description="Cells along each side of the window.")
    bins: int = Field(10, ge=2, le=20, description="Bins along each axis.")

    def describe_sheet(self, sheet: Sheet) -> np.ndarray:
        return block_normalised(_joint_counts(sheet, self.over, self.units, self.bins, self.cells))


class CentresOfMass(SheetDescriptor):
    """The polarimetric histogram, and each angle's centre of mass, sum(P r) / sum(P) (5.5)."""

    kernel = "linear"

    bins: int = Field(10, ge=2, le=20, description="Bins of P, and of the angle.")

    def describe_sheet(self, sheet: Sheet) -> np.ndarray:
        counts = _joint_counts(sheet, "p-phi", self.units, self.bins, 1)
        counts = counts.reshape(-1, self.bins, self.bins)
        counts /= np.linalg.norm(counts, axis=(1, 2), keepdims=True) + TINY
        angles = angle_bins(sheet.phi, self.bins, -90)
        moments = weighted_histograms(angles, sheet.p, sheet.corners, self.bins, MOMENTS)
        # An angle that no pixel has is put in the middle.
        x, y = ((moments[:, j, 1 - j] + TINY / 2) / (moments[:, 0, 0] + TINY) for j in (0, 1))
        return np.dstack([counts, x, y]).reshape(len(counts), -1)


class AngleDifferences(SheetDescriptor):
    """The histogram of the differences in angle between all pairs of pixels (Algorithm 5.6).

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


class Combined(SheetDescriptor):
    """HOG on I, P and Q, joined with the histogram of polarisation angle."""

    margin_px = Hog.margin_px

    def describe_sheet(self, sheet: Sheet) -> np.ndarray:
        parts = Hog(cells=5), Hog(plane="p"), Hog(plane="q"), AngleHistogram(cells=4)
        return np.hstack([part.describe_sheet(sheet) for part in parts])


def _joint_counts(sheet: Sheet, over: str, units: str, bins: int, cells: int) -> np.ndarray:
    """Return (N, cells, cells, bins * bins): P's bins for each angle from -90, or U's for Q's."""
    if over == "p-phi":
        outer = angle_bins(sheet.phi, bins, -90)
        inner, inside = _bins(sheet.p, *P_RANGE[units], bins)
    else:
        outer, q_inside = _bins(sheet.q, *Q_U_RANGE[units], bins)
        inner, inside = _bins(sheet.u, *Q_U_RANGE[units], bins)
        inside &= q_inside
    joint = outer * np.uint16(bins) + inner
    return cell_histograms(joint, inside.astype(np.float32), sheet.corners, bins * bins, cells)


def _bins(plane: np.ndarray, low: float, high: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    places = (plane - np.float32(low)) * np.float32(count / (high - low))
    return np.clip(places, 0, count - 1).astype(np.uint16), (places >= 0) & (places < count)
