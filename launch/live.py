"""The body of the launch files, which start `pvd live`.

`ros2 launch` runs this in the system's Python, whatever virtual environment is active. So it
imports nothing of the package, and leaves all planning and supervising to `pvd live`, which
colcon has tied to the Python that has the libraries.
"""

import os
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from launch import LaunchDescription

# Longer than `pvd live` waits for its nodes, as a recorder may still be writing its report.
STOP_PATIENCE_S = 20
BOOLEANS = ["true", "false", "True", "False"]


def describe_launch(platform: str = "", example_rig: str = "") -> LaunchDescription:
    """Without a `platform`, it is a replay."""
    rig = str(Path(__file__).parents[1] / "config" / example_rig) if example_rig else None
    # Each is the option of `pvd live` with the same name. None means that it must be given.
    arguments: dict[str, tuple[str | bool | None, str]] = {
        "rig": (rig, "The rig file."),
        "use_sim_time": (not platform, "Take the time from /clock."),
        "rviz": (False, "Start rviz."),
        "single_process": (False, "Run all stages as one node."),
        "process_per_node": (False, "Give each stage's node its own process."),
        "vision_msgs": (False, "Also publish the tracks as vision_msgs."),
        "only": ("", "Just these nodes, by commas."),
        "out": ("", "A new folder for results."),
    }
    if not platform:
        arguments |= {
            "input": (None, "A bag, or CAMERA=PATH for each camera."),
            "rate": ("1.0", "Times real speed."),
            "loop": (False, "Play it again and again."),
            "lockstep": (False, "Slow down as needed, so that no frame is dropped."),
        }

    def start(context: Any) -> list[Node]:
        given, words = context.launch_configurations, ["live", f"--launcher={os.getpid()}"]
        for name, (default, _) in arguments.items():
            option, value = "--" + name.replace("_", "-"), given[name]
            if isinstance(default, bool):
                words += [option] if value.lower() == "true" else []
            elif value or name == "input":
                words.append(f"{option}={os.path.expanduser(value)}")  # noqa: PTH111
        if platform:
            words.append(f"--platform={platform}")
        # As a Node, it is given the namespace, remappings and parameters of an enclosing launch.
        node = Node(
            package="polar_vehicle_detection",
            executable="pvd",
            arguments=words,
            namespace=given["namespace"] or None,
            output="screen",
            sigterm_timeout=str(STOP_PATIENCE_S),
            on_exit=on_exit,
        )
        return [node]

    def on_exit(event: Any, context: Any) -> Shutdown | None:
        if event.returncode > 0 and not context.is_shutdown:
            # Only an exception makes `ros2 launch` itself exit with an error.
            raise RuntimeError("polar_vehicle_detection failed; its reason is above")
        return None if platform else Shutdown(reason="the replay has ended")

    declared = [_declare(name, *details) for name, details in arguments.items()]
    declared.append(_declare("namespace", "", "For all nodes."))
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def _declare(name: str, default: str | bool | None, description: str) -> DeclareLaunchArgument:
    choices = None
    if isinstance(default, bool):
        default, choices = str(default).lower(), BOOLEANS
    return DeclareLaunchArgument(
        name, default_value=default, description=description, choices=choices
    )
