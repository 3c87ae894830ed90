"""`pvd live`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from polar_vehicle_detection.cli.options import NEW_FOLDER, overwrite_option, rig_option
from polar_vehicle_detection.errors import InputError


class _WithRosArguments(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = [*args, "--ros-args"].index("--ros-args")
        ctx.params["ros_arguments"] = args[own:]
        return super().parse_args(ctx, args[:own])


@click.command(cls=_WithRosArguments)
@click.argument("inputs", nargs=-1)
@rig_option
@click.option("--out", type=NEW_FOLDER, help="Save the results here, as `pvd run` does.")
@click.option("--namespace", default="", help="The ROS namespace of all nodes.")
@click.option("--single-process", is_flag=True, help="Run all stages as one node.")
@click.option("--process-per-node", is_flag=True, help="Give each stage's node its own process.")
@click.option("--only", default="", help="Start just these nodes here, as in `tracker,display`.")
@click.option("--use-sim-time", is_flag=True, help="Take the time from /clock.")
@click.option("--rviz", is_flag=True, help="Start rviz too.")
@click.option("--vision-msgs", is_flag=True, help="Also publish the tracks as vision_msgs.")
@click.option("--rate", default=1.0, help="Replay at this multiple of real speed.")
@click.option("--loop", is_flag=True, help="Replay again and again.")
@click.option("--lockstep", is_flag=True, help="Slow the replay as needed to drop no frame.")
@overwrite_option
# For the launch files: their platform, their `input` as one text, and their process id.
@click.option("--platform", default="", hidden=True)
@click.option("--input", "input_text", hidden=True)
@click.option("--launcher", type=int, hidden=True)
def command(
    inputs: tuple[str, ...],
    rig_path: Path,
    namespace: str,
    ros_arguments: list[str],
    input_text: str | None,
    launcher: int | None,
    **options: Any,
) -> None:
    """Start the rig's ROS nodes and its cameras' drivers, until Ctrl-C.

    With INPUTS, as for `pvd run`, they are replayed as the cameras, and the nodes stop at the end.
    All from --ros-args on is passed to every node.
    """
    from polar_vehicle_detection.nodes.launch.children import end_with
    from polar_vehicle_detection.nodes.launch.plan import Options, split_sources
    from polar_vehicle_detection.nodes.launch.planner import plan_apart
    from polar_vehicle_detection.nodes.launch.supervisor import Supervisor, why_no_ros

    if reason := why_no_ros():
        raise InputError(f"{reason}. `pvd run` needs no ROS")
    if launcher:
        end_with(launcher)
    if input_text is not None:
        inputs = tuple(split_sources(input_text))
    with suppress(KeyboardInterrupt):
        processes = plan_apart(Options(rig_path, sources=inputs, **options))
        Supervisor(processes, namespace, {}, ros_arguments, new_run=not options["only"]).run()
