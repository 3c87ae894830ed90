"""The paper's histogram of oriented gradients (2.2.2)."""

import cv2
import numpy as np
from pydantic import Field

from polar_vehicle_detection.recognition.descriptors.base import Descriptor
from polar_vehicle_detection.recognition.descriptors.resampling import as_float, stretched_bytes
from polar_vehicle_detection.recognition.windows import Planes

SIZE = np.array([64, 128])


class PaperHog(Descriptor):
    """The paper's HOG: 3780 values from a window of 64x128."""

    pad_to_square: bool = Field(
        True, description="Pad with zeros, as published. Turn it off for crops that were squashed."
    )

    def describe(self, planes: Planes, boxes: np.ndarray) -> np.ndarray:
        plane, hog, rows = as_float(planes.i), cv2.HOGDescriptor(), []
        for box in boxes:
            sides = np.maximum(box[2:] - box[:2], 1e-3)
            shares = sides / sides.max() if self.pad_to_square else 1
            width, height = size = np.maximum(np.round(SIZE * shares), 1).astype(int)
            left, top = (SIZE - size) // 2
            window = np.zeros(SIZE[::-1], np.uint8)
            window[top : top + height, left : left + width] = stretched_bytes(plane, box, *size)
            rows.append(np.ravel(hog.compute(window)))
        return np.array(rows)
