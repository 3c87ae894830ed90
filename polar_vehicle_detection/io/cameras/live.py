"""The settings of a live camera, and what each back end offers."""

from typing import Annotated, Any, Literal, Protocol

from pydantic import AfterValidator, Field, model_validator

from polar_vehicle_detection import passwords
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.framing import Framing, Region
from polar_vehicle_detection.settings import ANY_CASE, Settings
from polar_vehicle_detection.stamped import Frame

Offset = Annotated[int, Field(ge=0, le=65_535)]
Side = Annotated[int, Field(ge=2, le=65_535)]


class DriverSettings(Settings):
    device: Annotated[str, AfterValidator(passwords.conceal)] = Field(
        min_length=1,
        description="A V4L2 device's path, an `rtsp://` address, or a GigE Vision or USB3 Vision "
        "camera's address or name, as `arv-tool-0.8` lists them.",
    )
    pixel_format: str | None = Field(
        None,
        min_length=1,
        description="A GenICam name such as `Mono16`, or a V4L2 code such as `Y16`. "
        "The default is the deepest grey format that the camera has.",
    )
    rate_hz: float | None = Field(
        None,
        ge=0.1,
        le=10_000,
        description="The rate to ask for. The default is a GenICam camera's own, or a V4L2 "
        "mode's fastest.",
    )
    size: tuple[Side, Side] | None = Field(
        None, description="V4L2: the mode's width and height. The default is the nearest to VGA."
    )
    features: str = Field(
        "", description="GenICam features to set first, as in `ExposureAuto=Off Gain=2`."
    )
    region: tuple[Offset, Offset, Side, Side] | None = Field(
        None, description="The x, y, width and height to keep of the sensor's picture."
    )
    flip: Annotated[Literal["none", "horizontal", "vertical"], ANY_CASE] = Field(
        "none", description="For a camera whose picture is mirrored. It follows the crop."
    )
    rotate_deg: Literal[0, 90, 180, 270, -90] = Field(
        0, description="Turns the picture anticlockwise, last of all, to make it upright."
    )

    @model_validator(mode="after")
    def _check_back_end(self) -> Any:
        if "://" in self.device and not self.is_stream:
            raise ValueError("a network camera's address starts with rtsp:// or rtsps://")
        if self.is_stream and (self.pixel_format or self.rate_hz or self.size or self.features):
            raise ValueError("set a network camera's format, rate and size in the camera itself")
        if self.is_v4l2 and self.features:
            raise ValueError("`features` are for GenICam cameras; set V4L2 controls with v4l2-ctl")
        if not self.is_v4l2 and self.size:
            raise ValueError("`size` is for V4L2 devices; give this camera a `region`")
        return self

    @property
    def is_v4l2(self) -> bool:
        return self.device.startswith("/")

    @property
    def is_stream(self) -> bool:
        return passwords.is_stream(self.device)

    @property
    def framing(self) -> Framing:
        # Upside down is left for right, and half a turn.
        turns = self.rotate_deg // 90 + 2 * (self.flip == "vertical")
        return Framing(self.region, self.flip != "none", turns % 4)


class LoginError(InputError):
    """A camera refuses the password. Many lock the account if it is tried again and again."""


class LiveCamera(Protocol):
    """An open camera. Whatever goes wrong with it is an InputError."""

    size: tuple[int, int]  # of its whole picture
    pixel_format: str
    lost: int  # frames that it took, but that did not arrive whole

    def start(self, region: Region) -> None: ...

    def read(self) -> Frame | None:
        """Return the region of the next frame, stamped by the system's clock, if one comes soon."""

    def close(self) -> None: ...
