"""Frames that decode well, but show no scene: a covered lens, swapped bytes, a stalled camera."""

from functools import cache

import cv2
import numpy as np

from polar_vehicle_detection.stamped import NS_PER_S

# Swapping a scene's bytes multiplies the steps between neighbours by up to 256.
MIN_GAIN_OF_SWAPPING = 4
SAMPLED_ROWS = 16
# A frame is averaged down to about this many blocks across, in which noise is small.
BLOCKS = 64
MIN_SIDE_PX = 64  # a smaller frame has too few blocks to measure its noise
# A polynomial of this degree follows vignetting and a lens's own reflection, but no object.
SHADING_DEGREE = 8
MIN_NOISE_OF_SHADING = 0.004  # what the polynomial leaves of them
MIN_NOISE_IN_COUNTS = 0.3  # what rounding to whole counts leaves
# Noise alone stays under 5 sigma in so few blocks. Compression and denoising add to that.
MAX_NOISE_PEAK = 9.0
MAD_PER_SIGMA = 0.6745
# A 9 Hz core holds each picture for 0.11 s, and a shutter closes for 0.3 s or more.
MAX_HOLD_NS = NS_PER_S // 4
MAX_COPIES = 7  # of one picture, from a 9 Hz core that sends at 60 Hz


def in_byte_order(pixels: np.ndarray, byte_order: str) -> np.ndarray:
    return pixels.byteswap() if byte_order == "swapped" and pixels.dtype == np.uint16 else pixels


def are_bytes_swapped(pixels: np.ndarray) -> bool:
    """Say whether the picture would be far smoother with each pixel's two bytes exchanged."""
    if pixels.dtype != np.uint16 or pixels.shape[1] < MIN_SIDE_PX:
        return False
    # Every second column, as a mosaic's neighbours differ by design.
    rows = pixels[len(pixels) // (2 * SAMPLED_ROWS) :: max(len(pixels) // SAMPLED_ROWS, 1), ::2]
    given, swapped = (
        abs(np.diff(r.astype(np.int32), axis=1)).mean() for r in (rows, rows.byteswap())
    )
    if given <= MIN_GAIN_OF_SWAPPING * swapped:
        return False
    # With one byte constant, as in 8 bits shifted up, the picture is the same either way.
    low, high = np.percentile(rows & 0xFF, (1, 99))
    return bool(low < high)


def is_covered(pixels: np.ndarray) -> bool:
    """Say whether a grey frame holds nothing but noise, stripes and smooth shading."""
    if min(pixels.shape) < MIN_SIDE_PX:
        return False
    if pixels.dtype.kind == "f" and not np.isfinite(pixels.sum()):
        pixels = np.nan_to_num(
            pixels, nan=float(np.nanmean(pixels))
        )  # a polarimeter's missing ones
    # A few of the pixels settle nearly every frame. The stride is even, to suit a mosaic.
    stride = 2 * max(max(pixels.shape) // (4 * BLOCKS), 1)
    sample = pixels[::stride, ::stride]
    if min(sample.shape) >= MIN_SIDE_PX // 2 and scene_contrast(sample) > 2 * MAX_NOISE_PEAK:
        return False
    return scene_contrast(pixels) < MAX_NOISE_PEAK


def scene_contrast(pixels: np.ndarray) -> float:
    """Return the strongest feature that is no stripe or shading, in sigmas of the frame's noise."""
    side = 2 * max(min(max(pixels.shape) // (2 * BLOCKS), min(pixels.shape) // 32), 1)
    rows, columns = (length // side for length in pixels.shape)
    repaired = cv2.medianBlur(np.ascontiguousarray(pixels[: rows * side, : columns * side]), 3)
    blocks = cv2.resize(repaired.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
    blocks -= blocks.mean()
    down, across = _polynomials(rows), _polynomials(columns)
    shading = down @ (down.T @ blocks @ across) @ across.T
    rest = blocks - shading
    rest -= rest.mean(axis=0)
    rest -= rest.mean(axis=1, keepdims=True)
    rounding = MIN_NOISE_IN_COUNTS if pixels.dtype.kind == "u" else 0
    floor = max(MIN_NOISE_OF_SHADING * np.ptp(shading), rounding)
    detail = rest[:-1:2, :-1:2] - rest[1::2, :-1:2] - rest[:-1:2, 1::2] + rest[1::2, 1::2]
    sigma = max(_robust_sigma(detail) / 2, floor)
    # Averaging nine blocks divides noise by three, and keeps a large, faint object.
    peak = max(abs(rest).max(), 3 * abs(cv2.blur(rest, (3, 3))[1:-1, 1:-1]).max())
    # A level horizon is one step among the rows, where stripes are many.
    steps = np.diff(blocks.mean(axis=1))
    smooth = _polynomials(rows - 1)
    steps -= smooth @ (smooth.T @ steps)
    return float(max(peak / sigma, abs(steps).max() / max(_robust_sigma(steps), sigma)))


def _robust_sigma(values: np.ndarray) -> float:
    return float(np.median(abs(values))) / MAD_PER_SIGMA + 1e-30


@cache
def _polynomials(length: int) -> np.ndarray:
    """Return an orthonormal basis of the smooth functions along one side."""
    powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, length), SHADING_DEGREE)
    return np.linalg.qr(powers)[0].astype(np.float32)


class StallWatch:
    """Tells the copies that a slow core sends by design from a picture that has frozen."""

    def __init__(self) -> None:
        self._new_ns, self._copies, self._limit_ns = 0, 0, MAX_HOLD_NS

    def new_picture(self, stamp_ns: int) -> None:
        # A slower replay, or a guessed rate, stretches the holds. The last one shows by how much.
        held_ns = stamp_ns - self._new_ns if 0 < self._copies <= MAX_COPIES else 0
        self._new_ns, self._copies, self._limit_ns = stamp_ns, 0, max(MAX_HOLD_NS, 3 * held_ns // 2)

    def is_stalled(self, stamp_ns: int) -> bool:
        """Count a copy of the last picture."""
        self._copies += 1
        return not 0 <= stamp_ns - self._new_ns <= self._limit_ns
