"""`pvd run`."""

from pathlib import Path

import click

from polar_vehicle_detection.cli.options import (
    NEW_FOLDER,
    model_option,
    overwrite_option,
    rig_option,
    workers_options,
)
from polar_vehicle_detection.cli.options.outputs import claim


@click.command()
@click.argument("inputs", nargs=-1, required=True)
@rig_option
@click.option("--out", required=True, type=NEW_FOLDER, help="The folder for the results.")
@click.option("--cues", is_flag=True, help="Also save each cue's mask for each frame.")
@click.option("--smooth", is_flag=True, help="Use later frames too, and fill gaps, in tracks.csv.")
@model_option
@workers_options
@overwrite_option
def command(
    inputs: tuple[str, ...],
    rig_path: Path,
    out: Path,
    cues: bool,
    smooth: bool,
    model: Path | None,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
) -> None:
    """Find and track the vehicles in recordings, without ROS.

    A recording is a bag, or CAMERA=PATH for each camera's folder or video. If the rig has one
    camera, the path alone will do.

    Several recordings are spread over workers, and each gets a folder inside --out. The same
    command again skips those that are finished.
    """
    from polar_vehicle_detection.pipeline.rig import load_rig
    from polar_vehicle_detection.runs.batch import group_recordings, run_batch
    from polar_vehicle_detection.runs.folder import REPORT
    from polar_vehicle_detection.runs.run import run_recording
    from polar_vehicle_detection.runs.workers import Workers

    rig, recordings = load_rig(rig_path), group_recordings(inputs)
    if model:
        recognition = rig.recognition.model_copy(update={"detector_model": model.absolute()})
        rig = rig.model_copy(update={"recognition": recognition})
    if len(recordings) > 1 or workers or scheduler:
        run_batch(recordings, rig, out, Workers(workers, scheduler), overwrite, cues, smooth)
    else:
        summary = run_recording(inputs, rig, claim(out, overwrite), cues, smooth)
        click.echo(f"{summary}. Open {out / REPORT}")
