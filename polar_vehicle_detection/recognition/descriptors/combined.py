"""Shape and polarisation together."""

import numpy as np

from polar_vehicle_detection.recognition.descriptors.angle_histogram import AngleHistogram
from polar_vehicle_detection.recognition.descriptors.hog import Hog
from polar_vehicle_detection.recognition.descriptors.sheets import Sheet, SheetDescriptor

PARTS = (Hog(cells=5), Hog(plane="p"), Hog(plane="q"), AngleHistogram(cells=4))


class Combined(SheetDescriptor):
    """HOG on I, P and Q, joined with the histogram of polarisation angle."""

    margin_px = Hog.margin_px

    def describe_sheet(self, sheet: Sheet) -> np.ndarray:
        return np.hstack([part.describe_sheet(sheet) for part in PARTS])
