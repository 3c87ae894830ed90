"""Check users' settings, and word the fault for them."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from polar_vehicle_detection.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], content: dict[str, Any], folder: Path = Path()) -> Model:
    """Return `content` as a `model`, with paths taken from `folder`."""
    try:
        return model.model_validate(content, context={"folder": folder})
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and is the more useful of the two.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    where = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        keys = _keys_at(model, fault["loc"][:-1])
        nearest = difflib.get_close_matches(str(fault["loc"][-1]).lower(), keys, 1, cutoff=0)
        raise InputError(f"`{where}` is not a setting; the nearest is `{nearest[0]}`")
    if fault["type"] == "missing":
        raise InputError(f"`{where}` is missing")
    if fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
        raise InputError(f"`{where}`: {cause}" if where else cause)
    problem = {
        "model_type": "should hold indented lines of `key: value`",
        "tuple_type": "should be a list in square brackets",
        "string_pattern_mismatch": "should be a valid ROS name",
    }.get(fault["type"], fault["msg"].removeprefix("Input "))
    raise InputError(f"`{where}` {problem}, not {fault['input']!r:.80}")


def settings_in(annotation: Any) -> Any:
    """Return the settings class that a field holds: alone, as an option, or in a collection."""
    kinds = get_args(annotation) or (annotation,)
    return next((kind for kind in kinds if hasattr(kind, "model_fields")), None)


def _keys_at(model: Any, location: Sequence[str | int]) -> list[str]:
    keys = iter(location)
    for key in keys:
        annotation = model.model_fields[key].annotation
        model = settings_in(annotation)
        if get_origin(annotation) in (dict, tuple, list):
            next(keys)  # the user's own name, or an index
    return list(model.model_fields)
