"""What is asked for, and the processes that answer it. This imports no library."""

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from polar_vehicle_detection.errors import InputError

# One node with all the stages, and one process with a node for each.
ALL_STAGES, STAGE_GROUP = "pipeline", "stages"
DRIVER, REPLAY, RECORDER, VISION = "driver", "replay", "recorder", "vision"
RVIZ = "rviz"


@dataclass(frozen=True)
class Options:
    rig: Path
    platform: str = ""
    use_sim_time: bool = False
    rviz: bool = False
    single_process: bool = False
    process_per_node: bool = False
    vision_msgs: bool = False
    only: str = ""  # the names, between commas, of the rig's nodes that this host runs
    out: Path | None = None
    overwrite: bool = False
    sources: tuple[str, ...] = ()  # what to replay; none for live cameras
    rate: float = 1.0
    loop: bool = False
    lockstep: bool = False


@dataclass(frozen=True)
class Process:
    package: str
    executable: str
    name: str
    parameters: dict[str, Any] = field(default_factory=dict)
    arguments: tuple[str, ...] = ()
    restarts: bool = False  # if it dies


def split_sources(text: str) -> list[str]:
    """Split a parameter as a shell would, unless it is one path with spaces in it."""
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises for a long text)
        return [text]
    try:
        sources = shlex.split(text)
    except ValueError as error:
        raise InputError(f"the input {text} cannot be split into paths: {error}") from None
    if not sources:
        raise InputError("give an `input`: a bag, or CAMERA=PATH for each camera")
    return sources
