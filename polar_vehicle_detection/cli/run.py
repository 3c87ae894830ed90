"""`pvd run`."""

from functools import partial
from pathlib import Path

import click

from polar_vehicle_detection.cli.options import (
    NEW_FOLDER,
    model_option,
    overwrite_option,
    rig_option,
    workers_options,
)
from polar_vehicle_detection.cli.options.outputs import claim, keep_inputs
from polar_vehicle_detection.errors import InputError


@click.command()
@click.argument("inputs", nargs=-1)
@rig_option
@click.option("--out", required=True, type=NEW_FOLDER, help="The folder for the results.")
@click.option("--cues", is_flag=True, help="Also save each cue's mask for each frame.")
@click.option("--smooth", is_flag=True, help="Use later frames too, and fill gaps, in tracks.csv.")
@model_option
@click.option("--json", is_flag=True, help="Print each of the site's events as a line of JSON.")
@click.option(
    "--seconds", type=click.FloatRange(0, min_open=True), help="Live: stop after this long."
)
@click.option(
    "--roll-s",
    default=3600,
    type=click.IntRange(1, 86_400),
    help="Live: move the results into earlier/ this often.",
)
@click.option(
    "--keep-gb",
    default=10.0,
    type=click.FloatRange(0),
    help="Live: the most that earlier/ may hold, besides events and counts, which always stay.",
)
@workers_options
@overwrite_option
def command(
    inputs: tuple[str, ...],
    rig_path: Path,
    out: Path,
    cues: bool,
    smooth: bool,
    model: Path | None,
    json: bool,
    seconds: float | None,
    roll_s: int,
    keep_gb: float,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
) -> None:
    """Find and track the vehicles in recordings or live, without ROS.

    A recording is a bag, or CAMERA=PATH for each camera's folder or video. If the rig has one
    camera, the path alone will do.

    An rtsp:// address runs live until it is stopped. With no input, so do the rig's own drivers.

    Several recordings are spread over workers, and each gets a folder inside --out. The same
    command again skips those that are finished.
    """
    from polar_vehicle_detection.io.tables.events import EventLines
    from polar_vehicle_detection.pipeline.feed import live_rig
    from polar_vehicle_detection.pipeline.rig import load_rig
    from polar_vehicle_detection.runs.batch import group_recordings, run_batch
    from polar_vehicle_detection.runs.folder import PRODUCTS, REPORT
    from polar_vehicle_detection.runs.run import run_recording
    from polar_vehicle_detection.runs.stream import StreamOptions, run_stream
    from polar_vehicle_detection.runs.workers import Workers

    rig = load_rig(rig_path)
    if model:
        recognition = rig.recognition.model_copy(update={"detector_model": model.absolute()})
        rig = rig.model_copy(update={"recognition": recognition})
    # In a batch, each recording has a folder inside --out.
    in_batch = [f"*/{one}" for one in PRODUCTS] if len(inputs) > 1 or workers or scheduler else []
    keep_inputs(out, (*PRODUCTS, *in_batch))
    if json and not rig.site.places:
        raise InputError(f"--json prints events, but {rig_path} has no `site` lines or zones")
    say, as_json = partial(click.echo, err=json), EventLines(click.echo) if json else None
    if live := live_rig(inputs, rig):
        if smooth or workers or scheduler:
            raise InputError("--smooth, --workers and --scheduler are for recordings")
        options = StreamOptions(seconds, roll_s, keep_gb, overwrite, cues)
        summary = run_stream(live, out, options, say, as_json)
    elif seconds:
        raise InputError("--seconds is for live cameras")
    elif len(recordings := group_recordings(inputs)) > 1 or workers or scheduler:
        if json:
            raise InputError("--json is for one recording, without workers")
        run_batch(recordings, rig, out, Workers(workers, scheduler), overwrite, cues, smooth)
        return
    else:
        summary = run_recording(inputs, rig, claim(out, overwrite), cues, smooth, as_json)
    if summary.totals:
        say(summary.totals)
    say(f"{summary}. Open {out / REPORT}")
