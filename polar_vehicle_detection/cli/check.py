"""`pvd check`."""

from pathlib import Path

import click

from polar_vehicle_detection.cli.options import EXISTING_FILE
from polar_vehicle_detection.errors import InputError

COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


@click.command()
@click.argument("rig", type=EXISTING_FILE)
@click.argument("inputs", nargs=-1)
@click.option("--frames", default=30, type=click.IntRange(1, 300), help="How many to look at.")
def command(rig: Path, inputs: tuple[str, ...], frames: int) -> None:
    """Say what is wrong with a rig, before a drive.

    With INPUTS, as for `pvd run`, their first frames are examined and run. Without, frames are
    taken from each camera that has a `driver`. It fails if there is an error.
    """
    from polar_vehicle_detection.diagnosis.check import check_rig
    from polar_vehicle_detection.pipeline.feed import live_rig
    from polar_vehicle_detection.pipeline.rig import load_rig

    errors, loaded = 0, load_rig(rig)
    if inputs and (live := live_rig(inputs, loaded)):
        loaded, inputs = live, ()
    for level, subject, text in check_rig(loaded, inputs, frames):
        click.echo(f"{click.style(f'{level:7}', fg=COLOURS[level])} {subject}: {text}")
        errors += level == "error"
    if errors:
        raise InputError(f"the check found {errors} {'error' if errors == 1 else 'errors'}")
