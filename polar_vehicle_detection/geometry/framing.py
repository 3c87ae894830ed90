"""A crop, flip and rotation of a sensor's picture, and what they do to all that describes it."""

from dataclasses import dataclass, replace

import numpy as np

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Intrinsics

Region = tuple[int, int, int, int]  # x, y, width, height
# OpenCV's distortion coefficients that pair up as vectors in the picture: tangential, thin prism.
VECTOR_TERMS = ([3, 2], [8, 10], [9, 11])
FIRST_TILT_TERM = 12


@dataclass(frozen=True)
class Framing:
    """First the crop, then the mirror, then the turns."""

    region: Region | None = None
    mirror: bool = False  # left for right
    quarter_turns: int = 0  # anticlockwise

    def region_in(self, size: tuple[int, int]) -> Region:
        x, y, width, height = self.region or (0, 0, *size)
        if x + width > size[0] or y + height > size[1]:
            raise InputError(
                "the region {} does not fit in {}x{}".format([x, y, width, height], *size)
            )
        return x, y, width, height

    def turn(self, cropped: np.ndarray) -> np.ndarray:
        mirrored = cropped[:, ::-1] if self.mirror else cropped
        return np.ascontiguousarray(np.rot90(mirrored, self.quarter_turns))

    def picture(self, whole: np.ndarray) -> np.ndarray:
        x, y, width, height = self.region_in((whole.shape[1], whole.shape[0]))
        return self.turn(whole[y : y + height, x : x + width])

    def cell(self, values: np.ndarray | tuple[int, ...]) -> np.ndarray:
        """Reorder a value for each pixel of the 2x2 cell. The region's sides are even."""
        x, y, *_ = self.region or (0, 0)
        return self.turn(np.roll(np.reshape(values, (2, 2)), (y, x), (0, 1))).ravel()

    def angles_deg(self, cell_angles_deg: np.ndarray | tuple[int, ...]) -> np.ndarray:
        """The analysers move with their pixels, and also turn with the picture."""
        angles = self.cell(cell_angles_deg)
        return ((-angles if self.mirror else angles) + 90 * self.quarter_turns) % 180

    def lens(self, whole: Intrinsics) -> Intrinsics:
        if self == Framing():
            return whole
        if whole.size is None:
            raise InputError("to crop or turn a lens calibration, it must give the image's size")
        x, y, width, height = self.region_in(whole.size)
        quarter_turn, mirror = np.array([[0, 1], [-1, 0]]), np.diag([-1 if self.mirror else 1, 1])
        axes = np.linalg.matrix_power(quarter_turn, self.quarter_turns) @ mirror
        size = abs(axes) @ (width, height)
        from_middle = (whole.cx - x - (width - 1) / 2, whole.cy - y - (height - 1) / 2)
        cx, cy = (axes @ from_middle + (size - 1) / 2).tolist()
        fx, fy = (abs(axes) @ (whole.fx, whole.fy)).tolist()
        terms = np.array(whole.distortion)
        if terms[FIRST_TILT_TERM:].any() and (self.mirror or self.quarter_turns):
            raise InputError("a lens calibration with a tilted sensor cannot be flipped or rotated")
        for pair in VECTOR_TERMS:
            if not whole.fisheye and max(pair) < len(terms):
                terms[pair] = axes @ terms[pair]
        return replace(
            whole,
            size=(int(size[0]), int(size[1])),
            fx=fx,
            fy=fy,
            cx=cx,
            cy=cy,
            distortion=tuple(terms.tolist()),
        )
