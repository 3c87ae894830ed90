"""How a file says that its picture is to be turned for showing."""

from typing import NamedTuple

import numpy as np


class Orientation(NamedTuple):
    """Rows and columns are swapped first, and then the result is mirrored."""

    transposed: bool = False
    left_for_right: bool = False
    top_for_bottom: bool = False

    @classmethod
    def of_exif(cls, tag: object) -> "Orientation":
        if not isinstance(tag, int) or not 1 <= tag <= 8:
            return cls()
        return cls(tag >= 5, tag in (2, 3, 6, 7), tag in (3, 4, 7, 8))

    @classmethod
    def of_display_matrix(cls, matrix: np.ndarray) -> "Orientation":
        """A video's 3x3 matrix shows the stored (x, y) at (a x + c y, b x + d y)."""
        (a, b), (c, d) = matrix.reshape(3, 3)[:2, :2].tolist()
        return cls(False, a < 0, d < 0) if abs(a) >= abs(b) else cls(True, c < 0, b < 0)

    def shown(self, stored: np.ndarray) -> np.ndarray:
        pixels = stored.swapaxes(0, 1) if self.transposed else stored
        down, across = (-1 if flag else 1 for flag in (self.top_for_bottom, self.left_for_right))
        return np.ascontiguousarray(pixels[::down, ::across])
