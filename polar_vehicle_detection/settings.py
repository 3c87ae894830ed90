"""The base of every group of settings."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Settings(BaseModel):
    """Typed, checked and immutable. Each field gives its range and description in `Field`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    path = ((info.context or {}).get("folder", Path()) / path.expanduser()).absolute()
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


# In a rig file, such a path is relative to that file.
ExistingFile = Annotated[Path, AfterValidator(_existing_file)]
