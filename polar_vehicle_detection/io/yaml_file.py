"""YAML 1.2, in which 045 is 45 and 1e-3 is a number: rigs, calibrations and scores."""

import io
import re
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML, SafeConstructor, SafeRepresenter, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import CollectionNode, MappingNode, Node

from polar_vehicle_detection import passwords
from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.io.limits import (
    MAX_YAML_BYTES,
    MAX_YAML_DEPTH,
    MAX_YAML_VALUES,
    read_text,
)

TAG = "tag:yaml.org,2002:"


class _Constructor(SafeConstructor):
    """Also reads OpenCV's matrices, keeps what looks like a date as text, and hides passwords."""


class _Representer(SafeRepresenter):
    """Writes no exponents, since the YAML 1.1 readers of ROS take 1e-05 for text."""


_Constructor.add_constructor(f"{TAG}opencv-matrix", SafeConstructor.construct_yaml_map)
_Constructor.add_constructor(f"{TAG}timestamp", SafeConstructor.construct_yaml_str)
_Constructor.add_constructor(
    f"{TAG}str", lambda reader, node: passwords.conceal(reader.construct_yaml_str(node))
)
_Representer.add_representer(
    float, lambda to, x: to.represent_scalar(f"{TAG}float", np.format_float_positional(x, trim="0"))
)


def read_yaml(path: Path) -> dict[Any, Any]:
    """Return the mapping that a YAML file holds."""
    content = parse_yaml(read_text(Path(path), MAX_YAML_BYTES), str(path))
    if not isinstance(content, dict):
        fault = "is empty" if content is None else "does not hold lines of `key: value`"
        raise InputError(f"{path} {fault}")
    return content


def parse_yaml(text: str, source: str) -> Any:
    return deepcopy(_parsed(text, source))


@lru_cache(maxsize=8)  # Each stage reads its camera's file, which takes the parser 20 ms.
def _parsed(text: str, source: str) -> Any:
    text = re.sub(r"(?m)^%YAML.*", "", text)  # OpenCV's `%YAML:1.0` is not valid
    text = re.sub(r"(?<!\w)\xa0", " ", text)  # pasted from a web page
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.max_depth = _Constructor, MAX_YAML_DEPTH
    try:
        _check_size(yaml.compose(text))
        return yaml.load(text)
    except MaxDepthExceededError:
        raise InputError(f"{source}: nested more than {MAX_YAML_DEPTH} deep") from None
    except MarkedYAMLError as error:
        hint = "; indent with spaces, not tabs" if "\\t" in error.problem else ""
        raise InputError(
            f"{source}, line {error.problem_mark.line + 1}: {error.problem}{hint}"
        ) from None
    except (YAMLError, TypeError, ValueError) as error:
        raise InputError(f"{source}: {str(error).splitlines()[0]}") from None


def yaml_text(content: Any, compact: bool = True) -> str:
    """Keys keep their order. If `compact`, the innermost lists and mappings take one line each."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.default_flow_style = _Representer, None if compact else False
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(content, text)
    return text.getvalue()


def _check_size(root: Node) -> None:
    """Count values with their aliases expanded, since a few lines can stand for billions."""
    nodes = [root]
    for node in nodes:
        if isinstance(node, CollectionNode):
            nodes += (
                [pair[1] for pair in node.value] if isinstance(node, MappingNode) else node.value
            )
        if len(nodes) > MAX_YAML_VALUES:
            raise InputError(f"holds more than {MAX_YAML_VALUES:,} values")
