"""The small picture that the motion and foreground cues work on, and whether it shows anything."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from polar_vehicle_detection.geometry.flow import sample

BLANK = "the frame is blank"
DARK = "the frame is dark or shows only noise"
FROZEN = "the camera repeats one frame"
STARTING = "waiting for more frames"
# Pure noise spans 5.2 sigma between the quantiles used here.
MIN_SPAN_IN_SIGMAS = 8.0
# Compression wipes out the noise of flat areas, and leaves blotches a grey level or two deep.
MIN_NOISE_OF_SPAN = 1 / 2000
MIN_NOISE_IN_GREY_LEVELS = 0.8
MIN_GREY_LEVELS = 4  # fewer make a drawing, whose steps say nothing of its noise


@dataclass(frozen=True)
class View:
    """A shrunken frame, free of the camera's gain and offset."""

    pixels: np.ndarray  # float32, with median 0 and noise of about 1
    span: float  # from its darkest to its brightest, outliers aside
    clipped: float  # the share of it at its highest level


def shrunken_size(pixels: np.ndarray, wanted_pixels: int) -> tuple[int, int]:
    """Return the size nearest to `wanted_pixels` that a whole factor gives."""
    factor = max(1, round(math.sqrt(pixels.size / wanted_pixels)))
    return max(1, pixels.shape[1] // factor), max(1, pixels.shape[0] // factor)


def shrink(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    # Dropping the odd rows and columns keeps OpenCV on its fast path for whole factors.
    factor = pixels.shape[1] // size[0]
    whole = pixels[: size[1] * factor, : size[0] * factor].astype(np.float32)
    return cv2.resize(whole, size, interpolation=cv2.INTER_AREA) if factor > 1 else whole


def view_of(pixels: np.ndarray, size: tuple[int, int]) -> View | str:
    """Return the frame's view, or the reason why nothing can be seen in it."""
    small = shrink(pixels, size)
    levels = np.sort(sample(small), axis=None)
    low, middle, high = levels[(np.array([0.005, 0.5, 0.995]) * len(levels)).astype(int)]
    span = float(high - low) or float(np.ptp(small))
    if not span or min(size) < 2:
        return BLANK
    # The diagonal Haar coefficient ignores level and upright edges. Clipped areas give zeros.
    detail = np.abs(
        sample(small[1:, 1:])
        - sample(small[1:, :-1])
        - sample(small[:-1, 1:])
        + sample(small[:-1, :-1])
    )
    detail = np.sort(detail[detail > 1e-4 * span])
    noise = float(detail[len(detail) // 2]) / (2 * 0.6745) if len(detail) > 256 else 0.0
    rises = np.diff(np.sort(sample(pixels), axis=None))
    rises = rises[rises > 0]
    grey_level = float(rises.min()) if len(rises) >= MIN_GREY_LEVELS else 0.0
    noise = max(noise, MIN_NOISE_OF_SPAN * span, MIN_NOISE_IN_GREY_LEVELS * grey_level)
    if span < MIN_SPAN_IN_SIGMAS * noise:
        return DARK
    small -= middle
    small *= 1 / noise
    return View(small, span / noise, float(np.mean(levels == levels[-1])))


class RepeatWatch:
    """Notices the copies of one frame that a thermal camera sends while its shutter is closed."""

    def __init__(self) -> None:
        self._last = np.empty((0, 0))

    def repeats(self, pixels: np.ndarray) -> bool:
        last, self._last = self._last, pixels.copy()
        return np.array_equal(last[::16], pixels[::16]) and np.array_equal(last, pixels)
