"""`pvd run`."""

from pathlib import Path

import click

from polar_vehicle_detection.cli.options import NEW_FOLDER, overwrite_option, rig_option
from polar_vehicle_detection.io.outputs import claim_output


@click.command()
@click.argument("inputs", nargs=-1, required=True)
@rig_option
@click.option("--out", required=True, type=NEW_FOLDER, help="The folder for the results.")
@click.option("--cues", is_flag=True, help="Also save each cue's mask for each frame.")
@click.option("--smooth", is_flag=True, help="Use later frames too, and fill gaps, in tracks.csv.")
@overwrite_option
def command(
    inputs: tuple[str, ...], rig_path: Path, out: Path, cues: bool, smooth: bool, overwrite: bool
) -> None:
    """Find and track the vehicles in a recording, without ROS.

    INPUTS is a bag, or CAMERA=PATH for each camera's folder or video. If the rig has one camera,
    the path alone will do.
    """
    from polar_vehicle_detection.pipeline.rig import load_rig
    from polar_vehicle_detection.pipeline.run import run_recording
    from polar_vehicle_detection.pipeline.run_folder import REPORT

    summary = run_recording(inputs, load_rig(rig_path), claim_output(out, overwrite), cues, smooth)
    click.echo(
        f"{len(summary.vehicles)} tracks in {summary.frames} frames "
        f"({summary.blind_frames} blind). Open {out / REPORT}"
    )
