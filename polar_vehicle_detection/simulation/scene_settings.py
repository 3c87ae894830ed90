"""All that describes a simulated scene. The same settings always give the same frames."""

from typing import Annotated, Literal

from pydantic import Field

from polar_vehicle_detection.polarimetry.layout import Layout
from polar_vehicle_detection.settings import Settings

Condition = Literal["day", "night", "overcast", "crossover"]
Platform = Literal["moving", "static"]
Scenery = Literal["street", "distant", "side-on", "hidden"]
Side = Annotated[int, Field(ge=32, le=2048, multiple_of=2)]


class SceneSettings(Settings):
    seed: int = Field(0, ge=0, description="Draws the street, the traffic and the camera's faults.")
    condition: Condition = Field("day", description="Crossover is dawn or dusk.")
    platform: Platform = Field("moving", description="A vehicle that pitches, or a fixed mast.")
    scenery: Scenery = Field(
        "street",
        description="The others are a field with trees, bushes, rocks and puddles, in which "
        "vehicles with no heat of their own stand far off, side-on, or partly behind bushes.",
    )
    duration_s: float = Field(4.0, gt=0, le=60, description="The length of the recording.")
    speed_mps: float = Field(9.0, ge=0, le=30, description="The speed of a moving platform.")
    camera_height_m: float | None = Field(
        None, ge=0.5, le=20, description="By default, 1.8 on a vehicle and 6.5 on a mast."
    )
    ambient_share: float = Field(
        0.7,
        ge=0,
        le=1,
        description="The share of parked vehicles with no heat of their own. "
        "That of moving ones is its fourth power.",
    )
    kind: Literal["polarimeter", "thermal"] = Field("polarimeter", description="The LWIR camera.")
    size: tuple[Side, Side] = Field((640, 512), description="Its width and height.")
    rate_hz: float = Field(10.0, ge=0.1, le=200, description="Its frame rate.")
    field_of_view_deg: float = Field(45.0, ge=5, le=100, description="Its horizontal field.")
    layout: Layout = Field((0, 135, 45, 90), description="Its analysers' angles, row by row.")
    ideal_analysers: bool = Field(
        False, description="Full modulation, in place of the thesis camera's 0.26 to 0.36."
    )
    noise_k: float = Field(0.04, ge=0, le=1, description="Each pixel's temporal noise (NETD).")
    offset_counts: float = Field(0.0, ge=-3000, le=6000, description="Added to every pixel.")
    shutter_at_s: tuple[float, ...] = Field(
        (), description="When the shutter closes, and the last frame is repeated."
    )
    shutter_s: float = Field(0.5, gt=0, le=5, description="How long it stays closed.")
    visible: bool = Field(True, description="Whether there is a visible camera too.")
    visible_size: tuple[Side, Side] = Field((640, 400), description="Its width and height.")
    visible_rate_hz: float = Field(15.0, ge=0.1, le=200, description="Its frame rate.")
