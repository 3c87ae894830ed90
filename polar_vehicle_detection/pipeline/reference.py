"""The reference page of the rig file, made from the settings themselves.

Rewrite it with `python -m polar_vehicle_detection.pipeline.reference > docs/rig-file.md`.
"""

import json
import sys
from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.rig.validation import settings_in
from polar_vehicle_detection.settings import Settings

BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
INTRODUCTION = """\
# The rig file

A YAML file that describes the platform and its cameras. Only each camera's `kind`, and a
polarimeter's `layout`, are required. Paths are relative to the file. `config/` has examples.
A stage's settings are also its node's ROS parameters.

```yaml
platform: moving
cameras:
  lwir:
    kind: thermal
    topic: /boson/image_raw
    mount: {xyz_m: [0, 0, 1.65], rpy_deg: [0, 0, 0]}
tracker:
  max_range_m: 120
```
"""


def allowed_values(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(map(str, get_args(field.annotation)))
    return ", ".join(f"{BOUNDS[bound]} {value:g}" for bound, value in bounds(field).items())


def bounds(field: FieldInfo) -> dict[str, float]:
    return {
        bound: getattr(constraint, bound)
        for constraint in field.metadata
        for bound in BOUNDS
        if hasattr(constraint, bound)
    }


def reference_page() -> str:
    return "\n".join([INTRODUCTION, *_sections(Rig, "")])


def _sections(model: type[Settings], path: str) -> Iterator[str]:
    yield f"## `{path[:-1]}`\n" if path else "## Top level\n"
    yield "| Key | Default | Allowed | Meaning |\n|---|---|---|---|"
    nested = {}
    for name, field in model.model_fields.items():
        if inner := settings_in(field.annotation):
            named = ".NAME" if get_origin(field.annotation) is dict else ""
            nested[f"{path}{name}{named}."] = inner
        if field.description:
            cells = (f"`{name}`", _default(field), allowed_values(field), field.description)
            yield f"| {' | '.join(cells)} |"
    yield ""
    # The cameras first, as they are all that most users set.
    for inner_path, inner in sorted(nested.items(), key=lambda item: "cameras" not in item[0]):
        yield from _sections(inner, inner_path)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.get_default(call_default_factory=True))
    return "" if value is None else "`" + json.dumps(value).replace('"', "") + "`"


if __name__ == "__main__":
    sys.stdout.write(reference_page())
