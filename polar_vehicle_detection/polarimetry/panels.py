"""Pictures of I, DoLP, AoLP and false colour for people to read, each with its legend and unit."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from polar_vehicle_detection.polarimetry import pictures
from polar_vehicle_detection.stamped import StokesFrame

COUNTS, RADIANCE = "counts", "W/(m2 sr)"
LEGEND_HEIGHT_PX, MARGIN_PX, MIN_WIDTH_PX = 52, 10, 320
MAX_ASPECT = 2.5  # a wider picture is fitted by its width
BACKGROUND, INK, NO_VALUE = (28, 28, 28), (235, 235, 235), (96, 96, 96)
FONT, FONT_SCALE = cv2.FONT_HERSHEY_SIMPLEX, 0.42
# Under this many sigmas of noise, the angle of polarisation is uncertain by over 10 degrees.
MIN_ANGLE_SIGMAS = 3.0
ROUND_NUMBERS = np.outer(10.0 ** np.arange(-6, 0), (1.2, 2, 3, 4, 6, 8, 10)).ravel()
ANGLE_TICKS = ("-90", "-45", "0", "45", "90")


class Panels:
    """Each of the four methods returns a picture of `size`, and the legend to go under it."""

    def __init__(self, stokes: StokesFrame, size: tuple[int, int], unit: str = COUNTS) -> None:
        def resized(plane: np.ndarray) -> np.ndarray:
            return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)

        i, q, u, noise = map(resized, (stokes.i, stokes.q, stokes.u, stokes.noise))
        valid = resized((stokes.valid > 0) * np.uint8(255)) == 255
        self._stokes, self._unit = StokesFrame(stokes.stamp_ns, i, q, u, valid, noise), unit
        self.legend_width_px = size[0]

    @cached_property
    def _dolp_and_aolp(self) -> tuple[np.ndarray, np.ndarray]:
        return pictures.dolp_and_aolp(self._stokes)

    @cached_property
    def top_dolp(self) -> float:
        """The end of the scale of DoLP: a round number. It may be set."""
        wanted = pictures.usual_top_dolp(self._stokes, self._dolp_and_aolp[0])
        return float(ROUND_NUMBERS[np.searchsorted(ROUND_NUMBERS[:-1], wanted)])

    def intensity(self) -> tuple[np.ndarray, np.ndarray]:
        # A cold sky takes most of a thermal frame's range, so the scale is partly equalised.
        quantiles = np.percentile(self._stokes.i[::4, ::4], (0.5, 25, 50, 75, 99.5))
        levels = 0.7 * quantiles + 0.3 * np.linspace(quantiles[0], quantiles[-1], 5)
        grey = np.interp(self._stokes.i, levels, np.linspace(0, 255, 5)).astype(np.uint8)
        ticks = [f"{level:.4g}" if abs(level) < 1000 else f"{level:.0f}" for level in levels]
        legend = self._legend(f"Intensity I [{self._unit}]", _ramp(), ticks)
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), legend

    def dolp(self) -> tuple[np.ndarray, np.ndarray]:
        levels = cv2.convertScaleAbs(self._dolp_and_aolp[0], alpha=255 / self.top_dolp)
        picture, bar = (cv2.applyColorMap(x, cv2.COLORMAP_INFERNO) for x in (levels, _ramp()))
        picture[~self._stokes.valid] = NO_VALUE
        ticks = [f"{100 * level:.3g}" for level in np.linspace(0, self.top_dolp, 5)]
        return picture, self._legend("Degree, DoLP [%]; grey: invalid", bar, ticks)

    def aolp(self) -> tuple[np.ndarray, np.ndarray]:
        stokes, angle = self._stokes, self._dolp_and_aolp[1]
        picture = pictures.colours(np.ones_like(angle), angle)
        is_clear = cv2.magnitude(stokes.q, stokes.u) > MIN_ANGLE_SIGMAS * stokes.noise
        picture[~(stokes.valid & is_clear)] = NO_VALUE
        title = "Angle, AoLP [deg]; grey: lost in noise"
        return picture, self._legend(title, _wheel(np.ones(1)), ANGLE_TICKS)

    def false_color(self) -> tuple[np.ndarray, np.ndarray]:
        degree, angle = self._dolp_and_aolp
        title = f"Hue: AoLP [deg]; brightness: DoLP 0-{100 * self.top_dolp:.3g}%"
        legend = self._legend(title, _wheel(np.linspace(1, 0.2, 8)), ANGLE_TICKS)
        return pictures.colours(degree / self.top_dolp, angle), legend

    def _legend(self, title: str, bar: np.ndarray, ticks: Sequence[str]) -> np.ndarray:
        width = max(self.legend_width_px, MIN_WIDTH_PX)
        legend = np.full((LEGEND_HEIGHT_PX, width, 3), BACKGROUND, np.uint8)
        span = width - 2 * MARGIN_PX
        legend[20:32, MARGIN_PX:-MARGIN_PX] = np.atleast_3d(cv2.resize(bar, (span, 12)))
        cv2.putText(legend, title, (MARGIN_PX, 14), FONT, FONT_SCALE, INK, 1, cv2.LINE_AA)
        for share, text in zip(np.linspace(0, 1, len(ticks)), ticks, strict=True):
            x = MARGIN_PX + round(share * (span - 1))
            left = x - round(share * cv2.getTextSize(text, FONT, FONT_SCALE, 1)[0][0])
            legend[32:36, x] = INK
            cv2.putText(legend, text, (left, 47), FONT, FONT_SCALE, INK, 1, cv2.LINE_AA)
        return legend


def sheet(stokes: StokesFrame, height_px: int, unit: str = COUNTS) -> np.ndarray:
    """Return all four panels, two by two, as BGR. Each picture is at most `height_px` high."""
    width, height = stokes.size
    scale = height_px / max(height, width / MAX_ASPECT)
    panels = Panels(stokes, (max(round(width * scale), 1), max(round(height * scale), 1)), unit)
    tiles = []
    for picture, legend in (panels.intensity(), panels.dolp(), panels.aolp(), panels.false_color()):
        spare = legend.shape[1] - picture.shape[1]
        picture = cv2.copyMakeBorder(picture, 0, 0, 0, spare, cv2.BORDER_CONSTANT, value=BACKGROUND)
        tiles.append(np.vstack([picture, legend]))
    return np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])


def _ramp() -> np.ndarray:
    return np.arange(256, dtype=np.uint8)[None]


def _wheel(brightnesses: np.ndarray) -> np.ndarray:
    angle, brightness = np.meshgrid(np.linspace(-np.pi / 2, np.pi / 2, 181), brightnesses)
    return pictures.colours(brightness, angle)
