"""A camera's section of the rig file, and the geometry that it gives."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Calibration, Camera, Intrinsics, Mount
from polar_vehicle_detection.io.camera_file import read_intrinsics
from polar_vehicle_detection.io.images import read_image
from polar_vehicle_detection.polarimetry.layout import Layout
from polar_vehicle_detection.polarimetry.settings import Format
from polar_vehicle_detection.settings import ExistingFile, Settings

ANY_CASE = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
TopicName = Annotated[str, Field(pattern=r"^/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*$")]
Rows = Annotated[int, Field(ge=0)]


class CameraSettings(Settings):
    kind: Annotated[Literal["polarimeter", "thermal", "visible"], ANY_CASE] = Field(
        description="`visible` also serves near-infrared cameras."
    )
    topic: TopicName | None = Field(
        None,
        description="Its Image topic, or a CompressedImage topic that ends in `/compressed`. "
        "The default is `<camera>/image_raw`. `camera_info` is read from beside it.",
    )
    layout: Layout | None = Field(
        None, description="A polarimeter's analyser angles in the 2x2 cell, row by row."
    )
    format: Format = Field(
        "mosaic",
        description="What a polarimeter sends: a mosaic, four channels in the order of `layout`, "
        "or three channels of I, Q and U.",
    )
    calibration: ExistingFile | None = Field(
        None, description="A file from `pvd calibrate polarimeter`."
    )
    camera_info: ExistingFile | None = Field(
        None, description="A ROS, OpenCV or Kalibr lens calibration, used in place of the topic."
    )
    focal_length_mm: float | None = Field(
        None, gt=0, description="With `sensor_width_mm`, the lens of an uncalibrated camera."
    )
    sensor_width_mm: float | None = Field(None, gt=0, description="Pixel pitch times columns.")
    mount: Mount | None = Field(None, description="Without it, range comes from height alone.")
    registration: ExistingFile | None = Field(
        None, description="A file from `pvd calibrate registration`, onto the primary camera."
    )
    rate_hz: float | None = Field(
        None, gt=0, le=10_000, description="The frame rate of a folder whose names are not stamps."
    )
    time_offset_s: float = Field(0.0, description="Added to this camera's stamps.")
    cut_rows: tuple[Rows, Rows] = Field(
        (0, 0), description="Telemetry rows to cut from the top and the bottom, before all else."
    )
    ignore: ExistingFile | None = Field(
        None, description="A picture that is white at the pixels that never hold a vehicle."
    )
    frame_id: str | None = Field(
        None, min_length=1, description="Its TF frame. The default is `<camera>_optical_frame`."
    )

    @model_validator(mode="after")
    def _check_together(self) -> Any:
        if (
            self.kind == "polarimeter"
            and self.format == "mosaic"
            and not (self.layout or self.calibration)
        ):
            raise ValueError(
                "a polarimeter needs a `layout`: Sony's is [90, 45, 135, 0], "
                "and the LDDRS camera's [0, 135, 45, 90]"
            )
        if self.kind != "polarimeter" and (
            self.layout or self.calibration or self.format != "mosaic"
        ):
            raise ValueError("`layout`, `format` and `calibration` are for `kind: polarimeter`")
        if (self.focal_length_mm is None) != (self.sensor_width_mm is None):
            raise ValueError("give `focal_length_mm` and `sensor_width_mm` together")
        return self


def load_camera(settings: CameraSettings) -> Camera:
    """Return the geometry that the rig's files give."""
    lens = read_intrinsics(settings.camera_info) if settings.camera_info else None
    return Camera(lens, settings.mount)


def camera_for_frame(
    settings: CameraSettings,
    from_files: Camera,
    calibration: Calibration | None,
    size: tuple[int, int],
) -> Camera:
    """Take the lens from the rig's file, else from CameraInfo, else from its focal length."""
    lens = from_files.intrinsics or (calibration.intrinsics if calibration else None)
    if lens is None and settings.focal_length_mm and settings.sensor_width_mm:
        focal_px = size[0] * settings.focal_length_mm / settings.sensor_width_mm
        lens = Intrinsics(size, focal_px, focal_px, (size[0] - 1) / 2, (size[1] - 1) / 2)
    return Camera(lens.for_frame(size) if lens else None, settings.mount)


def load_ignored(settings: CameraSettings, size: tuple[int, int]) -> np.ndarray | None:
    """Return the mask of pixels that never hold a vehicle."""
    if settings.ignore is None:
        return None
    grey = np.atleast_3d(read_image(settings.ignore))[..., :3].max(axis=2)
    if grey.shape != size[::-1]:
        raise InputError(
            "{} is {}x{} but the frames are {}x{}".format(settings.ignore, *grey.shape[::-1], *size)
        )
    return np.asarray(grey > grey.max() / 2)
