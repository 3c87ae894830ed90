"""The rig file: the platform, its cameras, and a section of settings for each stage."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field, create_model, field_validator, model_validator

from polar_vehicle_detection.display.stage import DisplaySettings
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.geometry.camera import Mount
from polar_vehicle_detection.hypotheses.fusion.stage import FusionSettings
from polar_vehicle_detection.io.yaml_file import read_yaml
from polar_vehicle_detection.pipeline.cues import CUES
from polar_vehicle_detection.pipeline.rig.cameras import CameraSettings, TopicName
from polar_vehicle_detection.pipeline.rig.validation import validated
from polar_vehicle_detection.polarimetry.stage import StokesSettings
from polar_vehicle_detection.recognition.stage import RecognitionSettings
from polar_vehicle_detection.resources import CONFIG
from polar_vehicle_detection.settings import ANY_CASE, Settings
from polar_vehicle_detection.site.places import Origin, points_of
from polar_vehicle_detection.site.settings import SiteSettings
from polar_vehicle_detection.tracking.settings import TrackerSettings

PUBLISHED_METHODS = ("thesis", "paper")
# From this height, the place where a vehicle touches the road gives its speed better than its size.
MAST_HEIGHT_M = 4.0
MAX_SITE_M = 20_000


if TYPE_CHECKING:
    _CueSections = Settings
else:
    _CueSections = create_model(
        "CueSections", __base__=Settings, **{c.stage: (c.settings, c.settings()) for c in CUES}
    )


class Rig(_CueSections):
    version: Literal[1] = Field(1, description="The version of this file's format.")
    platform: Annotated[Literal["moving", "static"], ANY_CASE] = Field(
        "moving",
        description="`static` for a mast or a tripod; that is the default if there is a `site`.",
    )
    cameras: dict[str, CameraSettings] = Field(
        min_length=1, description="By name, at most one of each kind. The first is the primary."
    )
    methods: Annotated[Literal["default", "thesis", "paper"], ANY_CASE] = Field(
        "default",
        description="Start from the `cues` and stage sections of `config/thesis.yaml` or "
        "`config/paper.yaml`. This file's own settings override them.",
    )
    cues: tuple[str, ...] | None = Field(
        None, description="Run only these cues. The default is all that the cameras allow."
    )
    classes: tuple[Annotated[Literal["vehicle", "person", "rider"], ANY_CASE], ...] = Field(
        ("vehicle",),
        min_length=1,
        description="What to detect and track. A `rider` is a person with their bicycle or "
        "motorcycle.",
    )
    base_frame: str = Field(
        "base_footprint",
        min_length=1,
        description="The frame of the tracks. Unset, it is the robot's own base, if TF has one.",
    )
    base_height_m: float | None = Field(
        None,
        description="How far `base_frame` is above the road. Unset, TF's `base_footprint` tells "
        "it; without one, the base is taken to be near the road.",
    )
    publish_tf: bool = Field(
        True, description="Publish the mounts on TF. Turn it off if a URDF does so."
    )
    odometry_topic: TopicName = Field("odom", description="nav_msgs/Odometry of any frame.")
    odometry_mount: Mount | None = Field(
        None, description="The pose of the frame that the odometry is of. Unset, TF gives it."
    )
    odometry_frame: str = Field(
        "odom", min_length=1, description="The odometry's fixed frame. Unset, its messages name it."
    )
    fix_topic: TopicName = Field("fix", description="sensor_msgs/NavSatFix.")
    silence_s: float = Field(
        2.0, gt=0, le=3600, description="After this much wall time, a node calls an input silent."
    )

    stokes: StokesSettings = StokesSettings()
    fusion: FusionSettings = FusionSettings()
    recognition: RecognitionSettings = RecognitionSettings()
    tracker: TrackerSettings = TrackerSettings()
    site: SiteSettings = SiteSettings()
    display: DisplaySettings = DisplaySettings()

    @field_validator("cameras")
    @classmethod
    def _check_cameras(cls, cameras: dict[str, CameraSettings]) -> dict[str, CameraSettings]:
        for name in cameras:
            if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*", name):
                raise ValueError(
                    f"`{name}` names topics, so use a letter, then letters, digits or underscores"
                )
        if len({camera.kind for camera in cameras.values()}) < len(cameras):
            raise ValueError("two cameras are of one kind; give each its own rig and namespace")
        read = [
            (camera.topic or f"{name}/image_raw").lstrip("/") for name, camera in cameras.items()
        ]
        if len(set(read)) < len(read):
            raise ValueError("two cameras have the same `topic`")
        return cameras

    @model_validator(mode="before")
    @classmethod
    def _site_is_static(cls, content: Any) -> Any:
        is_site = isinstance(content, dict) and content.get("site")
        return {"platform": "static"} | content if is_site else content

    @model_validator(mode="after")
    def _check_site(self) -> Any:
        for name, place in self.site.places.items():
            if place.lat_lon and self.origin is None:
                raise ValueError(
                    f"`{name}` is given by `lat_lon`, which needs `platform: static` and the "
                    "tracker's `latitude_deg`, `longitude_deg` and `heading_deg`; "
                    "`pvd calibrate ground` finds them"
                )
            if place.lat_lon and np.abs(points_of(place, self.origin)).max() > MAX_SITE_M:
                raise ValueError(f"`{name}` is far from the camera; is its latitude first?")
        return self

    @property
    def origin(self) -> Origin | None:
        """The place on Earth of a static platform."""
        place = (self.tracker.latitude_deg, self.tracker.longitude_deg, self.tracker.heading_deg)
        known = [value for value in place if value is not None]
        return Origin(*known) if self.platform == "static" and len(known) == len(place) else None

    @property
    def primary(self) -> str:
        return next(iter(self.cameras))

    @property
    def measures_looming(self) -> bool:
        mount = self.cameras[self.primary].mount
        on_mast = self.platform == "static" and (mount is None or mount.xyz_m[2] >= MAST_HEIGHT_M)
        return self.tracker.looming and self.tracker.method != "paper" and not on_mast

    def camera_of_kind(self, *kinds: str) -> str | None:
        """Return the name of the camera whose kind comes first in `kinds`."""
        names = {str(camera.kind): name for name, camera in self.cameras.items()}
        return next((names[kind] for kind in kinds if kind in names), None)

    def optical_frame(self, camera: str) -> str:
        return self.cameras[camera].frame_id or f"{camera}_optical_frame"


STAGE_SECTIONS = tuple(
    name for name, field in Rig.model_fields.items() if isinstance(field.default, Settings)
)


def load_rig(path: str | Path, platform: str = "") -> Rig:
    """Read a rig file. A `platform`, which a launch file implies, must not contradict it."""
    path = Path(path).expanduser()
    content = read_yaml(path)
    # A section whose lines are all commented out is left as `tracker:`.
    content |= {name: {} for name in STAGE_SECTIONS if content.get(name, {}) is None}
    if platform and str(content.setdefault("platform", platform)).lower() != platform:
        raise InputError(
            f"{path} has `platform: {content['platform']}`, "
            f"but this launch file is for a {platform} one"
        )
    methods = str(content.get("methods")).lower()
    if methods in PUBLISHED_METHODS:
        published = read_yaml(CONFIG / f"{methods}.yaml")
        content.setdefault("cues", published.get("cues"))
        for name in STAGE_SECTIONS:
            if isinstance(own := content.get(name, {}), dict):
                content[name] = published.get(name, {}) | own
    try:
        return validated(Rig, content, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
