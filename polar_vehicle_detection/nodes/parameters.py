"""A stage's section of the rig file, as ROS parameters that can change while it runs."""

from collections.abc import Sequence
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult

from polar_vehicle_detection.errors import InputError
from polar_vehicle_detection.nodes.rig_node import RigNode
from polar_vehicle_detection.pipeline.graph import stages
from polar_vehicle_detection.pipeline.reference import allowed_values
from polar_vehicle_detection.pipeline.rig import Rig
from polar_vehicle_detection.pipeline.runner import Runner
from polar_vehicle_detection.pipeline.validation import validated


def declare_settings(node: RigNode, section: str, prefix: str) -> None:
    """Declare the section's settings, and put those that were overridden into the node's rig."""
    settings, changes = getattr(node.rig, section), {}
    for name, value in settings.model_dump(mode="json").items():
        if not isinstance(value, dict):
            field = type(settings).model_fields[name]
            descriptor = ParameterDescriptor(
                description=field.description or "",
                additional_constraints=allowed_values(field),
                dynamic_typing=True,  # so that 50 is as good as 50.0
            )
            given = node.declare_parameter(prefix + name, value, descriptor).value
            if given != value:
                changes[name] = given
    node.rig = _changed(node, section, changes)


def follow_changes(node: RigNode, runner: Runner, prefix: str) -> None:
    """A good value restarts the stage; a bad one is refused, and the old one stays."""
    section = runner.stage.name
    names = {prefix + name: name for name in type(getattr(node.rig, section)).model_fields}

    def on_set(parameters: Sequence[Any]) -> SetParametersResult:
        changes = {names[one.name]: one.value for one in parameters if one.name in names}
        try:
            if changes:
                rig = _changed(node, section, changes)
                wiring = next(stage for stage in stages(rig) if stage.name == section).companions
                if wiring != runner.stage.companions:
                    raise InputError("this changes the topics that it reads, so restart the node")
                runner.configure(rig)
                node.rig = rig
        except (InputError, OSError) as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)


def _changed(node: RigNode, section: str, changes: dict[str, Any]) -> Rig:
    settings = getattr(node.rig, section)
    content = settings.model_dump(exclude_unset=True) | changes
    changed = validated(type(settings), content, node.rig_path.parent)
    return node.rig.model_copy(update={section: changed})
