"""The base of every group of settings."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    field_validator,
)

ANY_CASE = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)


class Settings(BaseModel):
    """Typed, checked and immutable. Each field gives its range and description in `Field`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    # Settings that no ROS parameter can hold.
    rig_file_only: ClassVar[tuple[str, ...]] = ()

    @field_validator("*", mode="before")
    @classmethod
    def _no_switch_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        """YAML reads `off` as false, which would pass as the number 0."""
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and {kind, *get_args(kind)} & {int, float}:
            raise ValueError("a number is needed, not yes, no, on or off")
        return value


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    path = ((info.context or {}).get("folder", Path()) / path.expanduser()).absolute()
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


# In a rig file, such a path is relative to that file.
ExistingFile = Annotated[Path, AfterValidator(_existing_file)]
