"""Signs that a mosaic is not as the camera made it, or that its layout is not as given.

Each test needs evidence of the fault, since a scene with no polarisation is no fault.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy import fft, ndimage

from polar_vehicle_detection.compiled.vector.stokes.cells import PATTERNS
from polar_vehicle_detection.polarimetry.layout import analyser_response

MIN_SIDE_PX, MAX_SIDE_PX = 128, 512
BLOCK_PX, BAND_PX = 8, 16
MAX_BLOCK_RATIO = 0.94
LOST_DETAIL = 0.5  # counts; what a codec drops comes back as rounding noise, which is mostly less
MIN_TONE, TONE_OVER_MOSAIC = 12.0, 4.0
MIN_MOSAIC_TONE = 5.0
MIN_CARRIER_RATIO = 3.0
MIN_ROAD_SPREADS = 2.0
LOW_PASS = np.array([1, 4, 6, 4, 1], np.float32) / 16
HIGH_PASS = LOW_PASS * np.array([1, -1, 1, -1, 1], np.float32)
CARRIERS = PATTERNS[1:]


def is_compressed(mosaic: np.ndarray) -> bool:
    """A codec drops fine detail within its own blocks, but not across their borders."""
    if mosaic.dtype != np.uint8:
        return False
    middle = _middle(mosaic)

    def fine_detail(shift_px: int) -> float:
        rows, columns = (np.subtract(middle.shape, shift_px) // BLOCK_PX).tolist()
        blocks = middle[shift_px:, shift_px:][: rows * BLOCK_PX, : columns * BLOCK_PX]
        blocks = blocks.reshape(rows, BLOCK_PX, columns, BLOCK_PX)
        terms = fft.dctn(blocks, axes=(1, 3), norm="ortho")[:, 4:7, :, 4:7]
        return float(abs(terms).clip(max=LOST_DETAIL).mean())

    # An odd shift, as video also has blocks of half the size.
    return fine_detail(0) < MAX_BLOCK_RATIO * fine_detail(3)


def is_resized(mosaic: np.ndarray) -> bool:
    """The pattern that should alternate from pixel to pixel has some other period."""
    return any(other > max(MIN_TONE, TONE_OVER_MOSAIC * own) for own, other in _tones(mosaic))


def is_mosaic(picture: np.ndarray) -> bool:
    """Both ways, as a plain sensor's odd and even columns may differ too."""
    is_large = min(picture.shape) >= MIN_SIDE_PX
    return is_large and all(own > MIN_MOSAIC_TONE for own, _ in _tones(picture))


def _tones(mosaic: np.ndarray) -> Iterator[tuple[float, float]]:
    """Across, then down: how far a period of two pixels stands out, and any other period."""
    middle = _middle(mosaic)
    for picture in (middle, middle.T):
        steps = np.diff(picture, axis=1, prepend=picture[:, :1])
        limit = np.percentile(abs(steps[::8]), 98)  # against dead pixels
        bands = steps.clip(-limit, limit).reshape(-1, BAND_PX, steps.shape[1]).mean(axis=1)
        power = abs(fft.rfft(bands * np.hanning(bands.shape[1]))) ** 2
        # A geometric mean, so that a fence in a few bands counts for little.
        spectrum = np.exp(np.log(power + 1e-12).mean(axis=0))
        peaks = spectrum / ndimage.median_filter(spectrum, 31, mode="mirror")
        yield peaks[-2:].max(), peaks[len(peaks) // 6 : -3].max()


class Carriers:
    """The strength of each of the cell's patterns, across the picture."""

    def __init__(self, mosaic: np.ndarray) -> None:
        picture = np.nan_to_num(mosaic.astype(np.float32))
        low, high = LOW_PASS, HIGH_PASS
        planes = [
            cv2.medianBlur(cv2.sepFilter2D(picture, -1, across, down)[::2, ::2].copy(), 5)[::4, ::4]
            for across, down in ((low, low), (high, low), (low, high), (high, high))
        ]
        self._planes = np.array(planes[1:])
        # Analysers of unequal gain copy the intensity onto every carrier.
        basis = np.column_stack([planes[0].ravel() - planes[0].mean(), np.ones(planes[0].size)])
        values = self._planes.reshape(3, -1).T
        rest = values - basis @ np.linalg.lstsq(basis, values, rcond=None)[0]
        self._rest = rest.T.reshape(self._planes.shape)
        self._spreads = np.subtract(*np.percentile(rest, [90, 10], axis=0))

    def contradict(self, layout: Sequence[int]) -> bool:
        """As i0 + i90 = i45 + i135 in any light, the layout says which carrier must be empty."""
        empty = abs(CARRIERS @ analyser_response(layout)).sum(axis=1).argmin()
        return bool(self._spreads[empty] > MIN_CARRIER_RATIO * self._spreads.min() > 0)

    def road_angle_deg(self, layout: Sequence[int]) -> float | None:
        """Return the angle of polarisation at the bottom of the picture, if it has a clear one.

        It must also show against the top of the picture, with the intensity's share taken out.
        That rules out the false polarisation of analysers with unequal offsets or gains.
        """
        _, rows, columns = self._planes.shape
        road, top = np.s_[:, -rows // 4 :, columns // 4 : -columns // 4], np.s_[:, : rows // 3]
        to_stokes = CARRIERS @ analyser_response(layout) @ (0.5, 0.5j)
        alone, rest_of_road, rest_of_top = (
            np.median(part, axis=(1, 2)) @ to_stokes
            for part in (self._planes[road], self._rest[road], self._rest[top])
        )
        against_top = rest_of_road - rest_of_top
        is_clear = min(abs(alone), abs(against_top)) > MIN_ROAD_SPREADS * self._spreads.min()
        if not is_clear or abs(np.angle(alone / against_top, deg=True)) > 30:
            return None
        return float(np.angle(alone, deg=True) / 2)


def _middle(mosaic: np.ndarray) -> np.ndarray:
    """Whole bands, on a codec's grid."""
    height, width = (min(side, MAX_SIDE_PX) // BAND_PX * BAND_PX for side in mosaic.shape)
    y, x = (np.subtract(mosaic.shape, (height, width)) // 2 // BAND_PX * BAND_PX).tolist()
    return np.nan_to_num(mosaic[y : y + height, x : x + width].astype(np.float32))
