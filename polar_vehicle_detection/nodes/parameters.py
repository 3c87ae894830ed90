"""A stage's section of the rig file, as ROS parameters that can change while it runs."""

from collections.abc import Iterator, Sequence
from functools import reduce
from math import inf
from operator import getitem
from typing import Any, get_args

from pydantic.fields import FieldInfo
from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import InvalidParameterValueException

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.nodes.rig_node import RigNode
from polar_vehicle_detection.pipeline.graph import stages
from polar_vehicle_detection.pipeline.reference import allowed_values, bounds
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.rig.validation import validated
from polar_vehicle_detection.pipeline.scheduler import StageState
from polar_vehicle_detection.settings import Settings

# rqt_reconfigure's sliders hold 32 bits.
MAX_INTEGER = 2**31 - 1


def declare_settings(node: RigNode, section: str, prefix: str) -> None:
    """Declare the section's settings, and put those that were overridden into the node's rig."""
    changes = {}
    for name, value, field in _settings(getattr(node.rig, section)):
        try:
            given = node.declare_parameter(prefix + name, value, _descriptor(field)).value
        except InvalidParameterValueException:
            raise InputError(f"`{prefix}{name}` should be {allowed_values(field)}") from None
        if given != value:
            changes[name] = given
    node.rig = _changed(node, section, changes)


def follow_changes(node: RigNode, state: StageState, prefix: str) -> None:
    """A good value restarts the stage; a bad one is refused, and the old one stays."""
    section = state.stage.name
    names = {prefix + name: name for name, *_ in _settings(getattr(node.rig, section))}

    def on_set(parameters: Sequence[Any]) -> SetParametersResult:
        changes = {names[one.name]: one.value for one in parameters if one.name in names}
        try:
            if changes:
                rig = _changed(node, section, changes)
                wiring = next(stage for stage in stages(rig) if stage.name == section).companions
                if wiring != state.stage.companions:
                    raise InputError("this changes the topics that it reads, so restart the node")
                state.configure(rig)
                node.rig = rig
        except (InputError, OSError) as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)


def _settings(settings: Settings, path: str = "") -> Iterator[tuple[str, Any, FieldInfo]]:
    """Yield each setting's name, with dots for nested ones, its value and its declaration."""
    for name, plain in settings.model_dump(mode="json").items():
        value = getattr(settings, name)
        if name in settings.rig_file_only:
            continue
        if isinstance(value, Settings):
            yield from _settings(value, f"{path}{name}.")
        elif isinstance(value, dict):
            for key, inner in value.items():
                yield from _settings(inner, f"{path}{name}.{key}.")
        else:
            yield path + name, plain, type(settings).model_fields[name]


def _descriptor(field: FieldInfo) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=field.description or "",
        additional_constraints=allowed_values(field),
        dynamic_typing=True,  # so that 50 is as good as 50.0
    )
    # ROS's ranges include their ends; the settings' own check refuses an end that is left out.
    given, kinds = bounds(field), {field.annotation, *get_args(field.annotation)}
    low, high = given.get("ge", given.get("gt", -inf)), given.get("le", given.get("lt", inf))
    if given and float in kinds:
        descriptor.floating_point_range = [
            FloatingPointRange(from_value=float(low), to_value=float(high))
        ]
    elif given and int in kinds:
        low, high = int(max(low, -MAX_INTEGER)), int(min(high, MAX_INTEGER))
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    return descriptor


def _changed(node: RigNode, section: str, changes: dict[str, Any]) -> Rig:
    settings = getattr(node.rig, section)
    whole, content = settings.model_dump(), settings.model_dump(exclude_unset=True)
    for name, value in changes.items():
        keys = name.split(".")
        reduce(getitem, keys[:-1], whole)[keys[-1]] = value
        content[keys[0]] = whole[keys[0]]
    changed = validated(type(settings), content, node.rig_path.parent)
    return node.rig.model_copy(update={section: changed})
