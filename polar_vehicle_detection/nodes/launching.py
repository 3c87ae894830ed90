"""The body of the launch files."""

from pathlib import Path
from typing import Any

from ament_index_python.packages import get_packages_with_prefixes
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from polar_vehicle_detection.nodes.launch.processes import REPLAY, Options, plan_processes
from polar_vehicle_detection.nodes.launch.supervisor import STOP_PATIENCE_S
from polar_vehicle_detection.nodes.launch.transport import transport_environment
from polar_vehicle_detection.pipeline.recording import split_sources

RESPAWN_DELAY_S = 1.0
BOOLEANS = ["true", "false", "True", "False"]


def _switch(name: str, default: bool, description: str) -> DeclareLaunchArgument:
    return DeclareLaunchArgument(
        name, default_value=str(default).lower(), description=description, choices=BOOLEANS
    )


def describe_launch(default_rig: Path | None, platform: str = "", replay: bool = False) -> Any:
    rig = str(default_rig) if default_rig else None
    arguments = [
        DeclareLaunchArgument("rig", default_value=rig, description="The rig file."),
        DeclareLaunchArgument("namespace", default_value="", description="For all nodes."),
        _switch("use_sim_time", replay, "Take the time from /clock."),
        _switch("rviz", False, "Start rviz."),
        _switch("single_process", False, "Run all stages in one process."),
        _switch("vision_msgs", False, "Also publish the tracks as vision_msgs."),
        DeclareLaunchArgument("only", default_value="", description="Just these nodes, by commas."),
        DeclareLaunchArgument("out", default_value="", description="A new folder for results."),
    ]
    if replay:
        arguments += [
            DeclareLaunchArgument("input", description="A bag, or CAMERA=PATH for each camera."),
            DeclareLaunchArgument("rate", default_value="1.0", description="Times real speed."),
            _switch("loop", False, "Play it again and again."),
            _switch("lockstep", False, "Slow down as needed, so that no frame is dropped."),
        ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes, args=[platform, replay])])


def _nodes(context: Any, platform: str, replay: bool) -> list[Any]:
    given = context.launch_configurations
    switches = ["use_sim_time", "rviz", "single_process", "vision_msgs"]
    switches += ["loop", "lockstep"] * replay
    chosen: dict[str, Any] = {name: given[name].lower() == "true" for name in switches}
    if replay:
        chosen |= {"sources": tuple(split_sources(given["input"])), "rate": float(given["rate"])}
    out = Path(given["out"]).expanduser() if given["out"] else None
    options = Options(
        Path(given["rig"]).expanduser(), platform, only=given["only"], out=out, **chosen
    )
    # Launch gives up at a package that is missing, and leaves the nodes before it running.
    processes, installed = plan_processes(options), get_packages_with_prefixes()
    notes = [
        LogInfo(msg=f"{process.package} is not installed, so {process.name} is left out")
        for process in processes
        if process.package not in installed
    ]
    has_rviz = options.rviz and "rviz2" in installed
    return notes + [
        Node(
            package=process.package,
            executable=process.executable,
            name=process.name,
            namespace=given["namespace"] or None,
            # Typed, or launch would read a path such as `2024` or `a: b` as YAML.
            parameters=[
                {key: ParameterValue(value, value_type=type(value))}
                for key, value in process.parameters.items()
            ],
            arguments=process.arguments,
            additional_env=transport_environment(),
            output="screen",
            respawn=process.restarts,
            respawn_delay=RESPAWN_DELAY_S,
            # The default of 5 s can cut a recorder short while it writes its report.
            sigterm_timeout=str(STOP_PATIENCE_S),
            on_exit=Shutdown() if process.name == REPLAY and not has_rviz else None,
        )
        for process in processes
        if process.package in installed
    ]
