"""`pvd live`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from polar_vehicle_detection.cli.options import NEW_FOLDER, overwrite_option, rig_option


@click.command()
@click.argument("inputs", nargs=-1)
@rig_option
@click.option("--out", type=NEW_FOLDER, help="Save the results here, as `pvd run` does.")
@click.option("--namespace", default="", help="The ROS namespace of all nodes.")
@click.option("--single-process", is_flag=True, help="Run all stages in one process.")
@click.option("--only", default="", help="Start just these nodes here, as in `tracker,display`.")
@click.option("--use-sim-time", is_flag=True, help="Take the time from /clock.")
@click.option("--rviz", is_flag=True, help="Start rviz too.")
@click.option("--vision-msgs", is_flag=True, help="Also publish the tracks as vision_msgs.")
@click.option("--rate", default=1.0, help="Replay at this multiple of real speed.")
@click.option("--loop", is_flag=True, help="Replay again and again.")
@click.option("--lockstep", is_flag=True, help="Slow the replay as needed to drop no frame.")
@overwrite_option
def command(inputs: tuple[str, ...], rig_path: Path, namespace: str, **options: Any) -> None:
    """Start the rig's ROS nodes and its cameras' drivers, until Ctrl-C.

    With INPUTS, as for `pvd run`, they are replayed as the cameras, and the nodes stop at the end.
    """
    from polar_vehicle_detection.nodes.launch.processes import Options, plan_processes
    from polar_vehicle_detection.nodes.launch.supervisor import supervise

    processes = plan_processes(Options(rig_path, sources=inputs, **options))
    with suppress(KeyboardInterrupt):
        supervise(processes, namespace)
