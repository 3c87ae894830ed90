"""The one reader of YAML files: rigs, calibrations and registrations."""

import re
from pathlib import Path
from typing import Any

import yaml

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.limits import (
    MAX_YAML_BYTES,
    MAX_YAML_DEPTH,
    MAX_YAML_VALUES,
    read_text,
)

INTEGER, FLOAT = "tag:yaml.org,2002:int", "tag:yaml.org,2002:float"
TIMESTAMP, MERGE = "tag:yaml.org,2002:timestamp", "tag:yaml.org,2002:merge"
OPENCV_MATRIX = "tag:yaml.org,2002:opencv-matrix"


class _Loader(yaml.SafeLoader):
    """Reads numbers as YAML 1.2 does: 045 is 45, not octal, and 1e-3 is a number, not text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, form) for tag, form in forms if tag not in (INTEGER, FLOAT, TIMESTAMP)]
        for first, forms in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


_Loader.add_implicit_resolver(INTEGER, re.compile(r"[-+]?[0-9]+$"), list("-+0123456789"))
_Loader.add_implicit_resolver(
    FLOAT,
    re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|\.inf|\.nan)$", re.IGNORECASE),
    list("-+0123456789."),
)
_Loader.add_constructor(INTEGER, lambda _, node: int(node.value))
_Loader.yaml_constructors[OPENCV_MATRIX] = _Loader.construct_yaml_map


def read_yaml(path: Path) -> dict[Any, Any]:
    """Return the mapping that a YAML file holds. OpenCV's dialect is read too."""
    text = re.sub(r"(?m)^%YAML:.*", "", read_text(Path(path), MAX_YAML_BYTES))
    text = re.sub(r"(?<!\w)\xa0", " ", text)  # pasted from a web page
    try:
        _check_nesting(text)
        loader = _Loader(text)
        root = loader.get_single_node()
        _check_keys_and_size(root)
        content = loader.construct_document(root) if root else None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; indent with spaces, not tabs" if "\\t" in str(error.problem) else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise InputError(f"{path}{line}: {problem}{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from None
    if not isinstance(content, dict):
        fault = "is empty" if content is None else "does not hold lines of `key: value`"
        raise InputError(f"{path} {fault}")
    return content


def _check_nesting(text: str) -> None:
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_YAML_DEPTH:
            raise InputError(f"nested more than {MAX_YAML_DEPTH} deep")


def _check_keys_and_size(root: yaml.Node | None) -> None:
    """Refuse a repeated key, of which YAML would keep the last, and aliases that multiply."""
    waiting, count = [root], 0
    while waiting:
        node = waiting.pop()
        if isinstance(node, yaml.CollectionNode):
            count += len(node.value)
        if count > MAX_YAML_VALUES:
            raise InputError(f"holds more than {MAX_YAML_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise InputError(f"the key on line {key.start_mark.line + 1} is not a name")
                if key.value in seen and key.tag != MERGE:
                    raise InputError(
                        f"`{key.value}` is given again on line {key.start_mark.line + 1}"
                    )
                seen.add(key.value)
                waiting.append(value)
