"""`pvd demo`."""

import math
import os
from contextlib import suppress
from itertools import count
from pathlib import Path

import click

from polar_vehicle_detection.cli.options import NEW_FOLDER, overwrite_option
from polar_vehicle_detection.cli.options.outputs import claim
from polar_vehicle_detection.resources import PACKAGE
from polar_vehicle_detection.runs.locks import reserved


@click.command()
@click.option("--out", type=NEW_FOLDER, help="The default is a new folder under `out`.")
@click.option("--no-ros", is_flag=True, help="Run offline, even if ROS is there.")
@overwrite_option
def command(out: Path | None, no_ros: bool, overwrite: bool) -> None:
    """Simulate a short drive, play it through the ROS nodes, and save a video and a report."""
    import shutil

    from polar_vehicle_detection.nodes.launch.plan import Options
    from polar_vehicle_detection.nodes.launch.processes import plan_processes
    from polar_vehicle_detection.nodes.launch.supervisor import Supervisor, why_no_ros
    from polar_vehicle_detection.pipeline.rig import load_rig
    from polar_vehicle_detection.runs.folder import REPORT, VIDEO
    from polar_vehicle_detection.runs.run import run_recording
    from polar_vehicle_detection.simulation.recording import write_recording
    from polar_vehicle_detection.simulation.suites import DEMO

    unused = (Path("out", f"demo-{number}" if number > 1 else "demo") for number in count(1))
    if out is None:
        out = next(path for path in unused if not path.exists())
        click.get_current_context().with_resource(reserved(out))
    claim(out, overwrite)
    drive = out / "simulated-drive"
    shutil.rmtree(drive, ignore_errors=True)
    click.echo("Simulating a drive with a polarimeter and a visible camera.")
    write_recording(DEMO, drive)
    rig = drive / "rig.yaml"

    sources = (str(drive / "bag"),)
    if reason := "--no-ros is given" if no_ros else why_no_ros():
        click.echo(f"Running the stages without ROS, as {reason}.")
        run_recording(sources, load_rig(rig), out)
    else:
        click.echo("Playing it through the ROS nodes.")
        options = Options(rig, out=out, overwrite=True, sources=sources, lockstep=True)
        # Made-up vehicles must not reach a real robot on the same network.
        private = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_LOCALHOST_ONLY": "1"}
        if os.environ.get("ROS_DISTRO") != "humble":
            del private["ROS_LOCALHOST_ONLY"]  # Later releases warn of it.
        nodes = [process for process in plan_processes(options) if process.package == PACKAGE]
        Supervisor(nodes, f"demo_{os.getpid()}", private).run()
    with suppress(ModuleNotFoundError):  # The evaluator's libraries are optional.
        _score(out, drive)
    click.echo(f"Done. Open {out / REPORT}, or play {out / VIDEO}")


def _score(out: Path, drive: Path) -> None:
    from polar_vehicle_detection.display.report_scores import add_scores
    from polar_vehicle_detection.evaluation.reports import tracks_report
    from polar_vehicle_detection.evaluation.sets import Selection, load_set
    from polar_vehicle_detection.runs.folder import REPORT, TRACKS_CSV

    scored = load_set(out / TRACKS_CSV, drive / "truth.csv", Selection())
    scores = tracks_report([scored], 0.5, None, math.inf, (0, 0), ()).scores
    add_scores(
        out / REPORT, scores, "the simulator's truth, which lists every vehicle of 4 pixels or more"
    )
