"""Which analyser sits where in the 2x2 cell, and what each one measures."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator

from polar_vehicle_detection.errors import InputError

ANGLES_DEG = (0, 45, 90, 135)


def checked_layout(layout: Any) -> tuple[int, ...]:
    """Return the four angles, row by row, from a sequence, a 2x2 array or text like 90,45,135,0."""
    try:
        parts = (
            layout.strip("[]() ").replace(",", " ").split() if isinstance(layout, str) else layout
        )
        angles = [angle % 180 for angle in np.asarray(parts, float).ravel().tolist()]
    except (TypeError, ValueError):
        angles = []
    if sorted(angles) != list(ANGLES_DEG):
        raise InputError(
            "a layout lists the angles 0, 45, 90 and 135 once each, row by row "
            f"(Sony's is 90,45,135,0), not {layout}"
        )
    return tuple(int(angle) for angle in angles)


Layout = Annotated[tuple[int, int, int, int], BeforeValidator(checked_layout)]


def analyser_response(
    angles_deg: Sequence[float] | np.ndarray, modulation: ArrayLike = 1.0
) -> np.ndarray:
    """Return a row (a, b) for each analyser, which reads (I + a Q + b U) / 2.

    a = m cos(2 angle) and b = m sin(2 angle), where the modulation m is 1 for an ideal one.
    """
    doubled = 2 * np.radians(angles_deg)
    return np.round(np.stack([np.cos(doubled), np.sin(doubled)]) * np.asarray(modulation), 12).T
