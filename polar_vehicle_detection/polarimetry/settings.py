"""Settings of the Stokes stage."""

from typing import Literal

from pydantic import Field

from polar_vehicle_detection.settings import Settings

Format = Literal["mosaic", "angles", "stokes"]


class StokesSettings(Settings):
    """Settings of the Stokes stage."""

    method: Literal["adaptive", "thesis"] = Field(
        default="adaptive",
        description="`adaptive`: full resolution, with noise and edge leakage smoothed away. "
        "`thesis`: one value for each 2x2 cell (Algorithm 3.1).",
    )
    smoothing_passes: int = Field(
        default=3,
        ge=0,
        le=3,
        description="`adaptive`: each pass doubles the reach of the smoothing.",
    )
    repair_pixels: bool = Field(
        default=True,
        description="Find dead, hot and flickering pixels in each frame, and fill them in.",
    )
    balance_analysers: bool = Field(
        default=True,
        description="`adaptive`, without a calibration: if the four analysers prove to differ in "
        "gain or offset, remove the false polarisation that this spreads over the whole scene.",
    )
    saturation_counts: float | None = Field(
        default=None,
        gt=0,
        description="Readings from here up are clipped. By default, the full scale of a converter "
        "of 8 to 16 bits is recognised.",
    )
