"""The polarimetric histogram (thesis, Algorithm 5.5)."""

from typing import Literal

import numpy as np
from pydantic import Field

from polar_vehicle_detection.recognition.descriptors.histograms import (
    angle_bins,
    block_normalised,
    cell_histograms,
)
from polar_vehicle_detection.recognition.descriptors.sheets import Sheet, SheetDescriptor

# For each kind of units. Pixels outside a range are not counted.
P_RANGE = {"thesis": (0.001, 0.03), "noise": (1.0, 30.0)}
Q_U_RANGE = {"thesis": (-50.0, 50.0), "noise": (-20.0, 20.0)}


class PolarHistogram(SheetDescriptor):
    """The polarimetric histogram, over P and the angle, or over Q and U."""

    kernel = "linear"

    over: Literal["p-phi", "q-u"] = Field("p-phi", description="Its two axes: p-phi or q-u.")
    cells: int = Field(1, ge=1, le=6, description="Cells along each side of the window.")
    bins: int = Field(10, ge=2, le=20, description="Bins along each axis.")

    def describe_sheet(self, sheet: Sheet) -> np.ndarray:
        if self.over == "p-phi":
            return block_normalised(p_phi_counts(sheet, self.units, self.bins, self.cells))
        (first, q_inside), (second, u_inside) = (
            _bins(plane, *Q_U_RANGE[self.units], self.bins) for plane in (sheet.q, sheet.u)
        )
        counts = _counts(sheet, first, second, q_inside & u_inside, self.bins, self.cells)
        return block_normalised(counts)


def p_phi_counts(sheet: Sheet, units: str, bins: int, cells: int) -> np.ndarray:
    """Return (N, cells, cells, bins * bins): for each angle from -90 degrees, the bins of P."""
    strength, inside = _bins(sheet.p, *P_RANGE[units], bins)
    return _counts(sheet, angle_bins(sheet.phi, bins, -90), strength, inside, bins, cells)


def _bins(plane: np.ndarray, low: float, high: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    places = (plane - np.float32(low)) * np.float32(count / (high - low))
    return np.clip(places, 0, count - 1).astype(np.uint16), (places >= 0) & (places < count)


def _counts(
    sheet: Sheet, first: np.ndarray, second: np.ndarray, inside: np.ndarray, bins: int, cells: int
) -> np.ndarray:
    joint = first * np.uint16(bins) + second
    return cell_histograms(joint, inside.astype(np.float32), sheet.corners, bins * bins, cells)
